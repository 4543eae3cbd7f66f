"""Calls that reach each kernel that an instance needs, so that all are compiled before the oracle's clock starts."""

from collections.abc import Callable

import numpy as np

from wattbound.core.files import read_document
from wattbound.core.timing import never
from wattbound.formulations.priority.bounds.relaxation import EndDuals, Relaxation, ServiceDuals, kinds_of
from wattbound.formulations.priority.search.annealing import anneal
from wattbound.heuristics.priority.methods import min_turnaround
from wattbound.instances import library
from wattbound.problems import priority


def _small() -> priority.Instance:
    return priority.Instance.parse(read_document(library.path("priority-small")), "rehearsal")


def _bound() -> None:
    kinds = kinds_of(instance := _small())
    Relaxation(instance, EndDuals.none(kinds), 0).value(ServiceDuals.none(kinds))


def _search() -> None:
    instance = _small()
    rng = np.random.default_rng(0)
    anneal(instance, min_turnaround(instance, rng), np.inf, 1, rng, never)


def rehearsals(instance: priority.Instance) -> list[Callable[[], None]]:
    return [_search, _bound]
