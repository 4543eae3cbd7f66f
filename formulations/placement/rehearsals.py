"""Calls that reach every kernel of the oracle, so that all are compiled before its clock starts."""

from collections.abc import Callable

import numpy as np

from wattbound.core.files import read_document
from wattbound.core.timing import never
from wattbound.formulations.placement.bounds.migration import power_table
from wattbound.formulations.placement.bounds.turnover import Turnover
from wattbound.formulations.placement.parameters import DEFAULTS
from wattbound.formulations.placement.search.annealing import anneal
from wattbound.instances import library
from wattbound.problems import placement


def _all() -> None:
    instance = placement.Instance.parse(read_document(library.path("placement-small")), "rehearsal")
    power_table(instance := instance.replace(vms=instance.vms[:2]))
    Turnover(instance, 0).value(np.zeros((2, len(placement.segments(instance).ticks) + 1)))
    anneal(instance, np.zeros(2, np.int64), 0, 1, DEFAULTS.hot, np.random.default_rng(0), never)


def rehearsals(instance: placement.Instance) -> list[Callable[[], None]]:
    return [_all]
