"""From a log and a site file to pools of nodes, each with its busy watts and its idle gaps over the period."""

from dataclasses import dataclass, replace
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from wattbound.auditing.gaps import Occupancy, Spans, counted_occupancy, named_occupancy
from wattbound.auditing.holdings import Holdings, NodeName, Nodes, holdings_of
from wattbound.auditing.notes import Notes, counted
from wattbound.auditing.period import Period, choose_period, runs_of
from wattbound.auditing.pools import Pool, counted_pools, named_pools
from wattbound.core.errors import InputError
from wattbound.core.schema import Ints
from wattbound.instances.readers.events import read_events
from wattbound.instances.readers.host_lists import node_names
from wattbound.instances.readers.job_log import JobLog
from wattbound.instances.readers.site import NOMINAL_MHZ, Site
from wattbound.problems.hardware import Level

# Measured busy watts that differ from the site file's by more than this share earn a warning.
_WATTS_TOLERANCE = 0.15


@dataclass(frozen=True)
class Cluster:
    """`busy` has, for each pool, what its jobs held within the period."""

    period: Period
    runs: pd.DataFrame
    pools: list[Pool]
    busy: list[Spans]
    occupancy: list[Occupancy]

    @property
    def placements(self) -> list[str]:
        return list(self.occupancy[0].gaps)


def read_cluster(
    log: JobLog,
    site: Site,
    bounds: tuple[object, object],
    zone: ZoneInfo,
    cores_per_node: int | None,
    down: Path | None,
    started_at_submit: bool,
    notes: Notes,
) -> Cluster:
    runs, nodes = runs_of(log, started_at_submit, notes), Nodes()
    cores_per_node = log.node_size(cores_per_node)
    held = holdings_of(runs, log.origin, nodes, cores_per_node, notes)
    period = choose_period(log, runs, pd.Series(np.bincount(held.row, held.width, len(runs))), bounds, zone, notes)
    start, end = (
        (runs[name].clip(period.start, period.end) - period.start).to_numpy(np.int64) for name in ("start", "end")
    )
    named = bool(nodes.numbers)
    if named:
        pools = named_pools(runs, held, end - start, nodes, site, notes)
    else:
        pools, pool_of = counted_pools(runs, held, nodes, site, log.cluster_size(cores_per_node), notes)
    home, place = np.full((2, len(nodes.numbers)), -1)
    for index, pool in reversed(list(enumerate(pools))):
        home[pool.nodes], place[pool.nodes] = index, np.arange(len(pool.nodes))
    if named:
        pool_of = home[held.node]
    _settle_busy_watts(runs, held, pool_of, pools, site, notes)
    spans = Spans(start[held.row], end[held.row], place[held.node] if named else held.node, held.width, held.row)
    busy = _by_pool(spans, pool_of, len(pools))
    failures = _by_pool(*_failures(down, period, nodes, home, place, named or len(pools) > 1, notes), len(pools))
    occupancy = [
        (named_occupancy if named else counted_occupancy)(own, failed, pool.size, period.seconds)
        for pool, own, failed in zip(pools, busy, failures, strict=True)
    ]
    if excess := sum(one.excess for one in occupancy):
        share = excess / max(sum(int(own.width @ (own.end - own.start)) for own in busy), 1)
        notes.warnings.append(
            f"At times the jobs hold more nodes than there are. The load is capped, which leaves out "
            f"{excess / 3600:,.1f} node-hours, or {'under 0.01%' if share < 1e-4 else f'{share:.2%}'} of it."
        )
    return Cluster(period, runs, pools, busy, occupancy)


def _by_pool(spans: Spans, pool_of: Ints, pools: int) -> list[Spans]:
    """Less the spans that lie outside the period."""
    inside = np.flatnonzero(spans.start < spans.end)
    order = inside[np.argsort(pool_of[inside], kind="stable")]
    return [spans.only(own) for own in np.split(order, np.searchsorted(pool_of[order], np.arange(1, pools)))]


def _failures(
    path: Path | None, period: Period, nodes: Nodes, home: Ints, place: Ints, must_know: bool, notes: Notes
) -> tuple[Spans, Ints]:
    """When nodes were down, and their pools. Unless it `must_know` a node, any that is named is of the only pool."""
    rows, strangers, unnamed = [], set(), dict[NodeName, int]()
    clusters = {name.cluster for name in nodes.numbers}
    events = read_events(path, period.zone, period.epoch or 0).fillna({"end": period.end}) if path else pd.DataFrame()
    if path and events.saves_power.any():
        notes.warnings.append(
            "The events show that Slurm switches idle nodes off already. Those are no failures, and the saving is "
            "still over nodes that are always on, so you have part of it already."
        )
        events = events[~events.saves_power]
    for event in events.to_dict("records"):
        start, end = (
            min(max(round(event[name]), period.start), period.end) - period.start for name in ("start", "end")
        )
        if len(clusters) > 1 and not event["cluster"]:
            raise InputError(f"{path}: has no Cluster column, and the log has several clusters. Export it too.")
        cluster = (
            event["cluster"]
            if len(clusters) > 1 or ("" not in clusters and event["cluster"])
            else next(iter(clusters), "")
        )
        for name in (NodeName(cluster, host) for host in node_names(event["node"])):
            if name in nodes.numbers:
                rows.append((start, end, place[nodes.numbers[name]], home[nodes.numbers[name]]))
            elif not must_know and not nodes.numbers:
                rows.append((start, end, unnamed.setdefault(name, len(unnamed)), 0))
            else:
                strangers.add(name)
    notes.assumptions.append(
        "A node that is down, and runs no job, draws nothing and saves nothing. It comes back on and idle."
        if path
        else "No node is taken to be down. If some were, give --down, or the saving is overstated."
    )
    if strangers:
        notes.warnings.append(
            f"The file of events names {counted(len(strangers), 'node')} that neither the log nor the site file has."
        )
    begin, finish, node, pool = np.array(rows, np.int64).reshape(-1, 4).T
    return Spans(begin, finish, node, np.ones_like(node), np.full(len(node), -1)), pool


def _settle_busy_watts(
    runs: pd.DataFrame, held: Holdings, pool_of: Ints, pools: list[Pool], site: Site, notes: Notes
) -> None:
    """Check the site's busy watts against the jobs' measured energy, or fill them in from it.

    Slurm charges a job with all that its nodes drew, so sharing them does not change the watts that it shows.
    """
    seconds = (runs.end - runs.start).where(np.isfinite(runs.end), 0).to_numpy()
    node_seconds = seconds[held.row] * held.width
    share = held.width / np.bincount(held.row, held.width)[held.row]
    joules = np.where(node_seconds > 0, runs.joules.fillna(0).to_numpy()[held.row] * share, 0)
    totals = (np.bincount(pool_of, part, len(pools)) for part in (joules, node_seconds * (joules > 0), node_seconds))
    for pool, energy, measured, whole in zip(pools, *totals, strict=True):
        if pool.node is None:
            continue
        where = f' in "{pool.label}"' if len(pools) > 1 else ""
        if not measured:
            if pool.node.busy_watts is None:
                raise InputError(
                    f"{site.origin}: gives no busy watts{where}, and the log has no energy to fill them in. Add "
                    "busy_watts."
                )
            continue
        watts, stated = float(energy / measured), pool.node.busy_watts
        finding = f"Jobs with {measured / whole:.0%} of the node-time{where} were measured at {watts:,.0f} W a node"
        if stated is None:
            if watts < pool.node.idle_watts:
                raise InputError(
                    f"{site.origin}: {finding}, which is below idle_watts. The meter may cover only the processors. "
                    "Add busy_watts."
                )
            pool.node = replace(pool.node, levels=(Level(mhz=NOMINAL_MHZ, watts=watts),))
            notes.assumptions.append(f"{finding}, which is taken as the busy watts.")
        else:
            agrees = abs(watts - stated) <= _WATTS_TOLERANCE * stated
            (notes.assumptions if agrees else notes.warnings).append(
                f"{finding}. The site file's {stated:,.0f} W is used."
            )
