"""A bound on the objective plus a price for every second of lateness: the Lagrangian, at that price of service."""

import math

import numpy as np

from wattbound.core.timing import within
from wattbound.formulations.batch.bounds.iterate import Iterate
from wattbound.formulations.batch.bounds.stages import STAGES, Climb
from wattbound.problems import batch


def total_bound(instance: batch.Instance, lateness_price: float, seconds: float) -> float:
    if not instance.jobs or (np.diff(batch.mode_table(instance).first) == 0).any():
        return 0.0
    start = Iterate.flat(instance, lateness_price * instance.tick_s / instance.scale)
    return Climb(instance, math.inf, [start]).run(len(STAGES), within(seconds)).value
