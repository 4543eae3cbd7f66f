"""The jobs of a `batch` instance, in seconds from its start."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from wattbound.core.errors import InputError
from wattbound.core.steps import peak_overlap
from wattbound.instances.readers.batsim import is_workload, read_workload
from wattbound.instances.readers.dates import moment, shown
from wattbound.instances.readers.host_lists import node_names
from wattbound.instances.readers.job_log import JobLog, widths
from wattbound.instances.readers.jobs import read_job_log, reasons, require_columns, unique_ids

_DAY_S = 86_400
# Synthetic jobs: the share of the nodes' time that they fill, and the spread of their run times.
_LOAD, _RUN_TIME_SPREAD = 0.65, 1.2


@dataclass(frozen=True)
class Workload:
    """`jobs` has id, submit, start, run_time, requested, nodes, watts, partition, and whether it is `running` at 0.

    `size` is the cluster's, as far as the log shows it. `start_s` is on the log's clock, and `unix_start` its date.
    """

    jobs: pd.DataFrame
    size: int
    dropped: Counter[str]
    start_s: float = 0
    unix_start: float | None = None


def from_log(
    trace: Path,
    start: object,
    window_s: float,
    columns: str | None,
    zone: ZoneInfo,
    cores_per_node: int | None,
    notes: list[str],
) -> Workload:
    log = read_workload(trace) if is_workload(trace) else read_job_log(trace, columns, zone)
    require_columns(log, "submit", "run_time")
    cores_per_node = log.node_size(cores_per_node)
    jobs, dropped = log.jobs.assign(nodes=widths(log.jobs, log.origin, cores_per_node, notes)), Counter(log.dropped)
    for reason, unwanted in {
        "no submit time": ~(jobs.submit >= 0),
        "no run time": ~(jobs.run_time > 0),
        "no nodes": jobs.nodes.isna(),
    }.items():
        dropped[reason] += int(unwanted[jobs.index].sum())
        jobs = jobs[~unwanted[jobs.index]]
    begin = float(jobs.submit.min()) if start is None else moment(start, "--start", zone, log.epoch or 0)
    jobs = jobs.assign(start=jobs.start.clip(lower=jobs.submit), watts=jobs.joules / jobs.run_time / jobs.nodes)
    inside = (jobs.submit < begin + window_s) & ((jobs.submit >= begin) | (jobs.start + jobs.run_time > begin))
    dropped["outside the window"] += int((~inside).sum())
    if not (inside & (jobs.submit >= begin)).any():
        span = " to ".join(shown(one, log.epoch or 0) for one in (log.jobs.submit.min(), log.jobs.submit.max()))
        raise InputError(
            f"{trace}: no job to keep was submitted in the window; left out: {reasons(+dropped)}. The log's jobs were "
            f"submitted from {span}. Change --start or --window."
        )
    kept = _from(jobs[inside], begin, notes)
    unix_start = None if log.epoch is None else log.epoch + begin
    return Workload(kept, _size(log, jobs, cores_per_node), dropped, begin, unix_start)


def _from(jobs: pd.DataFrame, begin: float, notes: list[str]) -> pd.DataFrame:
    """What is left of the jobs at `begin`, the running ones first."""
    if missing := int((~(jobs.requested > 0)).sum()):
        notes.append(f"{missing:,} jobs have no requested time, so online methods are told their real one.")
    done, running = (begin - jobs.start).clip(lower=0).fillna(0), jobs.start < begin
    if jobs.start.isna().all():
        notes.append("The log has no start times, so the cluster starts empty.")
    elif earlier := int((jobs.submit < begin).sum()):
        notes.append(f"At the start, {running.sum():,} jobs are running and {earlier - running.sum():,} are queued.")
    ordered = jobs.assign(
        start=(jobs.start - begin).clip(lower=0),
        run_time=jobs.run_time - done,
        requested=jobs.requested.where(jobs.requested > 0, jobs.run_time) - done,
        running=running,
        waiting=~running,
        digits=jobs.id.str.len(),
    ).sort_values(["waiting", "submit", "digits", "id", "run_time"], ignore_index=True)
    return ordered.assign(id=unique_ids(ordered.id), submit=(ordered.submit - begin).clip(lower=0))


def _size(log: JobLog, jobs: pd.DataFrame, cores_per_node: int | None) -> int:
    """From its header, or else the nodes that it names, or else the most that its jobs held at once."""
    if stated := log.cluster_size(cores_per_node):
        return stated
    named = {
        (cluster, name)
        for cluster, listing in set(zip(jobs.cluster, jobs.node_list, strict=True))
        for name in node_names(listing)
    }
    if named:
        return len(named)
    if jobs.start.isna().all():
        return 0
    ran = jobs[jobs.start.notna()]
    return peak_overlap(ran.start.to_numpy(), (ran.start + ran.run_time).to_numpy(), ran.nodes.to_numpy(np.int64))


def synthetic(rng: np.random.Generator, count: int, size: int, window_s: float) -> Workload:
    """Jobs come mostly by day. Widths are powers of two up to half the cluster, and run times are log-normal."""
    share = np.linspace(0, 1, 10_001)
    rate = 1 - 0.6 * np.cos(2 * np.pi * share * window_s / _DAY_S)
    submit = np.sort(np.interp(rng.random(count), np.cumsum(rate) / rate.sum(), share)) * window_s
    nodes = 2 ** np.minimum(rng.geometric(0.45, count) - 1, int(np.log2(max(size // 2, 1))))
    run_time = rng.lognormal(0, _RUN_TIME_SPREAD, count).clip(max=10)
    run_time *= _LOAD * size * window_s / max(float(run_time @ nodes), 1e-9)
    jobs = pd.DataFrame({"id": [f"j{k}" for k in range(count)], "submit": submit, "run_time": run_time, "nodes": nodes})
    requested = run_time * rng.uniform(1, 3, count)
    return Workload(
        jobs.assign(requested=requested, start=np.nan, watts=np.nan, partition="", running=False), size, Counter()
    )
