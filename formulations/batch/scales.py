"""An instance's typical sizes, by which the dual ascent and the search set their grids and temperatures."""

from typing import NamedTuple

import numpy as np

from wattbound.core.schema import Floats, Ints, derived, float_column
from wattbound.problems import batch


class Scales(NamedTuple):
    """Each job is taken in its fastest mode.

    Attributes:
        ticks, width, area: By job: its length, the nodes that it fills, and their product.
        rate: What a busy node costs in a tick, on average.
        whole_rows: By row of the resources, the price of a unit at which all of the row costs as much as the largest
            partition does when it is busy.
        length, window: The ticks that a job runs, and those from its submission to its deadline, on average over the
            nodes that jobs fill.
        first, last: From when until when jobs can run without being late.
    """

    ticks: Ints
    width: Floats
    area: Floats
    rate: float
    whole_rows: Floats
    length: float
    window: float
    first: int
    last: int


@derived
def scales(instance: batch.Instance) -> Scales:
    """There must be a job, and each must have a mode."""
    jobs = batch.job_table(instance)
    modes = batch.mode_table(instance)
    resources = batch.resource_table(instance)
    fastest = modes.first[:-1]
    ticks = modes.ticks[fastest]
    partition = modes.partition[fastest]
    per_node = resources.per_node[modes.row[fastest]]
    width = np.max(modes.demand[fastest] / np.where(per_node > 0, per_node, np.inf), axis=1)
    area = ticks * width
    watts = modes.held_nodes[fastest] * float_column(instance.partitions, "idle_watts")[partition]
    watts += modes.extra_watts[fastest]
    windows = jobs.deadline - jobs.submit
    price = np.empty(len(ticks))
    for index, tariff in enumerate(resources.tariffs):
        here = partition == index
        price[here] = tariff.over(jobs.submit[here], jobs.deadline[here]) / windows[here]
    rate = float(np.average(watts / width * price, weights=area)) or 1.0
    length, window = (float(np.average(part, weights=width)) for part in (ticks, windows))
    whole_rows = rate * max(one.nodes for one in instance.partitions) / resources.size
    return Scales(
        ticks, width, area, rate, whole_rows, length, window, int(jobs.submit.min()), int(jobs.deadline.max())
    )


def last_useful_tick(instance: batch.Instance, service_limit: float) -> int:
    """About how long prices need go on: until late jobs have cleared, and the tariffs and the horizon have ended."""
    typical = scales(instance)
    resources = batch.resource_table(instance)
    nodes = min(partition.nodes for partition in instance.partitions)
    cleared = typical.last + int(min(2 * typical.area.sum() / nodes, 2.0 * typical.ticks.sum()))
    last_change = int(max(resources.tariff_ticks[-1], resources.ticks[-1]))
    free = max(cleared, instance.horizon, last_change + int(typical.ticks.max()))
    return int(min(typical.last + service_limit, free))
