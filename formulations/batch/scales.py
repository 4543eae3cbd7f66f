"""An instance's typical sizes, by which the dual ascent and the search set their grids and temperatures."""

from typing import NamedTuple

import numpy as np

from wattbound.core.schema import Floats, Ints, derived, float_column
from wattbound.problems import batch


class Scales(NamedTuple):
    """`ticks` and `area` are each job's at its fastest. `rate` is what a busy node costs in a tick, on average.

    `length` and `window` are the ticks that a job runs, and those between its submission and its deadline, on average
    over the nodes that jobs take. From `first` to `last`, jobs can run without being late.
    """

    ticks: Ints
    area: Floats
    rate: float
    length: float
    window: float
    first: int
    last: int


@derived
def scales(instance: batch.Instance) -> Scales:
    """There must be a job, and each must have a mode."""
    jobs, modes = batch.job_table(instance), batch.mode_table(instance)
    fastest = modes.first[:-1]
    ticks = modes.ticks[fastest]
    area = ticks.astype(np.float64) * jobs.nodes
    watts = float_column(instance.partitions, "idle_watts")[modes.partition[fastest]] + modes.extra_watts[fastest]
    price = batch.prices(instance).over(jobs.submit, jobs.deadline) / (jobs.deadline - jobs.submit)
    rate = float(np.average(watts * price, weights=area)) or 1.0
    length, window = (float(np.average(part, weights=jobs.nodes)) for part in (ticks, jobs.deadline - jobs.submit))
    return Scales(ticks, area, rate, length, window, int(jobs.submit.min()), int(jobs.deadline.max()))


def last_useful_tick(instance: batch.Instance, service_limit: float) -> int:
    """About how long prices need go on: until late jobs have cleared, and the tariff and the horizon have ended."""
    own, nodes = scales(instance), min(partition.nodes for partition in instance.partitions)
    cleared = own.last + int(min(2 * own.area.sum() / nodes, 2.0 * own.ticks.sum()))
    free = max(cleared, instance.horizon, int(batch.prices(instance).ticks[-1]) + int(own.ticks.max()))
    return int(min(own.last + service_limit, free))
