"""The jobs of a `batch` instance, from a log or drawn, and the pools that they run in."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from wattbound.core.errors import InputError
from wattbound.core.schema import Flags
from wattbound.instances.batch.hardware import as_partitions
from wattbound.instances.cluster.cluster import Cluster, Reading, build_cluster
from wattbound.instances.cluster.holdings import Nodes, holdings_of, widths
from wattbound.instances.cluster.notes import Notes, counted
from wattbound.instances.cluster.parts import parts_of
from wattbound.instances.cluster.pools import ANY_POOL, Pool
from wattbound.instances.readers.dates import moment, shown
from wattbound.instances.readers.host_lists import NO_NODES, node_names
from wattbound.instances.readers.job_log import JobLog, job_table
from wattbound.instances.readers.jobs import reasons, require_columns, unique_ids
from wattbound.instances.readers.site import CORES, Site

_DAY_S = 86_400
_SYNTHETIC_NODES = 64
# Synthetic jobs: the share of the nodes' time that they fill, and the spread of their run times.
_LOAD, _RUN_TIME_SPREAD = 0.65, 1.2


class Window(NamedTuple):
    """`start` is the option as it was given. A log with no starts is read from `warm_up_s` before it."""

    start: object
    seconds: float
    warm_up_s: float
    zone: ZoneInfo


@dataclass(frozen=True)
class Workload:
    """`jobs` are in order of submission, with times in seconds from the window's start, which may be negative.

    They have the columns of a `JobLog` and of `parts_of`, and the `watts` that were measured on each node.
    `start_s` is on the log's clock, and `unix_start` is its date.
    """

    jobs: pd.DataFrame
    pools: list[Pool]
    dropped: Counter[str]
    start_s: float = 0
    unix_start: float | None = None


def from_log(log: JobLog, site: Site, window: Window, whole_nodes: bool, notes: Notes) -> Workload:
    require_columns(log, "submit", "run_time")
    dropped = Counter(log.dropped)

    def without(jobs: pd.DataFrame, unwanted: pd.Series, reason: str) -> pd.DataFrame:
        dropped[reason] += int(unwanted.sum())
        return jobs[~unwanted]

    jobs = without(log.jobs, ~(log.jobs.submit >= 0), "no submit time")
    jobs = without(jobs, ~(jobs.run_time > 0), "no run time")
    if not jobs.empty:
        is_listed = ~jobs.node_list.str.lower().isin(NO_NODES)
        # Counting a listed job's nodes takes long, and it only matters here that it has some.
        with_counts = jobs.assign(nodes=jobs.nodes.mask(is_listed, 1))
        jobs = without(jobs, widths(with_counts, log.origin, site).isna(), "no nodes")
    begin = float(jobs.submit.min())
    if window.start is not None:
        begin = moment(window.start, "--start", window.zone, log.epoch or 0)
    start = jobs.start.clip(lower=jobs.submit)
    jobs = jobs.assign(start=start, end=jobs.end.where(jobs.end > start).fillna(start + jobs.run_time))
    runs = jobs.assign(digits=jobs.id.str.len()).sort_values(["submit", "digits", "id", "run_time"], ignore_index=True)
    warm_up_s = window.warm_up_s if runs.start.isna().all() else 0
    is_earlier = (runs.submit >= begin - warm_up_s) | (runs.start + runs.run_time > begin)
    inside = (runs.submit < begin + window.seconds) & is_earlier
    dropped["outside the window"] += int((~inside).sum())
    if not (inside & (runs.submit >= begin)).any():
        span = " to ".join(shown(one, log.epoch or 0) for one in (log.jobs.submit.min(), log.jobs.submit.max()))
        raise InputError(
            f"{log.origin}: no job to keep was submitted in the window; left out: {reasons(+dropped)}. The log's jobs "
            f"were submitted from {span}. Change --start or --window."
        )
    reading = Reading(whole_nodes, True, log.cluster_size(site.counts.get(CORES)))
    cluster = _cluster_of(runs, log.origin, site, reading, notes)
    kept = _jobs_of(cluster, inside.to_numpy(), log.origin, site, notes)
    kept = kept.assign(**{name: kept[name] - begin for name in ("submit", "start", "deadline")})
    unix_start = None if log.epoch is None else log.epoch + begin
    return Workload(kept, cluster.pools, dropped, begin, unix_start)


def _cluster_of(runs: pd.DataFrame, origin: str, site: Site, reading: Reading, notes: Notes) -> Cluster:
    if _is_another_site(runs, site):
        runs = runs.assign(nodes=widths(runs, origin, site), node_list="")
    nodes = Nodes()
    held = holdings_of(runs, origin, nodes, site)
    cluster = build_cluster(runs, nodes, held, runs.run_time.to_numpy(), site, reading, notes)
    if cluster.overlaps.any() and not reading.whole_nodes:
        raise InputError(
            f"{origin}: its jobs share nodes, but it does not say how much of a node each took. Export AllocTRES too. "
            "To give each job nodes of its own, which overstates the load, give --whole-nodes."
        )
    cluster = as_partitions(cluster, site)
    if not all(pool.size for pool in cluster.pools):
        raise InputError(f"{origin}: does not show the cluster's size. Give --nodes.")
    return cluster


def _is_another_site(runs: pd.DataFrame, site: Site) -> bool:
    """Whether the site has partitions, and neither their names nor their nodes are the log's."""
    names = {partition.name.lower() for partition in site.partitions if not partition.hosts}
    hosts = {host for partition in site.partitions for host in partition.hosts}
    if not site.partitions or runs.partition.str.lower().isin(names).any():
        return False
    return all(hosts.isdisjoint(node_names(listing)) for listing in runs.node_list.unique())


def _jobs_of(cluster: Cluster, inside: Flags, origin: str, site: Site, notes: Notes) -> pd.DataFrame:
    runs = cluster.runs
    parts = parts_of(cluster, inside)
    nodes = cluster.held.nodes_by_row(len(runs))
    if (is_unnamed := inside & (nodes == 0)).any():
        nodes[is_unnamed] = widths(runs[is_unnamed], origin, site)
        others = {"pool": ANY_POOL, "nodes": nodes[is_unnamed], "hosts": None, "needs": None, "is_split": False}
        parts = pd.concat([parts, pd.DataFrame({"row": np.flatnonzero(is_unnamed), **others})])
        parts = parts.sort_values("row", kind="stable", ignore_index=True)
    if split := parts.row[parts.is_split].nunique():
        notes.assumptions.append(f"The log has {counted(split, 'job')} on nodes of several kinds. Each kind is a job.")
    each = {name: runs[name] / nodes.clip(1) for name in ("gpus", "processors", "joules")}
    jobs = runs.assign(**each).iloc[parts.row].drop(columns="nodes").reset_index(drop=True).join(parts)
    # A meter covers the whole node, so it says nothing of a job that had only a part.
    watts = (jobs.joules / jobs.run_time).where(jobs.needs.isna())
    return jobs.assign(id=unique_ids(jobs.id), watts=watts)


def synthetic(rng: np.random.Generator, count: int, site: Site, window_s: float) -> Workload:
    """Jobs come mostly by day. Widths are powers of two up to half the cluster, and run times are log-normal."""
    site = replace(site, size=None if site.partitions else site.size or _SYNTHETIC_NODES)
    pools = _cluster_of(job_table(pd.DataFrame({"nodes": [1]})), "", site, Reading(True, True), Notes()).pools
    size = sum(pool.size for pool in pools)
    share = np.linspace(0, 1, 10_001)
    rate = 1 - 0.6 * np.cos(2 * np.pi * share * window_s / _DAY_S)
    submit = np.sort(np.interp(rng.random(count), np.cumsum(rate) / rate.sum(), share)) * window_s
    nodes = 2 ** np.minimum(rng.geometric(0.45, count) - 1, int(np.log2(max(size // 2, 1))))
    run_time = rng.lognormal(0, _RUN_TIME_SPREAD, count).clip(max=10)
    run_time *= _LOAD * size * window_s / max(float(run_time @ nodes), 1e-9)
    drawn = {"id": [f"j{k}" for k in range(count)], "submit": submit, "run_time": run_time, "nodes": nodes}
    jobs = job_table(pd.DataFrame(drawn | {"requested": run_time * rng.uniform(1, 3, count)}))
    return Workload(jobs.assign(pool=ANY_POOL, hosts=None, needs=None, watts=np.nan), pools, Counter())
