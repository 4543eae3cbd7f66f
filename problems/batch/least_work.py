"""The floor of `batch`: the cost of the work alone."""

import math

import numpy as np

from wattbound.problems.batch.model import Instance
from wattbound.problems.batch.modes import last_ends, mode_table
from wattbound.problems.batch.tables import job_table, resource_table


def floor(instance: Instance, service_limit: float) -> float:
    """Each job's least energy, at the lowest tariff that it could meet within the limit."""
    modes = mode_table(instance)
    submit = job_table(instance).submit
    last_end = last_ends(instance, service_limit)
    in_time = submit[modes.job] + modes.ticks <= last_end[modes.job]
    least = np.full(len(submit), np.inf)
    for index, (partition, tariff) in enumerate(
        zip(instance.partitions, resource_table(instance).tariffs, strict=True)
    ):
        here = np.flatnonzero(in_time & (modes.partition == index))
        job = modes.job[here]
        watts = modes.held_nodes[here] * partition.idle_watts + modes.extra_watts[here]
        np.minimum.at(least, job, watts * modes.ticks[here] * tariff.least(submit[job], last_end[job]))
    return instance.scale * math.fsum(least)
