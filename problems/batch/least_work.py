"""The floor of `batch`: the cost of the work alone."""

import math

import numpy as np

from wattbound.core.schema import float_column
from wattbound.problems.batch.model import MAX_TOTAL_TICKS, Instance
from wattbound.problems.batch.tables import job_table, mode_table, prices


def floor(instance: Instance, service_limit: float) -> float:
    """Each job's least energy, at the lowest tariff that it could meet within the limit."""
    jobs, modes, tariff = job_table(instance), mode_table(instance), prices(instance)
    if not instance.jobs:
        return 0.0
    last_end = jobs.deadline + int(min(service_limit, 2 * MAX_TOTAL_TICKS))
    fits, watt_ticks = (jobs.submit[modes.job] + modes.ticks <= last_end[modes.job]), np.full(len(last_end), np.inf)
    watts = float_column(instance.partitions, "idle_watts")[modes.partition] + modes.extra_watts
    np.minimum.at(watt_ticks, modes.job[fits], (watts * modes.ticks)[fits])
    if np.isinf(watt_ticks).any():
        return math.inf
    # Each pass doubles the run of steps whose least value is known.
    first, stop = np.searchsorted(tariff.ticks, jobs.submit, side="right") - 1, np.searchsorted(tariff.ticks, last_end)
    lowest, least, run = np.empty(len(first)), tariff.values, 1
    while (wide := stop - first >= run).any():
        lowest[wide] = np.minimum(least[first[wide]], least[stop[wide] - run])
        least, run = np.minimum(least[:-run], least[run:]), 2 * run
    return instance.scale * math.fsum(jobs.nodes * watt_ticks * lowest)
