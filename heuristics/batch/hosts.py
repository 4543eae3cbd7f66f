"""The hosts of a simulated cluster, which are the labels of the nodes that jobs share."""

import numpy as np

from wattbound.core.schema import Ints, Records, column
from wattbound.heuristics.batch.state import HOST
from wattbound.problems import batch
from wattbound.problems.batch.modes import allowed_modes


def new_hosts(
    instance: batch.Instance, order: Ints, jobs: Records, pools: Records, replay: bool
) -> tuple[Records, Ints, Ints]:
    """The state's `hosts`, `room` and `slots`. This also gives `pools` their hosts, and pins `jobs` to recorded ones.

    A partition in which jobs share nodes has a host for each node, and for each label that a job must keep. A job
    keeps its labels in the partition where it is fastest.
    """
    modes = allowed_modes(instance)
    partitions = instance.partitions
    labels: list[set[int]] = [set() for _ in partitions]
    for index in set(modes.partition[batch.job_table(instance).shares[modes.job]].tolist()):
        labels[index].update(range(partitions[index].nodes))
    kept: dict[int, list[tuple[int, int]]] = {}
    for number in np.flatnonzero(jobs["shares"] & (replay | jobs["goes_first"])).tolist():
        job = instance.jobs[order[number]]
        if job.recorded_hosts and (job.started or replay):
            home = int(modes.partition[modes.first[order[number]]])
            kept[number] = [(home, label) for label in job.recorded_hosts]
            labels[home].update(job.recorded_hosts)
    named = [(index, label) for index, there in enumerate(labels) for label in sorted(there)]
    counts = np.array([len(there) for there in labels])
    pools["stop_host"] = np.cumsum(counts)
    pools["first_host"] = pools["stop_host"] - counts
    hosts = np.zeros(len(named), HOST)
    hosts["label"] = [label for _, label in named]
    room = np.zeros((len(hosts), max(len(partition.resources) for partition in partitions)), np.int64)
    for pool, partition in zip(pools, partitions, strict=True):
        room[pool["first_host"] : pool["stop_host"], : len(partition.resources)] = column(partition.resources, "count")
    slot_of = {name: slot for slot, name in enumerate(named)}
    slots = np.zeros(int(jobs["nodes"] @ jobs["shares"]), np.int64)
    jobs["pinned"][list(kept)] = 1
    for names, first in zip(kept.values(), jobs["first_slot"][list(kept)].tolist(), strict=True):
        slots[first : first + len(names)] = [slot_of[name] for name in names]
    return hosts, room, slots
