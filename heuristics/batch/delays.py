"""Rules that fix, when a job arrives, how long it is held. Each looks at the tariff of the job's first partition.

Lowest-Window and Carbon-Time follow GAIA (Hanafy et al., 2024), which knows only the mean run time of each queue. Here
a queue is the jobs with one slack, and its mean is that of their requests so far. GAIA sees as far ahead as it needs,
and these see a day.
"""

import numpy as np

from wattbound.core.kernel import leaf
from wattbound.core.schema import Ints, column
from wattbound.heuristics.batch.cluster import call_kernel
from wattbound.heuristics.batch.forecast import Day, Tariffs, look_ahead, new_day, sum_until, tariffs_of
from wattbound.problems import batch

# A later start must be better by this share of a day's cost, so that rounding holds no job back.
_WORTH_WAITING = 1e-9


def green(instance: batch.Instance) -> Ints:
    """For each job, the earliest start within its slack at which its request costs least."""
    return _starts(instance, batch.job_table(instance).requested, per_tick=False)


def lowest_window(instance: batch.Instance) -> Ints:
    """The same, for a job of its queue's mean length."""
    return _starts(instance, _queue_means(instance), per_tick=False)


def carbon_time(instance: batch.Instance) -> Ints:
    """The start at which such a job saves most for each tick from its arrival to its end."""
    return _starts(instance, _queue_means(instance), per_tick=True)


def _queue_means(instance: batch.Instance) -> Ints:
    jobs = batch.job_table(instance)
    slack = column(instance.jobs, "slack")
    order = np.lexsort((jobs.submit, slack))
    first = np.searchsorted(slack[order], slack[order])
    sums = np.append(0, np.cumsum(jobs.requested[order]))
    means = np.empty_like(slack)
    means[order] = (sums[1:] - sums[first]) // (np.arange(len(order)) - first + 1)
    return means


def _starts(instance: batch.Instance, length: Ints, *, per_tick: bool) -> Ints:
    jobs = batch.job_table(instance)
    modes = batch.mode_table(instance)
    tariffs = tariffs_of(instance)
    partition = np.full(len(jobs.submit), len(instance.partitions) - 1)
    np.minimum.at(partition, modes.job, modes.partition)
    slack = np.where(jobs.started, 0, column(instance.jobs, "slack"))
    starts = jobs.submit.copy()
    call_kernel(instance, _delay, tariffs, new_day(tariffs), partition, length, slack, per_tick, starts)
    return starts


@leaf
def _delay(
    tariffs: Tariffs, day: Day, partition: Ints, length: Ints, slack: Ints, per_tick: bool, starts: Ints
) -> None:
    """Add to each of `starts` the delay that saves most: in all or, `per_tick`, for each tick until the job ends."""
    for job in range(len(starts)):
        steps = look_ahead(tariffs, partition[job], starts[job], day)
        # Whole days of a job cost the same wherever it starts.
        rest = length[job] % tariffs.day
        latest = min(slack[job], tariffs.day - 1)
        tolerance = _WORTH_WAITING * day.sums[steps]
        at_once = sum_until(day, steps, rest)
        best, most = 0, 0.0
        # The cost is linear until the start or the end meets a step, so the saving only rises or falls until then.
        for candidate in range(2 * steps + 2):
            edge = day.ticks[candidate // 2]
            delay = min((edge - rest) % tariffs.day if candidate % 2 else edge, latest)
            saving = at_once - (sum_until(day, steps, delay + rest) - sum_until(day, steps, delay))
            if per_tick:
                saving *= length[job] / (delay + length[job])
            if saving > most + tolerance or (saving >= most - tolerance and delay < best):
                best, most = delay, max(saving, most)
        starts[job] += best
