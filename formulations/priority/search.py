"""Offline schedules, by annealing each core's sequence of tasks. A task always starts as early as its core allows."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from wattbound.core.kernel import leaf
from wattbound.core.schema import Floats, Ints, column, in_order
from wattbound.formulations.pacing import paced
from wattbound.problems import priority

# Rows of a state. Columns are the tasks, and then one head for each core; a core's list is a ring through its head.
CORE, END, PREVIOUS, NEXT = range(4)


class _Setting(NamedTuple):
    tasks: priority.Tasks
    processor: Ints
    by_arrival: Ints
    limit: float
    prices: Floats


def packed(instance: priority.Instance, core: Ints, order: Ints) -> priority.Solution:
    """Each core runs its tasks in this order, as early as it can."""
    tasks, processor = priority.task_arrays(instance), priority.cores(instance)[0]
    start, free = np.zeros_like(core), np.zeros_like(processor)
    for task in order:
        start[task] = max(free[core[task]], tasks.arrival[task])
        free[core[task]] = start[task] + tasks.ticks[task, processor[core[task]]]
    return priority.assemble(instance, core, start)


def on_cores(instance: priority.Instance, processor: Ints, start: Ints) -> priority.Solution:
    """Give each task the core of its processor that has been free longest."""
    owner, ticks = priority.cores(instance)[0], priority.task_arrays(instance).ticks
    core, free, order = np.zeros_like(start), np.zeros_like(owner), np.argsort(start)
    for task in order:
        core[task] = np.argmin(np.where(owner == processor[task], free, 2**62))
        free[core[task]] = start[task] + ticks[task, processor[task]]
    return packed(instance, core, order)


def anneal(
    instance: priority.Instance,
    solution: priority.Solution,
    limit: float,
    moves: int,
    rng: np.random.Generator,
    clock: Callable[[], float],
) -> priority.Solution:
    """The best schedule met within the limit or, if there was none, the last."""
    tasks, processor = priority.task_arrays(instance), priority.cores(instance)[0]
    setting = _Setting(tasks, processor, np.argsort(tasks.arrival, kind="stable"), float(limit), np.zeros(2))
    state, count = _state(instance, solution), len(instance.tasks)
    best, least = state.copy(), np.inf
    quickest = tasks.ticks.min(axis=1)
    scale = float(np.median(np.ptp(tasks.cost, axis=1) + tasks.waiting * quickest / count)) or 1.0
    price = even = scale / float(np.median(quickest * tasks.weight))
    per_call = max(min(moves // 300, 20 * count), 20)
    for done in paced(moves, per_call, clock):
        setting.prices[:] = 0.3 * scale * 0.01**done, price
        least, service = _moves(setting, state, best, least, per_call, int(rng.integers(2**31)))
        # The price of service settles where the limit is just met.
        price = np.clip(
            price * (1.02 + 0.2 * (1 - done) ** 3) ** (1 if service > limit else -1), 1e-4 * even, 1e6 * even
        )
    found = best if least < np.inf else state
    return packed(instance, found[CORE, :count], np.argsort(found[END, :count]))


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
    for earlier in range(place, max(place - 200, -1), -1):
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
def _moves(setting: _Setting, state: Ints, best: Ints, least: float, moves: int, seed: int) -> tuple[float, int]:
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
        if new_value - value + setting.prices[1] * change > -setting.prices[0] * np.log(np.random.random()):
            if swap:
                _move(setting, state, b, state[PREVIOUS, a])
            _move(setting, state, a, home)
        else:
            work, value, service = new_work, new_value, service + change
        if service <= setting.limit and value < least - 1e-9 * abs(value) and (count < 2000 or move >= moves - 9):
            least = value
            for task in range(count):
                best[CORE, task], best[END, task] = state[CORE, task], state[END, task]
    return least, service
