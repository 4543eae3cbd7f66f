"""Calls that reach each kernel that an instance needs, so that all are compiled before the oracle's clock starts."""

from collections.abc import Callable

import numpy as np

from wattbound.core.files import read_document
from wattbound.core.timing import never
from wattbound.formulations.workflow.bounds.cases import cases_of, decompose
from wattbound.formulations.workflow.bounds.subgradient import find_prices
from wattbound.formulations.workflow.parameters import DEFAULTS
from wattbound.formulations.workflow.search.annealing import Search
from wattbound.formulations.workflow.search.rebuilding import Rebuilding
from wattbound.formulations.workflow.search.strategy import is_rebuilt
from wattbound.heuristics.workflow.methods import earliest_finish
from wattbound.instances import library
from wattbound.problems import workflow
from wattbound.problems.workflow.graph import Plan, graph
from wattbound.problems.workflow.windows import windows


def _small() -> workflow.Instance:
    return workflow.Instance.parse(read_document(library.path("workflow-small")), "rehearsal")


def _bound() -> None:
    spans = windows(instance := _small(), 0)
    next(find_prices(instance, cases_of(instance, spans, decompose(instance, spans)), 0, never))


def _dispatch() -> None:
    spans = windows(instance := _small(), 0)
    earliest_finish(instance)
    next(Search(instance, spans, np.random.default_rng(0)).dispatched(never))


def _search() -> None:
    spans = windows(instance := _small(), 0)
    plan = Plan(spans.earliest, np.zeros(graph(instance).instances.sum(), np.int64))
    Search(instance, spans, np.random.default_rng(0)).anneal(plan, 1, never)


def _rebuild() -> None:
    spans = windows(instance := _small(), 0)
    plan = Plan(spans.earliest, np.zeros(graph(instance).instances.sum(), np.int64))
    Rebuilding(instance, spans, plan, np.random.default_rng(0)).rehearse()


def rehearsals(instance: workflow.Instance) -> list[Callable[[], None]]:
    always = [_search, _dispatch, _bound]
    return [_rebuild, *always] if is_rebuilt(instance, DEFAULTS) else always
