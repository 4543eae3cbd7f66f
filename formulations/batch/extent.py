"""How many ticks, arcs and labels the exact model needs, known before it is built."""

from typing import NamedTuple

import numpy as np

from wattbound.core.schema import Ints
from wattbound.problems import batch
from wattbound.problems.batch.modes import allowed_modes, last_ends, start_windows


class Extent(NamedTuple):
    """`earliest` and `latest` are each mode's starts, and `last_end` when it ends at the latest, pauses and all.

    `labels` has, for each partition, those that sharing jobs may take.
    """

    modes: batch.Modes
    earliest: Ints
    latest: Ints
    last_end: Ints
    labels: list[list[int]]
    ticks: int
    variables: int


def extent(instance: batch.Instance, service_limit: float) -> Extent:
    """Room for some optimal solution.

    Once the horizon, the last submission and the last change of a tariff or a cap have passed, every node can be on
    after one shutdown and one boot, at no cost. From then on, a tick in which no job runs can be cut out.
    """
    jobs = batch.job_table(instance)
    modes = batch.mode_table(instance)
    resources = batch.resource_table(instance)
    last_change = max(resources.tariff_ticks[-1], resources.ticks[-1], jobs.submit.max(initial=0))
    switching = max(partition.boot.ticks + partition.shutdown.ticks for partition in instance.partitions)
    longest = np.zeros(len(jobs.submit), np.int64)
    np.maximum.at(longest, modes.job, modes.ticks)
    # A stint that is no longer than a restart gains nothing, so only a forced first one and the last can add any.
    work = longest.sum() + 2 * jobs.restart.clip(0).sum()
    return _extent(instance, modes, service_limit, int(max(instance.horizon, last_change) + switching + work))


def whole_extent(instance: batch.Instance, service_limit: float) -> Extent:
    """Room for every solution within the limit."""
    return _extent(instance, allowed_modes(instance), service_limit, batch.NEVER)


def _extent(instance: batch.Instance, modes: batch.Modes, service_limit: float, last_tick: int) -> Extent:
    jobs = batch.job_table(instance)
    earliest, latest = start_windows(instance, modes, service_limit)
    last_end = np.minimum(last_ends(instance, service_limit)[modes.job], last_tick)
    latest = np.minimum(latest, last_end - modes.ticks)
    ticks = max(int(last_end.max(initial=0)), instance.horizon, 1)
    labels = [_labels(instance, modes, index) for index in range(len(instance.partitions))]
    starts = (latest - earliest + 1).clip(0).astype(float)
    window = (last_end - earliest).clip(0).astype(float)
    for_pauses = 3 * window * (jobs.restart >= 0)[modes.job]
    for_hosts = window * np.array([len(each) for each in labels])[modes.partition] * jobs.shares[modes.job]
    variables = int(np.sum(starts + for_pauses + for_hosts)) + 4 * ticks * len(instance.partitions)
    return Extent(modes, earliest, latest, last_end, labels, ticks, variables)


def _labels(instance: batch.Instance, modes: batch.Modes, partition: int) -> list[int]:
    """Those that started jobs must keep, and enough others.

    Without pauses, a label's holds are intervals, so one label for each node is enough.
    """
    jobs = batch.job_table(instance)
    sharing = np.unique(modes.job[(modes.partition == partition) & jobs.shares[modes.job]])
    kept = {host for job in sharing[jobs.started[sharing]] for host in instance.jobs[job].recorded_hosts or ()}
    others = int(jobs.nodes[sharing].sum())
    if not (jobs.restart[sharing] >= 0).any():
        others = min(others, instance.partitions[partition].nodes)
    unused = [label for label in range(others + len(kept)) if label not in kept]
    return sorted([*kept, *unused[:others]])
