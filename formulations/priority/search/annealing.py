"""Offline schedules, by annealing each core's sequence of tasks. A task always starts as early as its core allows."""

from typing import NamedTuple

import numpy as np

from wattbound.core.kernel import leaf
from wattbound.core.schema import Ints, column, in_order
from wattbound.core.timing import Clock, spend
from wattbound.formulations.annealing import Cooling, Penalty, rounds
from wattbound.formulations.priority.parameters import DEFAULTS
from wattbound.problems import priority

# Rows of a state. Columns are the tasks, and then one head for each core; a core's list is a ring through its head.
CORE, END, PREVIOUS, NEXT = range(4)
_SWEEPS_PER_ROUND, _FEWEST_ROUNDS, _FEWEST_MOVES = 20, 300, 20
# Seconds of work for a round; and for a move, in any case and times the root of the tasks, of which it shifts some.
_ROUND_S, _MOVE_S, _SHIFT_S = 2e-5, 1e-7, 2.5e-8
# The price of service moves by this share a round, and by up to the second share more while the run is young.
_PENALTY_STEP, _EARLY_PENALTY_STEP = 0.02, 0.2
# How far back in the order of arrival to look for a task of a given core.
_NEIGHBOUR_PLACES = 200
# Copying the best schedule takes a step for each task. With many tasks, only a round's last moves are worth that.
_FEW_TASKS, _LAST_MOVES = 2000, 9


class _Setting(NamedTuple):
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
    tasks, processor = priority.task_arrays(instance), priority.cores(instance)[0]
    setting = _Setting(tasks, processor, np.argsort(tasks.arrival, kind="stable"), float(limit))
    state, count = _state(instance, solution), len(instance.tasks)
    best, least = state.copy(), np.inf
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
    found = best if least < np.inf else state
    return priority.packed(instance, found[CORE, :count], np.argsort(found[END, :count]))


def _state(instance: priority.Instance, solution: priority.Solution) -> Ints:
    processor, runs = priority.cores(instance)[0], in_order(instance.tasks, solution.tasks)
    # A solution from elsewhere may use any of a processor's cores, so number those in use from 0.
    used, core = np.unique(column(runs, "processor") * 10**6 + column(runs, "core"), return_inverse=True)
    owner = used // 10**6
    core = (np.searchsorted(processor, owner) + np.arange(len(used)) - np.searchsorted(owner, owner))[core]
    state = np.zeros((4, len(runs) + len(processor)), np.int64)
    state[CORE] = np.append(core, np.arange(len(processor)))
    order = np.lexsort((np.append(column(runs, "start"), np.full(len(processor), -1)), state[CORE]))
    following = np.roll(order, -1)
    state[NEXT, order] = np.where(following >= len(runs), len(runs) + state[CORE, order], following)
    state[PREVIOUS, state[NEXT]] = np.arange(state.shape[1])
    return state


@leaf
def _retime(setting: _Setting, state: Ints, task: int) -> int:
    """Update ends from this task on, until one is unchanged. Returns the change in service."""
    tasks, change = setting.tasks, 0
    while task < len(tasks.arrival):
        end = (
            max(state[END, state[PREVIOUS, task]], tasks.arrival[task])
            + tasks.ticks[task, setting.processor[state[CORE, task]]]
        )
        if end == state[END, task]:
            break
        change += tasks.weight[task] * (end - state[END, task])
        state[END, task], task = end, state[NEXT, task]
    return change


@leaf
def _move(setting: _Setting, state: Ints, task: int, after: int) -> int:
    """Put the task after another entry. Returns the change in service."""
    before, following = state[PREVIOUS, task], state[NEXT, task]
    state[NEXT, before], state[PREVIOUS, following] = following, before
    change, pushed = _retime(setting, state, following), state[NEXT, after]
    state[NEXT, after] = state[PREVIOUS, pushed] = task
    state[PREVIOUS, task], state[NEXT, task], state[CORE, task] = after, pushed, state[CORE, after]
    return change + _retime(setting, state, task) + _retime(setting, state, pushed)


@leaf
def _last_end(state: Ints, count: int) -> int:
    last = 0
    for head in range(count, state.shape[1]):
        last = max(last, state[END, state[PREVIOUS, head]])
    return last


@leaf
def _cost(setting: _Setting, state: Ints, task: int) -> float:
    return setting.tasks.cost[task, setting.processor[state[CORE, task]]]


@leaf
def _neighbour(setting: _Setting, state: Ints, place: int) -> int:
    """An entry of a random core, near in time to the task at this place in the order of arrival."""
    count, core = len(setting.by_arrival), np.random.randint(len(setting.processor))
    task, entry = setting.by_arrival[place], count + core
    for earlier in range(place, max(place - _NEIGHBOUR_PLACES, -1), -1):
        if state[CORE, setting.by_arrival[earlier]] == core:
            entry = setting.by_arrival[earlier]
            break
    moment = np.random.randint(setting.tasks.arrival[task], state[END, task] + 1)
    while state[NEXT, entry] < count and state[END, state[NEXT, entry]] <= moment:
        entry = state[NEXT, entry]
    steps = np.random.randint(-2, 3)
    for _ in range(abs(steps)):
        entry = state[NEXT if steps > 0 else PREVIOUS, entry]
    return entry


@leaf
def _moves(
    setting: _Setting, state: Ints, best: Ints, least: float, temperature: float, penalty: float, moves: int, seed: int
) -> tuple[float, int]:
    np.random.seed(seed)
    tasks, count = setting.tasks, len(setting.by_arrival)
    for head in range(count, state.shape[1]):
        _retime(setting, state, state[NEXT, head])
    work, service = 0.0, 0
    for task in range(count):
        work += _cost(setting, state, task)
        service += tasks.weight[task] * (state[END, task] - tasks.arrival[task])
    value = work + tasks.waiting * _last_end(state, count)
    for move in range(moves):
        place = np.random.randint(count)
        a, b = setting.by_arrival[place], _neighbour(setting, state, place)
        home = state[PREVIOUS, a]
        if b in (a, home):
            continue
        swap = move % 2 == 1 and b < count and state[PREVIOUS, b] != a
        new_work = work - _cost(setting, state, a) - (_cost(setting, state, b) if swap else 0)
        change = _move(setting, state, a, b) + (_move(setting, state, b, home) if swap else 0)
        new_work += _cost(setting, state, a) + (_cost(setting, state, b) if swap else 0)
        new_value = new_work + tasks.waiting * _last_end(state, count)
        if new_value - value + penalty * change > -temperature * np.log(np.random.random()):
            if swap:
                _move(setting, state, b, state[PREVIOUS, a])
            _move(setting, state, a, home)
        else:
            work, value, service = new_work, new_value, service + change
        if (
            service <= setting.limit
            and value < least - 1e-9 * abs(value)
            and (count < _FEW_TASKS or move >= moves - _LAST_MOVES)
        ):
            least = value
            for task in range(count):
                best[CORE, task], best[END, task] = state[CORE, task], state[END, task]
    return least, service
