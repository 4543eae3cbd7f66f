"""When each of a job's modes can start, in any solution within a service limit."""

import numpy as np

from wattbound.core.schema import Ints, column
from wattbound.problems.batch.model import MAX_TOTAL_TICKS, Instance
from wattbound.problems.batch.tables import Modes, job_table


def start_windows(instance: Instance, modes: Modes, service_limit: float) -> tuple[Ints, Ints]:
    """Each mode's earliest and latest start.

    A job that needs more nodes than start on must wait for a boot. One job may use up the whole limit.
    """
    jobs = job_table(instance)
    is_cold = jobs.nodes[modes.job] > column(instance.partitions, "initially_on")[modes.partition]
    boot_ticks = np.array([partition.boot.ticks for partition in instance.partitions])[modes.partition]
    earliest = np.maximum(jobs.submit[modes.job], np.where(is_cold, boot_ticks, 0))
    last_end = jobs.deadline[modes.job] + int(min(service_limit, 3 * MAX_TOTAL_TICKS))
    return earliest, last_end - modes.ticks
