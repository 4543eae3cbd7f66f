"""Offline schedules by simulated annealing, in rounds that each rebuild the spells from the start times."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from wattbound.core.kernel import Rows
from wattbound.core.schema import Ints
from wattbound.core.steps import peak_overlap
from wattbound.core.timing import Clock, spend
from wattbound.formulations.annealing import Cooling, Penalty, rounds
from wattbound.formulations.dvfs.search import moves
from wattbound.formulations.dvfs.search.moves import FAR
from wattbound.problems import dvfs
from wattbound.problems.dvfs import power
from wattbound.problems.dvfs.costs import costs

# Rebuilding the spells costs about as much as 40 moves for each task, so a round has at least that many.
_MOVES_PER_ROUND = 20_000
_FEWEST_SWEEPS = 40
_FEWEST_ROUNDS = 100
# Temperatures, as shares of the cost of switching. A large plan cannot be melted and cooled again in time, and would
# only lose what the potential put into it, so the first temperature falls with the tasks beyond the first 1,000.
_HOTTEST = 0.15
_MILDEST = 0.01
_COLDEST = 0.004
_FULLY_MELTED_TASKS = 1000
# A run of at least so many sweeps has the time to start so many times hotter, and it ends so many times warmer.
_LONG_RUN = 5000
_HOTTER = 2.5
_WARMER = 2.5
# Where servers run out, long tasks must change places and levels. That takes this share of the largest task's energy.
_CROWDED_HEAT = 0.1
# The price of a late task moves by this factor a round. In the last share of a run it fades, to use up the limit.
_PENALTY_STEP, _PENALTY_FADE = 1.15, 0.05
# Seconds of work for a round: in any case, for each task, and for each move.
_ROUND_S = 7e-4
_REBUILDING_S = 1.2e-6
_MOVE_S = 7e-8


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
    tasks = dvfs.task_arrays(instance)
    rows = np.arange(len(start))
    end = start + tasks.ticks[rows, level]
    server = power.stack_servers(start, end, np.argsort(start), np.argsort(end), instance.servers)
    order, _, ends, begins = power.breaks(instance, server, start, end)
    spell_start = np.append(start, np.zeros(instance.initially_on, np.int64))[order[begins == 1]]
    spell_end = ends[np.roll(begins, -1) == 1]
    idle_ticks = np.sum(spell_end - spell_start) - np.sum(end - start)
    cost = tasks.watt_ticks[rows, level].sum() + instance.idle_watts * idle_ticks
    cost += costs(instance).switch * len(spell_end) - instance.initially_on * instance.boot.watt_ticks
    cost -= costs(instance).off_watts * np.sum(spell_end - spell_start)
    return Plan(start, level, end, order, begins, spell_start, spell_end, int(np.sum(end > tasks.deadline)), cost)


def improve(
    instance: dvfs.Instance,
    current: Plan,
    late_limit: int,
    rng: np.random.Generator,
    *,
    sweeps: int,
    clock: Clock,
) -> Iterator[Plan]:
    """The plan after each round, while the temperature falls."""
    tasks = dvfs.task_arrays(instance)
    net = costs(instance)
    extra = tasks.watt_ticks - instance.idle_watts * tasks.ticks
    cheapest = tasks.watt_ticks.min(axis=1)
    scale = net.switch or float(cheapest.mean()) / 10 or 1.0
    penalty = Penalty(scale / 2, lowest=scale / 1000, highest=100 * scale + float(np.ptp(extra, axis=1).max()))
    hot = scale * min(max(_HOTTEST * _FULLY_MELTED_TASKS / len(extra), _MILDEST), _HOTTEST)
    cold = _COLDEST * scale
    if sweeps >= _LONG_RUN:
        hot *= _HOTTER
        cold = _WARMER * _COLDEST * scale
    if peak_overlap(current.start, current.end) >= instance.servers:
        hot = max(hot, _CROWDED_HEAT * float(cheapest.max()))
    per_round = max(min(_MOVES_PER_ROUND // len(extra), sweeps // _FEWEST_ROUNDS), _FEWEST_SWEEPS)
    for now in rounds(Cooling(hot, cold), sweeps, per_round, rng, clock):
        penalty.adjust(broken=current.late >= late_limit, rise=_PENALTY_STEP, fall=_PENALTY_STEP)
        fading = penalty.price * min(1, (1 - now.done) / _PENALTY_FADE)
        prices = moves.Prices(net.idle_watts, net.switch, penalty.highest if current.late > late_limit else fading)
        nodes, hosts, near = _routes(instance, current, rng)
        routes = moves.Routes(nodes, tasks.ticks, extra, prices)
        moves.anneal(routes, now.temperature, hosts, near, late_limit, now.steps, now.seed)
        start = np.empty_like(current.start)
        moves.read_starts(nodes, rng.random((len(nodes) - len(start)) // 2), start)
        current = plan(instance, start, nodes["level"][: len(start)].copy())
        spend(_ROUND_S + len(extra) * (_REBUILDING_S + _MOVE_S * now.steps))
        yield current


def _routes(instance: dvfs.Instance, current: Plan, rng: np.random.Generator) -> tuple[Rows, Ints, Rows]:
    """The plan's spells, and some empty ones to open, as linked lists; and each task's neighbours in time."""
    tasks = dvfs.task_arrays(instance)
    count = len(current.start)
    first = current.order[current.begins == 1]
    opens = np.where(first >= count, -1, current.spell_start - instance.boot.ticks)
    closes = current.spell_end + instance.shutdown.ticks
    spare = _spare_moments(instance, current, opens, closes, rng)
    not_before, not_after = _walls(np.append(opens, spare), np.append(closes, spare), instance.servers, rng)

    heads = count + 2 * np.arange(len(not_before))
    tails = heads + 1
    nodes = np.zeros(count + 2 * len(heads), moves.NODE)
    nodes["level"][:count] = current.level
    nodes["late"][:count] = current.end > tasks.deadline
    nodes["arrival"][:count] = tasks.arrival
    nodes["deadline"][:count] = tasks.deadline
    nodes["head"][heads] = heads
    alone = nodes["alone"]
    alone["earliest"][heads] = not_before + instance.boot.ticks
    alone["latest"][heads] = FAR
    warm_heads = heads[: len(first)][first >= count]
    alone["earliest"][warm_heads] = alone["latest"][warm_heads] = 0
    alone["latest"][tails] = not_after - instance.shutdown.ticks
    nodes["before"][count:] = nodes["after"][count:] = alone[count:]

    real = current.order < count
    route = np.concatenate([np.arange(len(heads)), (np.cumsum(current.begins) - 1)[real], np.arange(len(heads))])
    chain = np.concatenate([heads, current.order[real], tails])[np.argsort(route, kind="stable")]
    nodes["next"][chain[:-1]] = chain[1:]
    nodes["previous"][chain[1:]] = chain[:-1]
    nodes["previous"][heads] = nodes["next"][tails] = -1

    moment = np.concatenate([current.end, current.spell_start, spare])
    by_time = np.argsort(moment)
    near = np.searchsorted(moment[by_time], np.column_stack([tasks.arrival, current.start, tasks.deadline]))
    return nodes, np.append(np.arange(count), heads)[by_time], near.view(moves.NEAR).ravel()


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
    by_open = np.argsort(opens)[servers:]
    by_close = np.argsort(closes)[: max(len(closes) - servers, 0)]
    wall = closes[by_close] + (rng.beta(2, 2, len(by_open)) * (opens[by_open] - closes[by_close] + 1)).astype(np.int64)
    not_before = np.zeros(len(opens), np.int64)
    not_after = np.full(len(opens), FAR)
    not_before[by_open] = not_after[by_close] = wall
    return not_before, not_after
