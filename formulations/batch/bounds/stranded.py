"""Idle watts that no job is charged: those of nodes which started jobs hold past the horizon, and nobody can fill.

The pooled bound charges each sharing job its share of a node. But a job that has started on a given host holds all of
that node. See docs/bounds/batch.md.
"""

import math

import numpy as np

from wattbound.core.steps import load_at, merged
from wattbound.core.ticks import union
from wattbound.problems import batch
from wattbound.problems.batch.modes import last_ends, lead_resource
from wattbound.problems.batch.tables import offer_tables


def stranded_cost(instance: batch.Instance, service_limit: float) -> float:
    """In watts times the tariff. It is a sum of terms that are not negative, each within eight roundings."""
    if not (batch.job_table(instance).started & batch.job_table(instance).shares).any():
        return 0.0
    return math.fsum(_in_partition(instance, index, service_limit) for index in range(len(instance.partitions)))


def _in_partition(instance: batch.Instance, index: int, service_limit: float) -> float:
    partition = instance.partitions[index]
    jobs = batch.job_table(instance)
    offers = offer_tables(instance)[index]
    started = [instance.jobs[job] for job in offers.job[jobs.started[offers.job]]]
    pins = [
        (job.submit, job.submit + job.work[partition.name], host)
        for job in started
        if job.needs and job.restart is None and len(job.work) == 1
        for host in job.recorded_hosts or ()
    ]
    if not pins:
        return 0.0
    begin, end, _ = merged(*np.array(pins, np.int64).T)
    lead = lead_resource(partition)
    count = partition.resources[lead].count
    shares = jobs.shares[offers.job]
    sharing = offers.job[shares]
    first = jobs.submit[sharing]
    last = last_ends(instance, service_limit)[sharing]
    ticks = union([instance.horizon], begin, end, first, last)
    ticks = ticks[(ticks >= instance.horizon) & (ticks <= end.max())]
    held = load_at(ticks[:-1], begin, end, np.full(len(begin), count))
    most_used = load_at(ticks[:-1], first, last, jobs.nodes[sharing] * offers.needs[shares, lead])
    tariff = batch.resource_table(instance).tariffs[index].over(ticks[:-1], ticks[1:])
    return partition.idle_watts / count * math.fsum((held - most_used).clip(0) * tariff)
