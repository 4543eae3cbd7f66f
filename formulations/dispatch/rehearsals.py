"""Calls that reach each kernel that an instance needs, so that all are compiled before the oracle's clock starts."""

from collections.abc import Callable

import numpy as np

from wattbound.core.files import read_document
from wattbound.core.timing import never
from wattbound.formulations.dispatch.bounds.exact import exact_dispatch, is_sortable
from wattbound.formulations.dispatch.parameters import DEFAULTS
from wattbound.formulations.dispatch.search.annealing import anneal
from wattbound.instances import library
from wattbound.problems import assignments, dispatch, placement, two_stage
from wattbound.problems.spread import least_watts


def _small() -> dispatch.Instance:
    return dispatch.Instance.parse(read_document(library.path("dispatch-small")), "rehearsal")


def _sorting() -> None:
    exact_dispatch(_small())


def _power() -> None:
    least_watts([placement.Server(slots=1, static_watts=0, knee=1, alpha=1, beta=1)], 1)


def _search() -> None:
    instance = _small()
    anneal(
        dispatch.weighted_costs(instance), np.zeros(len(instance.jobs), np.int64), 1, np.random.default_rng(0), never
    )


def rehearsals(instance: dispatch.Instance) -> list[Callable[[], None]]:
    return [_sorting] if is_sortable(instance) else [_search]


def rehearsals_two_stage(instance: two_stage.Instance) -> list[Callable[[], None]]:
    return [_power] if assignments.count(instance) <= DEFAULTS.enumerated else [_search, _power]
