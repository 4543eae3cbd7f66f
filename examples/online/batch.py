"""`fcfs+timeout`: jobs start in order of submission, and a node shuts down once it has idled for 15 minutes."""

import wattbound
from wattbound.batch import Action, Start, View


@wattbound.online
def first_come(view: View) -> Action:
    free, spare_watts, starts = list(view.free), view.spare_watts, []
    for job in view.waiting:
        options = zip(job.partitions, job.watts, strict=True)
        fitting = [(k, watts) for k, watts in options if job.nodes <= free[k] and watts <= spare_watts]
        if not fitting:
            break
        partition, watts = fitting[0]
        starts.append(Start(job, partition))
        free[partition] -= job.nodes
        spare_watts -= watts
    return Action(starts, timeout=15 * 60 / view.cluster.tick_s)
