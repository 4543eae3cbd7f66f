"""Calls that reach every kernel of the oracle, so that all are compiled before its clock starts."""

import numpy as np

from wattbound.core.files import read_document
from wattbound.formulations.placement.bounds.migration import power_table
from wattbound.formulations.placement.bounds.turnover import Turnover
from wattbound.formulations.placement.search.annealing import HOT, anneal
from wattbound.instances import library
from wattbound.problems import placement


def _all() -> None:
    instance = placement.Instance.parse(read_document(library.path("placement-small")), "rehearsal")
    power_table(instance := instance.replace(vms=instance.vms[:2]))
    Turnover(instance, 0).value(np.zeros((2, len(placement.segments(instance).ticks) + 1)))
    anneal(instance, np.zeros(2, np.int64), 0, 1, HOT, np.random.default_rng(0), lambda: 0.0)


REHEARSALS = (_all,)
