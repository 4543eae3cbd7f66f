"""The cluster over the period: what each pool's jobs held and used, and when its nodes idled."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np

from wattbound.auditing.failures import read_failures
from wattbound.auditing.occupancy import Occupancy, Spans, counted_occupancy, named_occupancy, summed
from wattbound.auditing.period import Period, choose_period, runs_of
from wattbound.core.schema import Ints
from wattbound.core.steps import Steps
from wattbound.instances.cluster.cluster import Cluster, Reading, build_cluster
from wattbound.instances.cluster.holdings import Nodes, holdings_of
from wattbound.instances.cluster.notes import TELLING_SHARE, Notes, counted
from wattbound.instances.cluster.pools import Pool
from wattbound.instances.cluster.sharing import counts_of, node_loads, power_shares
from wattbound.instances.readers.job_log import JobLog
from wattbound.instances.readers.site import CORES, RESOURCES, Site


class Scope(NamedTuple):
    """The options that say how a log is read, and which part of it."""

    bounds: tuple[object, object]
    zone: ZoneInfo
    down: Path | None
    started_at_submit: bool
    whole_nodes: bool


@dataclass(frozen=True)
class Activity:
    """One pool in the period.

    Attributes:
        busy: What its jobs held.
        needs: By span and resource, what its job took of the node, as in `Sharing`.
        used: For each resource that jobs share, how many nodes' worth of it were in use.
    """

    pool: Pool
    busy: Spans
    needs: Ints
    occupancy: Occupancy
    busy_nodes: Steps
    used: dict[str, Steps]

    @property
    def load(self) -> Steps:
        """How many times the watts between an idle node and a busy one its jobs drew."""
        shares = power_shares(self.pool)
        return summed([(shares[name], used) for name, used in self.used.items()]) if self.used else self.busy_nodes


@dataclass(frozen=True)
class Timeline:
    period: Period
    cluster: Cluster
    activities: list[Activity]

    @property
    def pools(self) -> list[Pool]:
        return self.cluster.pools

    @property
    def has_watts(self) -> bool:
        return self.pools[0].node is not None

    @property
    def shares_nodes(self) -> bool:
        """In parts that are known."""
        return bool(self.cluster.needs.any())

    @property
    def has_levels(self) -> bool:
        return any(pool.node and len(pool.node.levels) > 1 for pool in self.pools)

    @property
    def placements(self) -> list[str]:
        """The most cautious comes first."""
        return list(self.activities[0].occupancy.idle)


def read_timeline(log: JobLog, site: Site, scope: Scope, notes: Notes) -> Timeline:
    runs = runs_of(log, scope.started_at_submit, notes)
    nodes = Nodes()
    held = holdings_of(runs, log.origin, nodes, site)
    width = held.nodes_by_row(len(runs))
    period = choose_period(log, runs, width, scope.bounds, scope.zone, notes)
    begin = period.within(runs.start.to_numpy())
    end = period.within(runs.end.to_numpy())
    if unplaced := int(((begin < end) & (width == 0)).sum()):
        notes.warnings.append(f"The log gives no nodes for {counted(unplaced, 'job')} that ran, so those seem idle.")
    reading = Reading(scope.whole_nodes, logged_size=log.cluster_size(site.counts.get(CORES)))
    cluster = build_cluster(runs, nodes, held, (end - begin).astype(float), site, reading, notes)
    spans = Spans(begin[held.row], end[held.row], cluster.hosts, held.width, held.row)
    failures, failed_pool = read_failures(scope.down, period, cluster, notes)
    count = len(cluster.pools)
    downs = [failures.only(here) for here in _by_pool(failures, failed_pool, count)]
    is_placed = held.are_named or not cluster.needs.any()
    placed = None if is_placed else _first_fit(cluster, period, notes)
    occupancy_of = named_occupancy if held.are_named else counted_occupancy
    activities = []
    for index, here in enumerate(_by_pool(spans, cluster.pool_of, count)):
        pool = cluster.pools[index]
        busy = spans.only(here)
        needs = cluster.needs[here]
        if placed:
            busy = placed[index]
            needs = cluster.needs[np.searchsorted(held.row, busy.job)]
        occupancy = occupancy_of(busy, downs[index], pool.size, period.seconds)
        activities.append(activity_with(pool, busy, needs, occupancy, occupancy.busy_nodes(pool.size, period.seconds)))
    _note_the_load(activities, cluster, notes)
    return Timeline(period, cluster, activities)


def _by_pool(spans: Spans, pool_of: Ints, pools: int) -> list[Ints]:
    """The places of each pool's spans, less those that lie outside the period."""
    inside = np.flatnonzero(spans.begin < spans.end)
    order = inside[np.argsort(pool_of[inside], kind="stable")]
    return np.split(order, np.searchsorted(pool_of[order], np.arange(1, pools)))


def _first_fit(cluster: Cluster, period: Period, notes: Notes) -> list[Spans]:
    # The simulator takes a while to import, and most audits have no use for it.
    from wattbound.auditing.replay import Replay

    replay = Replay(cluster, period)
    schedule = replay.placed("first")
    waited = int((replay.waits(schedule) > 0).sum())
    notes.assumptions.append(
        "The log names no nodes, so each job that shares one is put on the first with room"
        + (f", for which {counted(waited, 'job')} had to wait." if waited else ".")
    )
    return replay.spans(schedule)


def activity_with(pool: Pool, busy: Spans, needs: Ints, occupancy: Occupancy, busy_nodes: Steps) -> Activity:
    return Activity(pool, busy, needs, occupancy, busy_nodes, _used(busy, needs, pool))


def _used(busy: Spans, needs: Ints, pool: Pool) -> dict[str, Steps]:
    """How many nodes' worth of each shared resource these spans use. No named node gives more than it has."""
    taken = np.where(needs.any(axis=1, keepdims=True), needs, counts_of(pool.resources))
    used = {}
    for name, count in pool.resources.items():
        units = taken[:, RESOURCES.index(name)] * busy.width
        if (busy.node < 0).any():
            steps = Steps.of_stretches(busy.begin, busy.end, units)
            used[name] = Steps(steps.edges, (steps.values / count).clip(max=pool.size))
        else:
            loads = node_loads(busy.node, busy.begin, busy.end, units)
            begin = loads.begin.astype(np.int64)
            end = loads.end.astype(np.int64)
            steps = Steps.of_stretches(begin, end, loads.total.clip(max=count))
            used[name] = Steps(steps.edges, steps.values / count)
    return used


def _note_the_load(activities: list[Activity], cluster: Cluster, notes: Notes) -> None:
    if cluster.needs.any():
        notes.assumptions.append(
            "A node is busy while any job holds it. It draws its idle watts, and each job adds its part of the rest."
        )
    else:
        notes.assumptions.append("A node is busy while any job holds it, suspended or not, and draws its busy watts.")
    if cluster.overlaps.any() and cluster.pools[0].node:
        notes.warnings.append(
            "Jobs share nodes, but the log does not say how many cores and GPUs they had. What switching nodes off "
            "saves in kWh, money and CO2 is right, but the totals in the tables are upper limits, and the percentages "
            "lower limits. Export AllocTRES with both, or name their columns as in --columns THEIR_NAME=gpus."
        )
    if excess := sum(one.occupancy.excess for one in activities):
        share = excess / max(sum(one.busy.node_seconds for one in activities), 1)
        (notes.warnings if share > TELLING_SHARE else notes.assumptions).append(
            f"At times the jobs hold more nodes than there are. The load is capped, which leaves out "
            f"{excess / 3600:,.1f} node-hours, or {'under 0.01%' if share < 1e-4 else f'{share:.2%}'} of it."
        )
