"""Calls that reach each kernel that an instance needs, so that all are compiled before the oracle's clock starts."""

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


def _tiny() -> placement.Instance:
    instance = placement.Instance.parse(read_document(library.path("placement-small")), "rehearsal")
    return instance.replace(vms=instance.vms[:2])


def _power() -> None:
    power_table(_tiny())


def _turnover() -> None:
    instance = _tiny()
    Turnover(instance, 0).value(np.zeros((2, len(placement.segments(instance).ticks) + 1)))


def _search() -> None:
    anneal(_tiny(), np.zeros(2, np.int64), 0, 1, DEFAULTS.hot, np.random.default_rng(0), never)


def rehearsals(instance: placement.Instance) -> list[Callable[[], None]]:
    return [_search, _turnover, _power] if len(placement.segments(instance).ticks) > 1 else [_power]
