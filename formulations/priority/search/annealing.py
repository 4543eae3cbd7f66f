"""Offline schedules, by annealing each core's sequence of tasks. A task always starts as early as its core allows."""

from typing import NamedTuple

import numpy as np

from wattbound.core.kernel import Rows, fields, inner, leaf
from wattbound.core.schema import Ints, column, in_order
from wattbound.core.timing import Clock, spend
from wattbound.formulations.annealing import Cooling, Penalty, rounds
from wattbound.formulations.priority.parameters import DEFAULTS
from wattbound.problems import priority

# A state has an entry for each task, and then a head for each core. A core's list is a ring through its head.
_ENTRY = fields("core", "end", "previous", "next")
_SWEEPS_PER_ROUND = 20
_FEWEST_ROUNDS, _FEWEST_MOVES = 300, 20
# Seconds of work for a round; and for a move, in any case and times the root of the tasks, of which it shifts some.
_ROUND_S = 2e-5
_MOVE_S, _SHIFT_S = 1e-7, 2.5e-8
# The price of service moves by this share a round, and by up to the second share more while the run is young.
_PENALTY_STEP, _EARLY_PENALTY_STEP = 0.02, 0.2
# How far back in the order of arrival to look for a task of a given core.
_NEIGHBOUR_PLACES = 200
# Copying the best schedule takes a step for each task. With many tasks, only a round's last moves are worth that.
_FEW_TASKS, _LAST_MOVES = 2000, 9


class _Setting(NamedTuple):
    """`processor` is by core, and `by_arrival` lists the tasks. `limit` is that on service, in weighted ticks."""

    tasks: priority.Tasks
    processor: Ints
    by_arrival: Ints
    limit: float


def anneal(
    instance: priority.Instance,
    solution: priority.Solution,
    limit: float,
    moves: int,
    rng: np.random.Generator,
    clock: Clock,
    cooling: Cooling = DEFAULTS.cooling,
) -> priority.Solution:
    """The best schedule met within the limit or, if there was none, the last."""
    tasks = priority.task_arrays(instance)
    count = len(instance.tasks)
    setting = _Setting(tasks, priority.cores(instance)[0], np.argsort(tasks.arrival, kind="stable"), float(limit))
    state = _state(instance, solution)
    best = state.copy()
    least = np.inf
    quickest = tasks.ticks.min(axis=1)
    scale = float(np.median(np.ptp(tasks.cost, axis=1) + tasks.waiting * quickest / count)) or 1.0
    even = scale / float(np.median(quickest * tasks.weight))
    penalty = Penalty(even, lowest=1e-4 * even, highest=1e6 * even)
    per_round = max(min(moves // _FEWEST_ROUNDS, _SWEEPS_PER_ROUND * count), _FEWEST_MOVES)
    for now in rounds(cooling.scaled(scale), moves, per_round, rng, clock):
        least, service = _moves(setting, state, best, least, now.temperature, penalty.price, now.steps, now.seed)
        spend(_ROUND_S + (_MOVE_S + _SHIFT_S * count**0.5) * now.steps)
        factor = 1 + _PENALTY_STEP + _EARLY_PENALTY_STEP * (1 - now.done) ** 3
        penalty.adjust(broken=service > limit, rise=factor, fall=factor)
    found = (best if least < np.inf else state)[:count]
    return priority.packed(instance, found["core"], np.argsort(found["end"]))


def _state(instance: priority.Instance, solution: priority.Solution) -> Rows:
    processor = priority.cores(instance)[0]
    runs = in_order(instance.tasks, solution.tasks)
    # A solution from elsewhere may use any of a processor's cores, so number those in use from 0.
    used, core = np.unique(column(runs, "processor") * 10**6 + column(runs, "core"), return_inverse=True)
    owner = used // 10**6
    core = (np.searchsorted(processor, owner) + np.arange(len(used)) - np.searchsorted(owner, owner))[core]
    state = np.zeros(len(runs) + len(processor), _ENTRY)
    state["core"] = np.append(core, np.arange(len(processor)))
    order = np.lexsort((np.append(column(runs, "start"), np.full(len(processor), -1)), state["core"]))
    following = np.roll(order, -1)
    state["next"][order] = np.where(following >= len(runs), len(runs) + state["core"][order], following)
    state["previous"][state["next"]] = np.arange(len(state))
    return state


@inner
def _retime(setting: _Setting, state: Rows, task: int) -> int:
    """Update ends from this task on, until one is unchanged. Returns the change in service."""
    tasks = setting.tasks
    change = 0
    while task < len(tasks.arrival):
        entry = state[task]
        end = max(state[entry.previous].end, tasks.arrival[task]) + tasks.ticks[task, setting.processor[entry.core]]
        if end == entry.end:
            break
        change += tasks.weight[task] * (end - entry.end)
        entry.end = end
        task = entry.next
    return change


@inner
def _link(state: Rows, first: int, second: int) -> None:
    state[first].next = second
    state[second].previous = first


@inner
def _move(setting: _Setting, state: Rows, task: int, after: int) -> int:
    """Put the task after another entry. Returns the change in service."""
    following = state[task].next
    _link(state, state[task].previous, following)
    change = _retime(setting, state, following)
    pushed = state[after].next
    _link(state, after, task)
    _link(state, task, pushed)
    state[task].core = state[after].core
    return change + _retime(setting, state, task) + _retime(setting, state, pushed)


@inner
def _last_end(state: Rows, count: int) -> int:
    last = 0
    for head in range(count, len(state)):
        last = max(last, state[state[head].previous].end)
    return last


@inner
def _cost(setting: _Setting, state: Rows, task: int) -> float:
    return setting.tasks.cost[task, setting.processor[state[task].core]]


@inner
def _neighbour(setting: _Setting, state: Rows, place: int) -> int:
    """An entry of a random core, near in time to the task at this place in the order of arrival."""
    count = len(setting.by_arrival)
    core = np.random.randint(0, len(setting.processor))
    task = setting.by_arrival[place]
    entry = count + core
    for earlier in range(place, max(place - _NEIGHBOUR_PLACES, -1), -1):
        if state[setting.by_arrival[earlier]].core == core:
            entry = setting.by_arrival[earlier]
            break
    moment = np.random.randint(setting.tasks.arrival[task], state[task].end + 1)
    while state[entry].next < count and state[state[entry].next].end <= moment:
        entry = state[entry].next
    steps = np.random.randint(-2, 3)
    for _ in range(abs(steps)):
        entry = state[entry].next if steps > 0 else state[entry].previous
    return entry


@leaf
def _moves(
    setting: _Setting, state: Rows, best: Rows, least: float, temperature: float, penalty: float, moves: int, seed: int
) -> tuple[float, int]:
    """Returns the least objective within the limit, whose state is in `best`, and the present service.

    The temperature is in the objective's unit, and so is the `penalty` for each weighted tick of service.
    """
    np.random.seed(seed)
    tasks = setting.tasks
    count = len(setting.by_arrival)
    for head in range(count, len(state)):
        _retime(setting, state, state[head].next)
    work = 0.0
    service = 0
    for task in range(count):
        work += _cost(setting, state, task)
        service += tasks.weight[task] * (state[task].end - tasks.arrival[task])
    value = work + tasks.waiting * _last_end(state, count)
    for move in range(moves):
        place = np.random.randint(0, count)
        a = setting.by_arrival[place]
        b = _neighbour(setting, state, place)
        home = state[a].previous
        if b in (a, home):
            continue
        swap = move % 2 == 1 and b < count and state[b].previous != a
        new_work = work - _cost(setting, state, a) - (_cost(setting, state, b) if swap else 0)
        change = _move(setting, state, a, b) + (_move(setting, state, b, home) if swap else 0)
        new_work += _cost(setting, state, a) + (_cost(setting, state, b) if swap else 0)
        new_value = new_work + tasks.waiting * _last_end(state, count)
        if new_value - value + penalty * change > -temperature * np.log(np.random.random()):
            if swap:
                _move(setting, state, b, state[a].previous)
            _move(setting, state, a, home)
        else:
            work = new_work
            value = new_value
            service += change
        is_worth_a_copy = count < _FEW_TASKS or move >= moves - _LAST_MOVES
        if service <= setting.limit and value < least - 1e-9 * abs(value) and is_worth_a_copy:
            least = value
            for task in range(count):
                best[task] = state[task]
    return least, service
