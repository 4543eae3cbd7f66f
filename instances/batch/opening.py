"""The cluster at tick 0: the jobs that are running or queued then."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd

from wattbound.core.errors import some
from wattbound.heuristics.batch.methods import simulate
from wattbound.instances.batch.assembly import Assembly
from wattbound.instances.cluster.notes import counted
from wattbound.problems.batch.hardware import PowerCaps


def from_time_zero(jobs: pd.DataFrame, assembly: Assembly, dropped: Counter[str], notes: list[str]) -> pd.DataFrame:
    """What is left of the jobs at time 0, with the `running` ones first.

    Where the log has no starts, EASY backfilling runs the jobs from before then.
    """
    start = jobs.start
    is_earlier = jobs.submit < 0
    cause = "At the start"
    if start.isna().all() and is_earlier.any():
        start = _simulated_starts(jobs[is_earlier], assembly).reindex(jobs.index)
        is_over = is_earlier & ~(start + jobs.run_time > 0)
        dropped["outside the window"] += int(is_over.sum())
        jobs = jobs[~is_over]
        start = start[~is_over]
        is_earlier = is_earlier[~is_over]
        cause = "The log has no start times, so EASY backfilling ran its earlier jobs (--warm-up). At the start"
    running = start < 0
    if is_earlier.any():
        notes.append(f"{cause}, {running.sum():,} jobs are running and {(is_earlier & ~running).sum():,} are queued.")
    elif jobs.start.isna().all():
        notes.append("The cluster starts empty.")
    done = (-start).clip(lower=0).fillna(0)
    left = jobs.assign(
        submit=jobs.submit.clip(lower=0),
        start=jobs.start.clip(lower=0),
        run_time=jobs.run_time - done,
        requested=jobs.requested - done,
        running=running,
    )
    return left.sort_values("running", ascending=False, kind="stable", ignore_index=True)


def _simulated_starts(jobs: pd.DataFrame, assembly: Assembly) -> pd.Series:
    """In seconds. It is NaN for a job that fits nowhere."""
    first_s = float(np.floor(jobs.submit.min() / assembly.tick_s)) * assembly.tick_s
    shifted = jobs.assign(submit=jobs.submit - first_s, running=False, started=False)
    if isinstance(assembly.cap, PowerCaps):
        assembly = replace(assembly, cap=None)
    instance = assembly.instance(shifted, -first_s, Counter(), [])
    starts = simulate(instance, "easy", None).schedule().start * assembly.tick_s + first_s
    return jobs.id.map(dict(zip((job.id for job in instance.jobs), starts.tolist(), strict=True))).astype(float)


def with_started_jobs(jobs: pd.DataFrame, assembly: Assembly, notes: list[str]) -> pd.DataFrame:
    """The `running` jobs are marked as `started`, and keep their nodes, as far as the cluster and its cap allow."""
    jobs = jobs.assign(started=False)
    if not jobs.running.any():
        return jobs
    instance = assembly.instance(jobs[jobs.running].assign(start=0), 0, Counter(), [])
    schedule = simulate(instance, "recorded", None).schedule()
    ids = np.array([job.id for job in instance.jobs], object)
    goes_on = np.flatnonzero(schedule.start == 0)
    if len(left := ids[schedule.start > 0]):
        notes.append(
            f"Of the running jobs, {counted(len(left), 'job')} cannot go on with these nodes"
            f"{' and this power cap' if instance.has_cap else ''}, and will have to wait: {some(left)}."
        )
    rows = pd.Index(jobs.id).get_indexer(pd.Index(ids[goes_on]))
    pool = jobs.pool.to_numpy().copy()
    pool[rows] = schedule.partition[goes_on]
    hosts = jobs.hosts.tolist()
    for row, index in zip(rows.tolist(), goes_on.tolist(), strict=True):
        hosts[row] = tuple(schedule.host[schedule.host_job == index].tolist()) or None
    return jobs.assign(started=jobs.id.isin(ids[goes_on]), pool=pool, hosts=pd.Series(hosts, jobs.index, object))
