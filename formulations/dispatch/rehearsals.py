"""Calls that reach every kernel of the oracle, so that all are compiled before its clock starts."""

from collections.abc import Callable

import numpy as np

from wattbound.core.files import read_document
from wattbound.core.timing import never
from wattbound.formulations.dispatch.bounds.exact import exact_dispatch
from wattbound.formulations.dispatch.search.annealing import anneal
from wattbound.instances import library
from wattbound.problems import dispatch, placement
from wattbound.problems.spread import least_watts


def _small() -> dispatch.Instance:
    return dispatch.Instance.parse(read_document(library.path("dispatch-small")), "rehearsal")


def _bounds() -> None:
    exact_dispatch(_small())
    least_watts([placement.Server(slots=1, static_watts=0, knee=1, alpha=1, beta=1)], 1)


def _search() -> None:
    instance = _small()
    anneal(
        dispatch.weighted_costs(instance), np.zeros(len(instance.jobs), np.int64), 1, np.random.default_rng(0), never
    )


def rehearsals(instance: dispatch.Fields) -> list[Callable[[], None]]:
    return [_search, _bounds]
