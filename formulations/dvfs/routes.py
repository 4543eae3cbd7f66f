"""Offline schedules by simulated annealing, in rounds that each rebuild the spells from the start times."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from wattbound.core.schema import Ints
from wattbound.formulations.dvfs import moves
from wattbound.formulations.dvfs.moves import FAR
from wattbound.formulations.pacing import paced
from wattbound.heuristics.dvfs import power
from wattbound.heuristics.dvfs.demand import peak_overlap
from wattbound.problems import dvfs

_MOVES_PER_ROUND = 20_000


@dataclass(frozen=True)
class Plan:
    """Starts and levels, cut into spells. `order` lists tasks spell by spell; larger entries are servers on at 0."""

    start: Ints
    level: Ints
    end: Ints
    order: Ints
    begins: Ints
    spell_start: Ints
    spell_end: Ints
    late: int
    cost: float


def plan(instance: dvfs.Instance, start: Ints, level: Ints) -> Plan:
    tasks, rows = dvfs.task_arrays(instance), np.arange(len(start))
    end = start + tasks.ticks[rows, level]
    server = power.stack_servers(start, end, np.argsort(start), np.argsort(end), instance.servers)
    order, _, ends, begins = power.breaks(instance, server, start, end)
    spell_start = np.append(start, np.zeros(instance.initially_on, np.int64))[order[begins == 1]]
    spell_end = ends[np.roll(begins, -1) == 1]
    idle_ticks = np.sum(spell_end - spell_start) - np.sum(end - start)
    cost = tasks.watt_ticks[rows, level].sum() + instance.idle_watts * idle_ticks
    cost += power.switch_cost(instance) * len(spell_end) - instance.initially_on * instance.boot.watt_ticks
    cost -= power.counted_off_watts(instance) * np.sum(spell_end - spell_start)
    return Plan(start, level, end, order, begins, spell_start, spell_end, int(np.sum(end > tasks.deadline)), cost)


def improve(
    instance: dvfs.Instance,
    current: Plan,
    late_limit: int,
    rng: np.random.Generator,
    *,
    sweeps: int,
    clock: Callable[[], float],
) -> Iterator[Plan]:
    """The plan after each round, while the temperature falls."""
    tasks = dvfs.task_arrays(instance)
    extra = tasks.watt_ticks - instance.idle_watts * tasks.ticks
    switch = power.switch_cost(instance)
    scale = switch or float(tasks.watt_ticks.min(axis=1).mean()) / 10 or 1.0
    prices = np.array([instance.idle_watts - power.counted_off_watts(instance), switch, scale / 2, 0.0])
    lateness, dearest = scale / 2, 100 * scale + float(np.ptp(extra, axis=1).max())
    # Where servers run out, long tasks must change places and levels, and that takes far more heat than a switch.
    crowded = peak_overlap(current.start, current.end) >= instance.servers
    # A large plan cannot be melted and cooled again in time, and would only lose what the potential put into it.
    gentle = scale * np.clip(150 / len(extra), 0.01, 0.15)
    hot = max(gentle, 0.1 * crowded * float(tasks.watt_ticks.min(axis=1).max()))
    per_round = max(min(_MOVES_PER_ROUND // len(extra), sweeps // 100), 40)
    for done in paced(sweeps, per_round, clock):
        prices[moves.TEMPERATURE] = hot * (0.004 * scale / hot) ** done
        # The price of lateness settles where the permitted late tasks are just used up, so that they keep changing.
        lateness = min(lateness * 1.15, dearest) if current.late >= late_limit else max(lateness / 1.15, 1e-3 * scale)
        prices[moves.LATENESS] = dearest if current.late > late_limit else lateness * min(1, 20 * (1 - done))
        nodes, hosts, near = _routes(instance, current, rng)
        moves.anneal(nodes, tasks.ticks, extra, prices, hosts, near, late_limit, per_round, int(rng.integers(1, 2**62)))
        start = np.empty_like(current.start)
        moves.read_starts(nodes, rng.random((len(nodes) - len(start)) // 2), start)
        current = plan(instance, start, nodes[: len(start), moves.LEVEL].copy())
        yield current


def _routes(instance: dvfs.Instance, current: Plan, rng: np.random.Generator) -> tuple[Ints, Ints, Ints]:
    """The plan's spells, and some empty ones to open, as linked lists; and each task's neighbours in time."""
    tasks, count = dvfs.task_arrays(instance), len(current.start)
    first = current.order[current.begins == 1]
    opens = np.where(first >= count, -1, current.spell_start - instance.boot.ticks)
    closes = current.spell_end + instance.shutdown.ticks
    spare = _spare_moments(instance, current, opens, closes, rng)
    not_before, not_after = _walls(np.append(opens, spare), np.append(closes, spare), instance.servers, rng)

    heads = count + 2 * np.arange(len(not_before))
    nodes = np.zeros((count + 2 * len(heads), 16), np.int64)
    nodes[:count, moves.LEVEL], nodes[:count, moves.LATE] = current.level, current.end > tasks.deadline
    nodes[:count, moves.ARRIVAL], nodes[:count, moves.DEADLINE] = tasks.arrival, tasks.deadline
    nodes[heads, 1], nodes[heads, 2] = not_before + instance.boot.ticks, FAR
    nodes[heads[: len(first)][first >= count], 1:3] = 0
    nodes[heads + 1, 2] = not_after - instance.shutdown.ticks
    nodes[count:, moves.BEFORE : moves.AFTER + 3] = np.tile(nodes[count:, :3], 2)
    nodes[heads, moves.HEAD] = heads

    real = current.order < count
    route = np.concatenate([np.arange(len(heads)), (np.cumsum(current.begins) - 1)[real], np.arange(len(heads))])
    chain = np.concatenate([heads, current.order[real], heads + 1])[np.argsort(route, kind="stable")]
    nodes[chain[:-1], moves.NEXT], nodes[chain[1:], moves.PREVIOUS] = chain[1:], chain[:-1]
    nodes[heads, moves.PREVIOUS] = nodes[heads + 1, moves.NEXT] = -1

    moment = np.concatenate([current.end, current.spell_start, spare])
    by_time = np.argsort(moment)
    near = np.searchsorted(moment[by_time], np.column_stack([tasks.arrival, current.start, tasks.deadline]))
    return nodes, np.append(np.arange(count), heads)[by_time], near


def _spare_moments(instance: dvfs.Instance, current: Plan, opens: Ints, closes: Ints, rng: np.random.Generator) -> Ints:
    """Moments near the tasks at which a server is off."""
    count = rng.integers(1, 2 + len(opens) // 2 + len(current.start) // 20)
    reach = 2 * (instance.boot.ticks + instance.shutdown.ticks) + 1
    moments = np.maximum(rng.choice(current.end, count) + rng.integers(-reach, reach + 1, count), 0)
    powered = np.searchsorted(np.sort(opens), moments) - np.searchsorted(np.sort(closes), moments, side="right")
    return moments[powered < instance.servers]


def _walls(opens: Ints, closes: Ints, servers: int, rng: np.random.Generator) -> tuple[Ints, Ints]:
    """Limits on the routes within which there are always servers enough.

    The k-th route to close hands its server to the (k + servers)-th to open, at a random tick between the two.
    """
    by_open, by_close = np.argsort(opens)[servers:], np.argsort(closes)[: max(len(closes) - servers, 0)]
    wall = closes[by_close] + (rng.beta(2, 2, len(by_open)) * (opens[by_open] - closes[by_close] + 1)).astype(np.int64)
    not_before, not_after = np.zeros(len(opens), np.int64), np.full(len(opens), FAR)
    not_before[by_open] = not_after[by_close] = wall
    return not_before, not_after
