"""What moving jobs in time could save beyond switching off, between a schedule that was found and a proved bound."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from wattbound.auditing.lever_rows import ShiftRow
from wattbound.auditing.policies import KWH
from wattbound.auditing.replay import Replay
from wattbound.auditing.timeline import Timeline
from wattbound.auditing.wording import DAY_S
from wattbound.catalogue.batch import PROBLEM
from wattbound.core.schema import MAX_TICK, Fields, Flags
from wattbound.core.settings import Settings
from wattbound.core.steps import Steps
from wattbound.core.ticks import union
from wattbound.heuristics.batch.methods import simulate
from wattbound.instances.batch import service
from wattbound.instances.batch.tariff import tariff_fields
from wattbound.instances.cluster.notes import Notes
from wattbound.instances.cluster.pools import ALL
from wattbound.instances.readers.signals import Signal
from wattbound.problems import batch
from wattbound.problems.batch.gaps import NOBODY, Gaps, cost_of_switching, just_in_time, pooled_gaps, worth_switching
from wattbound.problems.batch.modes import every_mode, find_modes
from wattbound.problems.batch.schedules import held_nodes
from wattbound.problems.batch.switching import with_ideal_switching
from wattbound.running.slack import UNFINISHED_WIDTH, savings

# Failures get a second bound if they could move the first by this share.
_TELLING_SHARE = 0.002
_FAILURE = "down"
# The parts of a schedule that have an entry for each job, as none pauses.
_BY_JOB = ("partition", "level", "job", "begin", "end")


class _Aim(NamedTuple):
    """What to minimise: the field of the audit's rows, its unit, and each pool's tariff."""

    field: str
    unit: str
    tariffs: list[Fields]


def _aims(signals: Mapping[str, list[Signal]], pools: int, seconds: int) -> list[_Aim]:
    """A signal that is the same throughout gets none, as it would repeat the kWh."""
    aims = [_Aim(KWH, "kWh", [{"unit": "kWh", "ticks": [0], "values": [1]}] * pools)]
    for kind, by_pool in signals.items():
        if np.ptp(np.concatenate([signal.values[signal.times < seconds] for signal in by_pool])):
            if kind == "carbon":
                by_pool = [replace(signal, values=signal.values / 1000, unit="kg") for signal in by_pool]
            tariffs = [tariff_fields(signal, seconds, 1, 0, []) for signal in by_pool]
            aims.append(_Aim("money" if kind == "price" else "kg_co2", by_pool[0].unit, tariffs))
    return aims


def find_shifts(
    timeline: Timeline,
    shifts: Sequence[int],
    signals: Mapping[str, list[Signal]],
    pue: float,
    settings: Settings,
    notes: Notes,
) -> Iterator[ShiftRow]:
    """A row for each aim and each shift."""
    aims = _aims(signals, len(timeline.pools), timeline.period.seconds)
    replay = Replay(timeline.cluster, timeline.period)
    recorded, schedule = _as_recorded(timeline, replay)
    can_move = np.zeros(len(recorded.jobs), bool)
    can_move[: len(replay.jobs)] = replay.jobs.can_move
    room = (timeline.period.seconds - schedule.finish).clip(0) * can_move
    requests = _requests(timeline, replay, schedule)
    _state_the_model(timeline, replay, len(aims) > 1, notes)
    each = replace(settings, seconds=settings.seconds / len(shifts) / len(aims))
    for aim in aims:
        tariffs = zip(recorded.partitions, aim.tariffs, strict=True)
        priced = recorded.replace(partitions=[dict(partition) | {"tariff": tariff} for partition, tariff in tariffs])
        slacks = [zip(priced.jobs, room.clip(max=shift).tolist(), strict=True) for shift in shifts]
        instances = [priced.replace(jobs=[dict(job) | {"slack": slack} for job, slack in one]) for one in slacks]
        baseline = _cost(priced, schedule)
        can_change = room.any() or timeline.shares_nodes
        intervals = _intervals(instances, schedule, each) if can_change else [(baseline, baseline)] * len(shifts)
        for shift, instance, (best, lower_bound) in zip(shifts, instances, intervals, strict=True):
            gain, wait_s = (None, None) if aim.field == KWH else _online(instance, schedule, requests)
            least, most = ((baseline - value) / (baseline or 1) for value in (best, lower_bound))
            yield {
                "partition": ALL,
                "placement": "pooled",
                "policy": "shift",
                "timeout_minutes": None,
                "shift_s": shift,
                "objective": aim.field,
                "unit": aim.unit,
                "baseline": pue * baseline,
                "best": pue * best,
                "lower_bound": pue * lower_bound,
                "saving_min": least,
                "saving_max": most,
                "online_saving": None if gain is None else gain / (baseline or 1),
                "online_mean_wait_s": wait_s,
                "includes_packing": timeline.shares_nodes,
                "includes_levels": timeline.has_levels,
                "unfinished": most - least > UNFINISHED_WIDTH,
                "negative_prices_as_zero": any("billed" in tariff for tariff in aim.tariffs),
            }


def _as_recorded(timeline: Timeline, replay: Replay) -> tuple[batch.Instance, batch.Schedule]:
    """A node that is down is held by a job that cannot move. Where the log overfills the cluster, jobs wait."""
    failures = [
        {"submit": begin, "recorded_start": begin, "work": {str(pool): end - begin}, "requested": end - begin}
        for pool, activity in enumerate(timeline.activities)
        for begin, end in zip(activity.occupancy.down.begin.tolist(), activity.occupancy.down.end.tolist(), strict=True)
    ]
    held = [one | {"id": f"{_FAILURE}{k}", "nodes": 1, "slack": 0, "intensity": 0} for k, one in enumerate(failures)]
    instance = replay.instance.replace(jobs=[*replay.instance.jobs, *held])
    schedule = simulate(instance, "recorded", None).schedule()
    starts = zip(instance.jobs, schedule.start.tolist(), strict=True)
    jobs = [job if job.submit == start else dict(job) | {"submit": start} for job, start in starts]
    return instance.replace(jobs=jobs, horizon=int(schedule.end.max(initial=instance.horizon))), schedule


def _requests(timeline: Timeline, replay: Replay, recorded: batch.Schedule) -> list[int]:
    """By job of the schedule: the run time, and what its time limit left to spare."""
    runs = timeline.cluster.runs.iloc[replay.jobs.row].reset_index(drop=True)
    run_time = (runs.end - runs.start).where(np.isfinite(runs.end), replay.jobs.run_time.to_numpy())
    limits = service.requests(runs.assign(run_time=run_time), None, np.random.default_rng(0), [])
    requests = recorded.end - recorded.begin
    requests[: len(runs)] += (limits - run_time).clip(0, MAX_TICK // 2).to_numpy(np.int64)
    return requests.tolist()


def _online(instance: batch.Instance, recorded: batch.Schedule, requests: list[int]) -> tuple[float, float]:
    """What `green` saves with no foresight, and the mean seconds that it adds to a job's wait."""
    partitions = []
    for partition, tariff in zip(instance.partitions, batch.resource_table(instance).tariffs, strict=True):
        assert partition.tariff is not None
        ticks = union(tariff.edges.astype(np.int64), tariff.edges.astype(np.int64) + DAY_S)
        seen = {"ticks": ticks, "values": tariff.at(ticks), "forecast": tariff.at(ticks - DAY_S)}
        partitions.append(dict(partition) | {"tariff": {"unit": partition.tariff.unit, **seen}})
    jobs = [dict(job) | {"requested": request} for job, request in zip(instance.jobs, requests, strict=True)]
    told = instance.replace(partitions=partitions, jobs=jobs)
    schedule = simulate(told, "green", None, "best").schedule()
    # Both are costed until the last job ends, so that none saves by leaving the period.
    whole = told.replace(horizon=int(schedule.end.max(initial=told.horizon)))
    waits = (schedule.start - recorded.start)[~_failures(told)]
    return _cost(whole, recorded) - _cost(whole, schedule), float(waits.sum()) / max(len(waits), 1)


def _failures(instance: batch.Instance) -> Flags:
    return np.array([job.id.startswith(_FAILURE) for job in instance.jobs], bool)


def _cost(instance: batch.Instance, schedule: batch.Schedule) -> float:
    """With perfect switching. Unlike the job that stands for it, a failure draws nothing, and needs no boot.

    Failures take the nodes that have idled longest or those that fell idle last, whichever is cheaper.
    """
    modes = every_mode(instance)
    is_failure = _failures(instance)
    extra_watts = modes.extra_watts[find_modes(modes, schedule.partition, schedule.level)]
    total = 0.0
    for index, (node, tariff) in enumerate(
        zip(instance.partitions, batch.resource_table(instance).tariffs, strict=True)
    ):
        here = schedule.partition == index
        watts = np.where(is_failure, -node.idle_watts, extra_watts)[here]
        total += float(watts @ tariff.over(schedule.begin[here], schedule.end[here]))
        total += node.nodes * node.idle_watts * float(tariff.over(np.array([0]), np.array([instance.horizon]))[0])
        holds = held_nodes(instance, schedule, index)
        of_whole_nodes = is_failure[here & ~batch.job_table(instance).shares]
        fails = np.append(of_whole_nodes, np.zeros(len(holds.begin) - len(of_whole_nodes), bool))
        longest_idle, _ = pooled_gaps(holds, fails, node.nodes, node.nodes, instance.horizon)
        last_idle, _ = pooled_gaps(holds, np.zeros_like(fails), node.nodes, node.nodes, instance.horizon)
        ended_by = np.where(np.append(fails, True)[last_idle.ended_by], NOBODY, last_idle.ended_by)
        total += min(_switching(node, tariff, gaps) for gaps in (longest_idle, last_idle._replace(ended_by=ended_by)))
    return total * instance.scale


def _switching(node: batch.Partition, tariff: Steps, gaps: Gaps) -> float:
    gaps = gaps.only(worth_switching(node, tariff, gaps))
    return float(cost_of_switching(node, tariff, gaps, gaps.begin, just_in_time(node, gaps)).sum())


def _intervals(
    instances: list[batch.Instance], recorded: batch.Schedule, settings: Settings
) -> list[tuple[float, float]]:
    """For each instance, the `_cost` of the best schedule found, and a bound on that of any."""
    first = instances[0]
    best = _cost(first, recorded)
    excess = _excess_of_failures(first, recorded)
    needs_second = excess.of_booting > _TELLING_SHARE * best
    settings = replace(settings, seconds=settings.seconds / (2 if needs_second else 1))
    found = savings(PROBLEM, instances, with_ideal_switching(first, recorded), settings, _starts(instances))
    bounds = np.array([saving.lower_bound for saving in found]) - excess.of_idling - excess.of_booting
    if needs_second:
        count = int((~_failures(first)).sum())
        sound = [instance.replace(jobs=instance.jobs[:count]) for instance in instances]
        without = recorded._replace(**{name: getattr(recorded, name)[:count] for name in _BY_JOB})
        relaxed = savings(PROBLEM, sound, with_ideal_switching(sound[0], without), settings)
        bounds = np.maximum(bounds, np.array([saving.lower_bound for saving in relaxed]) - excess.of_resting)
    intervals = []
    for saving, bound in zip(found, bounds.tolist(), strict=True):
        best = min(best, _cost(first, batch.schedule_of(first, saving.solution)))
        intervals.append((best, min(max(bound, 0), best)))
    return intervals


def _starts(instances: list[batch.Instance]) -> list[batch.Solution]:
    """Where nodes are shared, the search gains from schedules that are packed anew, if no job is late in them."""
    if not batch.job_table(instances[0]).shares.any():
        return []
    longest = instances[-1]
    cautious = longest.replace(jobs=[dict(job) | {"slack": job.slack // 2} for job in longest.jobs])
    schedules = simulate(longest, "easy", None).schedule(), simulate(cautious, "green", None).schedule()
    return [with_ideal_switching(longest, schedule) for schedule in schedules]


class _Excess(NamedTuple):
    """The most by which an instance of `batch` overstates a schedule's cost, as its nodes cannot fail.

    If jobs stand for the failures, they draw idle watts, and a node must be on for each: it boots, or it stays on if it
    would have shut down just before. If the failures are left out, the node rests in their place: it shuts down, is
    off, and is on again at the end, unless that ends the period.
    """

    of_idling: float
    of_booting: float
    of_resting: float


def _excess_of_failures(instance: batch.Instance, schedule: batch.Schedule) -> _Excess:
    totals = np.zeros(3)
    for index, (node, tariff) in enumerate(
        zip(instance.partitions, batch.resource_table(instance).tariffs, strict=True)
    ):
        here = _failures(instance) & (schedule.partition == index)
        begin, end = schedule.begin[here], schedule.end[here]
        cycle = node.shutdown.ticks + node.boot.ticks
        booting = (node.boot.watts - node.off_watts) * tariff.over((begin - node.boot.ticks).clip(0), begin)
        staying_on = (node.idle_watts - node.off_watts) * tariff.over((begin - cycle).clip(0), begin)
        most_watts = max(node.boot.watts, node.shutdown.watts, node.idle_watts) - node.off_watts
        stop = np.minimum(begin, end - cycle).clip(0)
        returning = most_watts * (
            tariff.over(stop, stop + node.shutdown.ticks) + tariff.over(end - node.boot.ticks, end)
        )
        for_good = (node.shutdown.watts - node.off_watts) * tariff.over(begin, begin + node.shutdown.ticks)
        down = tariff.over(begin, end)
        resting = node.off_watts * down + np.where(end < instance.horizon, returning, for_good)
        totals += [node.idle_watts * down.sum(), np.maximum(booting, staying_on).sum(), resting.sum()]
    return _Excess(*(totals * instance.scale).tolist())


def _state_the_model(timeline: Timeline, replay: Replay, has_online: bool, notes: Notes) -> None:
    text = (
        "Moving jobs assumes perfect foresight: of every job, its run time and the tariff. A job may only be put off, "
        "takes any nodes of its partition, ends within the period, and waits for no other. Those that began before the "
        "period stay."
    )
    if timeline.shares_nodes:
        text += " Jobs that share nodes may be packed anew, so the saving includes that of packing."
    if timeline.has_levels:
        text += " A job may run at a lower level, and its run time then grows as the speed falls."
    notes.assumptions.append(text)
    if has_online:
        notes.assumptions.append(
            "With no foresight, the method green puts each job off to its cheapest start. It takes the tariff of a day "
            "earlier as its forecast, knows only the jobs' time limits, which are drawn where the log has none, and "
            "takes the fullest nodes. Its nodes switch perfectly, as the baseline's do, and a job may end late."
        )
    jobs = replay.jobs
    node_seconds = jobs.nodes * jobs.run_time
    if tied := node_seconds[~jobs.can_move & ~jobs.running].sum() / max(node_seconds.sum(), 1):
        (notes.warnings if tied > 0.01 else notes.assumptions).append(
            f"Jobs with {tied:.1%} of the node-time are not moved, so moving jobs could save more than is shown. They "
            "spanned partitions, or shared some of their nodes in parts that the log does not give."
        )
