"""When each of a job's modes can start, in any solution within a service limit."""

import numpy as np

from wattbound.core.schema import Ints, column
from wattbound.problems.batch.model import MAX_TOTAL_TICKS, Instance
from wattbound.problems.batch.tables import job_table, mode_table


def earliest_starts(instance: Instance) -> Ints:
    """A job that needs more nodes than start on must wait for a boot."""
    jobs, modes, partitions = job_table(instance), mode_table(instance), instance.partitions
    cold = jobs.nodes[modes.job] > column(partitions, "initially_on")[modes.partition]
    boot = np.array([partition.boot.ticks for partition in partitions])[modes.partition]
    return np.maximum(jobs.submit[modes.job], np.where(cold, boot, 0))


def start_windows(instance: Instance, service_limit: float) -> tuple[Ints, Ints]:
    """Each mode's earliest and latest start. One job may use up the whole limit."""
    modes = mode_table(instance)
    last_end = job_table(instance).deadline[modes.job] + int(min(service_limit, 3 * MAX_TOTAL_TICKS))
    return earliest_starts(instance), last_end - modes.ticks
