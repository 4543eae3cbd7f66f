"""The period's jobs as an instance of `batch`, in which each is submitted at its recorded start."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from wattbound.auditing.occupancy import Idle, Spans, pooled_idle
from wattbound.auditing.period import Period
from wattbound.auditing.timeline import Activity
from wattbound.core.schema import Ints
from wattbound.heuristics.batch import cluster as simulated
from wattbound.heuristics.batch.methods import DISCIPLINES, run_queue
from wattbound.instances.batch.assembly import Assembly
from wattbound.instances.batch.hardware import DEFAULT_NODE
from wattbound.instances.batch.opening import with_started_jobs
from wattbound.instances.cluster.cluster import Cluster
from wattbound.instances.cluster.holdings import UNNAMED
from wattbound.instances.cluster.parts import parts_of
from wattbound.instances.readers.site import Node
from wattbound.problems import batch


class Replay:
    """`jobs` has a row for each job of the `instance`, with the log's `row`, and whether it `can_move` by itself.

    Where sizes are not known, jobs that overlap on a node become one. A tick is a second of the period, and the
    watts are those of the nodes alone.
    """

    def __init__(self, cluster: Cluster, period: Period) -> None:
        self.seconds = period.seconds
        jobs = _jobs(cluster, period)
        jobs = jobs.assign(
            id=jobs.index.astype(str),
            submit=jobs.begin,
            start=jobs.begin,
            run_time=jobs.end - jobs.begin,
            requested=jobs.end - jobs.begin,
            slack=0,
            watts=np.nan,
        )
        pools = [replace(pool, node=_known(pool.node), label=str(k)) for k, pool in enumerate(cluster.pools)]
        assembly = Assembly("The log", pools, tick_s=1, pue=1)
        self.instance = assembly.instance(with_started_jobs(jobs, assembly, []), period.seconds, Counter(), [])
        self.jobs = jobs.iloc[[int(job.id) for job in self.instance.jobs]]

    def placed(self, place: simulated.Placer, level: Ints | None = None) -> batch.Schedule:
        """Each job starts as soon after its recorded start as it finds room, on nodes that the placer chooses.

        `level` has one for each pool. By default, it is the top one.
        """
        cluster = simulated.Cluster(self.instance, batch.job_table(self.instance).submit, place=place, level=level)
        cluster.set_timeout(None)
        return run_queue(cluster, DISCIPLINES["recorded"]).schedule()

    def waits(self, schedule: batch.Schedule) -> Ints:
        return schedule.start - batch.job_table(self.instance).submit

    def spans(self, schedule: batch.Schedule) -> list[Spans]:
        """By pool, within the period. Only jobs that share nodes have a `node`."""
        table = batch.job_table(self.instance)
        whole = np.flatnonzero(~table.shares)
        job = np.append(whole, schedule.host_job)
        spans = Spans(
            begin=schedule.start[job],
            end=schedule.finish[job].clip(max=self.seconds),
            node=np.append(np.full(len(whole), UNNAMED), schedule.host),
            width=np.append(table.nodes[whole], np.ones_like(schedule.host)),
            job=self.jobs.row.to_numpy()[job],
        )
        pool = np.where(spans.begin < spans.end, schedule.partition[job], -1)
        return [spans.only(pool == index) for index in range(len(self.instance.partitions))]

    def idle(self, schedule: batch.Schedule, activities: list[Activity]) -> list[Idle]:
        """Each pool's gaps under this schedule."""
        found = []
        for index, (spans, activity) in enumerate(zip(self.spans(schedule), activities, strict=True)):
            here = schedule.partition == index
            waits = np.zeros(self.jobs.row.to_numpy().max(initial=0) + 1, np.int64)
            waits[self.jobs.row.to_numpy()[here]] = self.waits(schedule)[here]
            idle, _ = pooled_idle(spans, activity.occupancy.down, activity.pool.size, self.seconds)
            found.append(idle._replace(room_wait_s=waits))
        return found


def _known(node: Node | None) -> Node:
    """Where the watts are not known, any serve, as only the schedule is used then."""
    return node if node and node.levels and not np.isnan(node.idle_watts) else DEFAULT_NODE


def _jobs(cluster: Cluster, period: Period) -> pd.DataFrame:
    """Rows of `parts_of`, in order of the log, with their `begin` and `end`, `running` and `can_move`."""
    runs = cluster.runs
    begin = period.within(runs.start.to_numpy())
    end = period.within(runs.end.to_numpy())
    parts = parts_of(cluster, begin < end)
    running = (runs.start < period.start).to_numpy()[parts.row]
    parts = parts.assign(begin=begin[parts.row], end=end[parts.row], running=running)
    parts["can_move"] = ~parts.running & ~parts.is_split
    has_no_sizes = np.array([not pool.resources for pool in cluster.pools])[parts.pool] & cluster.held.are_named
    if not has_no_sizes.any():
        return parts
    joined = pd.concat([parts[~has_no_sizes], _joined(parts[has_no_sizes])])
    return joined.sort_values("row", kind="stable", ignore_index=True)


def _joined(parts: pd.DataFrame) -> pd.DataFrame:
    """Jobs that overlap on a node become one stretch, and jobs link their stretches into groups.

    A group can move only if all its stretches have the same times, as it is one job of `batch` then.
    """
    held = parts.assign(part=np.arange(len(parts))).explode("hosts").astype({"hosts": np.int64})
    held = held.sort_values(["pool", "hosts", "begin"], ignore_index=True)
    nodes = held.groupby(["pool", "hosts"])
    busy_until = nodes.end.cummax().shift().where(nodes.cumcount() > 0, 0)
    stretch = (held.begin >= busy_until).cumsum().to_numpy() - 1
    size = len(parts) + len(held)
    links = coo_array((np.ones(len(held)), (held.part.to_numpy(), len(parts) + stretch)), (size, size))
    held["group"] = connected_components(links, directed=False)[1][held.part]
    facts = {"row": "min", "running": "any", "can_move": "all"}
    stretches = held.groupby(stretch).agg({"group": "first", "pool": "first", "begin": "min", "end": "max"} | facts)
    alike = stretches.groupby(["group", "pool", "begin", "end"])
    joined = alike.agg(facts).assign(nodes=alike.size(), hosts=None, needs=None).reset_index()
    groups = joined.groupby("group").can_move
    return joined.assign(can_move=groups.transform("all") & (groups.transform("size") == 1))
