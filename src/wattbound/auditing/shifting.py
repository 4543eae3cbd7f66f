"""What moving jobs in time could save beyond switching off: the log as an instance of `batch`, and its bounds."""

import math
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TypedDict, cast

import numpy as np
import pandas as pd

from wattbound.auditing.cluster import Cluster
from wattbound.auditing.gaps import Spans
from wattbound.auditing.notes import Notes
from wattbound.auditing.pools import ALL
from wattbound.catalogue.batch import PROBLEM
from wattbound.core.schema import Fields, Ints
from wattbound.core.settings import Settings
from wattbound.instances.batch.hardware import partition_fields
from wattbound.instances.batch.tariff import tariff_fields
from wattbound.instances.readers.signals import Signal
from wattbound.problems import batch
from wattbound.problems.batch.evaluator import power_curve
from wattbound.problems.batch.switching import with_ideal_switching
from wattbound.problems.hardware import JOULES_PER_KWH
from wattbound.running.slack import Saving, savings

_FIELD = {"price": "money", "carbon": "kg_co2"}


class ShiftRow(TypedDict):
    """The least `objective` if jobs may end up to `shift_s` later; see docs/operators.md."""

    partition: str
    placement: str
    policy: str
    timeout_minutes: None
    shift_s: int
    objective: str
    unit: str
    baseline: float
    best: float
    lower_bound: float
    saving_min: float
    saving_max: float


def find_shifts(
    cluster: Cluster, shifts: Sequence[int], signals: Mapping[str, Signal], pue: float, settings: Settings, notes: Notes
) -> list[ShiftRow]:
    """A row for each shift and each objective. A signal that never changes gets none, as it would repeat the kWh."""
    seconds, rows = cluster.period.seconds, list[ShiftRow]()
    objectives = {"kwh": Signal("price", "", "kWh", np.zeros(1), np.ones(1), math.inf, dated=False)}
    for kind, signal in signals.items():
        if np.ptp(signal.values[signal.times < seconds]):
            in_kg = replace(signal, values=signal.values / 1000, unit="kg")
            objectives[_FIELD[kind]] = in_kg if kind == "carbon" else signal
    recorded = [recorded_instance(cluster, shift, pue) for shift in shifts]
    each = replace(settings, seconds=settings.seconds / len(shifts) / len(objectives))
    for name, signal in objectives.items():
        instances = [instance.replace(tariff=tariff_fields(signal, seconds, 1, 0, [])) for instance in recorded]
        plan = batch.Plan(batch.mode_table(instances[0]).first[:-1], batch.job_table(instances[0]).submit)
        baseline = with_ideal_switching(instances[0], plan.schedule(batch.mode_table(instances[0])))
        found = _as_billed(cluster, instances[0], signal, baseline, savings(PROBLEM, instances, baseline, each))
        for shift, saving in zip(shifts, found, strict=True):
            what = {"partition": ALL, "placement": "pooled", "policy": "shift", "timeout_minutes": None}
            aim = {"shift_s": shift, "objective": name, "unit": signal.unit}
            rows.append(cast(ShiftRow, what | aim | saving.figures()))
    _state_the_model(cluster, notes)
    return rows


def _as_billed(
    cluster: Cluster, instance: batch.Instance, signal: Signal, baseline: batch.Solution, found: list[Saving]
) -> Iterator[Saving]:
    """The instance counts a negative price as 0, and a node that is down as idle. These figures do neither.

    No schedule earns more from negative prices than one in which every node draws its most throughout.
    """
    down = peak = 0.0
    for own, occupancy in zip(instance.partitions, cluster.occupancy, strict=True):
        begin, end = (signal.integral(ticks.astype(float)) for ticks in (occupancy.down.start, occupancy.down.end))
        down += own.idle_watts * float(np.sum(end - begin))
        peak += own.nodes * max(own.boot.watts, own.shutdown.watts, *(level.watts for level in own.levels))
    earned = -peak * replace(signal, values=signal.values.clip(max=0)).integral(np.array([float(instance.horizon)]))[0]

    def billed(solution: batch.Solution) -> float:
        curve = power_curve(instance, solution)
        return (float(curve.values[:-1] @ np.diff(signal.integral(curve.edges.astype(float)))) - down) / JOULES_PER_KWH

    before = best = billed(baseline)
    for saving in found:
        best = min(best, billed(saving.solution))
        yield Saving(before, best, saving.lower_bound - float(down + earned) / JOULES_PER_KWH, saving.solution)


def recorded_instance(cluster: Cluster, shift: int, pue: float) -> batch.Instance:
    """Each job is submitted at its recorded start, and may end `shift` seconds later, but within the period.

    A node that is down is held by a job that cannot move, and that draws idle power in every schedule alike.
    """
    seconds, partitions, jobs = cluster.period.seconds, list[Fields](), list[Fields]()
    began = cluster.runs.start.tolist()
    for index, (pool, busy, occupancy) in enumerate(zip(cluster.pools, cluster.busy, cluster.occupancy, strict=True)):
        assert pool.node is not None
        partitions.append(partition_fields(str(index), pool.size, pool.node, 1, pue, pool.never_off))
        held = (_moving_together(busy, seconds) if "recorded" in cluster.placements else busy).joined(occupancy.down)
        parts = zip(held.start.tolist(), held.end.tolist(), held.width.tolist(), held.job.tolist(), strict=True)
        for start, end, width, job in _within(held, pool.size) if occupancy.excess else parts:
            jobs.append(
                {
                    "id": str(len(jobs)),
                    "submit": start,
                    "nodes": width,
                    "work": {str(index): end - start},
                    "requested": end - start,
                    "slack": min(shift, seconds - end) if job >= 0 and began[job] >= cluster.period.start else 0,
                    "intensity": int(job >= 0),
                }
            )
    return batch.Instance.parse({"tick_s": 1, "horizon": seconds, "partitions": partitions, "jobs": jobs}, "--shift")


def _moving_together(busy: Spans, seconds: int) -> Spans:
    """Jobs that overlap on a node become one stretch. Stretches with the same times and first job move as one."""
    if not len(busy.start):
        return busy
    busy = busy.only(np.lexsort((busy.job, busy.start, busy.node)))
    line = busy.node * (seconds + 1)
    firsts: Ints = np.flatnonzero(
        np.append(True, (line + busy.start)[1:] >= np.maximum.accumulate(line + busy.end)[:-1])
    )
    stretches = {"start": busy.start[firsts], "end": np.maximum.reduceat(busy.end, firsts), "job": busy.job[firsts]}
    start, end, job, width = pd.DataFrame(stretches).value_counts(sort=False).reset_index().to_numpy(np.int64).T
    return Spans(start, end, np.full(len(job), -1), width, job)


def _within(held: Spans, size: int) -> Iterator[tuple[int, int, int, int]]:
    """(start, end, nodes, job) of each part of an overfull pool's spans.

    Nodes that are lacking come as they fall free.
    """
    count, free = len(held.start), size
    lacking, waiting = held.width.tolist(), deque[int]()
    times = np.append(held.end, held.start)
    for event in np.argsort(times, kind="stable").tolist():
        now, span = int(times[event]), event % count
        if event < count:
            free, lacking[span] = free + int(held.width[span]) - lacking[span], 0
        else:
            waiting.append(span)
        while waiting and (free or not lacking[waiting[0]]):
            first = waiting[0]
            taken = min(free, lacking[first])
            free, lacking[first] = free - taken, lacking[first] - taken
            if taken and now < held.end[first]:
                yield now, int(held.end[first]), taken, int(held.job[first])
            if not lacking[first]:
                waiting.popleft()


def _state_the_model(cluster: Cluster, notes: Notes) -> None:
    slower = any(pool.node and len(pool.node.levels) > 1 for pool in cluster.pools)
    notes.assumptions.append(
        "Moving jobs assumes perfect foresight: of every job, its run time and the tariff. A job may only be put off, "
        "takes any nodes of its partition, ends within the period, and waits for no other. Jobs that shared a node "
        "move together, and those that began before the period stay."
        + " It may run at a lower level, and its run time then grows as the frequency falls."
        * slower
    )
