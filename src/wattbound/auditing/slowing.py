"""What running every job at a lower power limit or frequency would have saved, and what it costs in time."""

from typing import NamedTuple

import numpy as np

from wattbound.auditing.findings import Findings, Ledger, Pricing
from wattbound.auditing.lever_rows import LevelRow
from wattbound.auditing.policies import ALWAYS_ON, KWH
from wattbound.auditing.replay import Replay
from wattbound.auditing.timeline import Timeline
from wattbound.core.schema import Ints
from wattbound.instances.cluster.notes import Notes
from wattbound.instances.cluster.pools import ALL
from wattbound.problems.batch.hardware import Level
from wattbound.problems.batch.modes import every_mode, find_modes
from wattbound.problems.batch.schedules import held_nodes
from wattbound.problems.hardware import JOULES_PER_KWH


class _Outcome(NamedTuple):
    """`totals` has the kWh, by each weight, that depend on the level."""

    totals: dict[str, float]
    run_times: Ints
    waits: Ints


def name_of(level: Level) -> str:
    return level.name or (f"{level.mhz} MHz" if level.mhz else f"speed {level.speed}")


def find_levels(timeline: Timeline, replay: Replay, found: Findings, pricing: Pricing, notes: Notes) -> list[LevelRow]:
    """A row for each name of a lower level. Pools that have no level of that name stay at their top one."""
    nodes = [pool.node for pool in timeline.pools if pool.node]
    top = np.array([node.top_level for node in nodes])
    choices: dict[str, Ints] = {}
    for pool, node in enumerate(nodes):
        for index, level in sorted(enumerate(node.levels), key=lambda pair: -pair[1].pace):
            if index != node.top_level:
                choices.setdefault(name_of(level), top.copy())[pool] = index
    before = _outcome(timeline, replay, found, top)
    advised_kwh = found.advised()[0]["kwh"] or 0
    always_on_kwh = found.whole(ALWAYS_ON)[0]["kwh"] or 1
    rows: list[LevelRow] = []
    for name, levels in choices.items():
        after = _outcome(timeline, replay, found, levels)
        saved = {weight: pricing.pue * (total - after.totals[weight]) for weight, total in before.totals.items()}
        is_slowed = after.run_times > before.run_times
        rows.append(
            {
                "partition": ALL,
                "placement": "pooled",
                "policy": "level",
                "timeout_minutes": None,
                "level": name,
                "kwh": advised_kwh - saved[KWH],
                "saving": saved[KWH] / always_on_kwh,
                "kwh_saved": saved[KWH],
                "money_saved": saved.get("price"),
                "kg_co2_saved": saved["carbon"] / 1000 if "carbon" in saved else None,
                "run_time_added": float((after.run_times - before.run_times).sum())
                / max(int(before.run_times[is_slowed].sum()), 1),
                "mean_wait_added_s": float((after.waits - before.waits).sum()) / max(len(before.waits), 1),
            }
        )
    notes.assumptions.append(
        "At a lower level, jobs start at their recorded times or as soon after as a node has room, and take longer as "
        "the speed falls. A limit on the GPUs slows only jobs that have one. The saving is over the same rule at the "
        "top level, with the recommended time-outs, and it counts the work that runs past the period."
    )
    return rows


def _outcome(timeline: Timeline, replay: Replay, found: Findings, levels: Ints) -> _Outcome:
    schedule = replay.placed("first", levels)
    modes = every_mode(replay.instance)
    extra_watts = modes.extra_watts[find_modes(modes, schedule.partition, schedule.level)]
    ledger = Ledger(found.accounts, replay.idle(schedule, timeline.activities))
    pools = range(len(timeline.pools))
    totals = dict(ledger.total(pools, found.chosen).totals)
    for pool, account in enumerate(found.accounts):
        here = schedule.partition == pool
        holds = held_nodes(replay.instance, schedule, pool)
        past = holds.begin.clip(replay.seconds), holds.end.clip(replay.seconds)
        for name, weight in account.weights.items():
            joules = extra_watts[here] @ weight.over(schedule.begin[here], schedule.end[here])
            joules += replay.instance.partitions[pool].idle_watts * (holds.nodes @ weight.over(*past))
            totals[name] += float(joules) / JOULES_PER_KWH
    return _Outcome(totals, schedule.end - schedule.begin, replay.waits(schedule))
