"""Kernels of the offline search.

A schedule is a list of the tasks, parents first, with hosts for each and a tick before which it is held back. Tasks
start as early as that allows, in list order on each host, so one change moves all that depends on it.
"""

from typing import NamedTuple

import numpy as np

from wattbound.core.kernel import leaf
from wattbound.core.schema import Ints
from wattbound.problems.workflow.graph import Graph

# Rows of a schedule. ORDER lists the tasks; HOME is a task's host, or -1 if it is spread over several.
ORDER, PLACE, HOME, HOLD, START, STACK = range(6)
# Columns of `Setting.pieces`, `.switches`, and `.marks` and `.spans`.
HOST, CORES = range(2)
EDGE, AGGREGATION = range(2)
BEGIN, END = range(2)
# The schedules that annealing keeps.
CURRENT, TRIAL, BEST = range(3)
# Of 26 draws, those below each figure choose that move: a task goes to another's host, and also to its place in the
# list; two swap hosts, and also places; one moves in the list; it is held back; it joins a parent; it joins a child;
# two hosts exchange all later tasks, or a stretch; one hands a stretch over; and a task is traded for a sequence.
_REHOME, _REHOME_AND_MOVE, _SWAP, _SWAP_AND_MOVE, _MOVE, _HOLD, _JOIN_PARENT, _JOIN_CHILD = 3, 6, 8, 12, 14, 15, 16, 17
_EXCHANGE_TAILS, _EXCHANGE, _HAND_OVER, _TRADE_AFAR, _TRADE = 18, 19, 20, 22, 26


class Setting(NamedTuple):
    """A spread task keeps its `pieces`, rows of (host, cores) from `first[task]` on; they always stay where they are.

    `switches` holds each host's edge and aggregation switch. `lanes`, `marks` and `spans` are room to work in.
    """

    first: Ints
    pieces: Ints
    finish_by: Ints
    switches: Ints
    awake_watts: float
    switch_watts: float
    lanes: Ints
    marks: Ints
    spans: Ints


@leaf
def decode(g: Graph, setting: Setting, schedule: Ints) -> tuple[float, int]:
    """Set the starts. Returns the energy that the schedule can change, with switches estimated, and the ticks late."""
    lanes, marks, home, start = setting.lanes, setting.marks, schedule[HOME], schedule[START]
    lanes[:], marks[:], setting.spans[:] = 0, 0, 0
    awake = switched = late = 0
    for task in schedule[ORDER]:
        begin = max(g.release[task], schedule[HOLD, task])
        for edge in range(g.into[task], g.into[task + 1]):
            parent = g.parent[edge]
            remote = home[task] < 0 or home[parent] != home[task]
            begin = max(begin, start[parent] + g.ticks[parent] + g.transfer[edge] * remote)
        for piece in range(setting.first[task], setting.first[task + 1]):
            host = home[task] if home[task] >= 0 else setting.pieces[piece, HOST]
            begin = max(begin, lanes[host, setting.pieces[piece, CORES] - 1], marks[host, HOST])
        start[task], end = begin, begin + g.ticks[task]
        for piece in range(setting.first[task], setting.first[task + 1]):
            host = home[task] if home[task] >= 0 else setting.pieces[piece, HOST]
            _occupy(lanes[host], setting.pieces[piece, CORES], end)
            awake += max(end - max(begin, marks[host, END]), 0)
            marks[host, BEGIN], marks[host, END] = begin, max(end, marks[host, END])
        here = home[task] if home[task] >= 0 else setting.pieces[setting.first[task], HOST]
        for edge in range(g.into[task], g.into[task + 1]):
            parent = g.parent[edge]
            if g.transfer[edge] and (home[task] < 0 or home[parent] != home[task]):
                there = home[parent] if home[parent] >= 0 else setting.pieces[setting.first[parent + 1] - 1, HOST]
                switched += _route(setting, here, there, begin - g.transfer[edge], begin)
        late += max(end - setting.finish_by[task], 0)
    return setting.awake_watts * awake + setting.switch_watts * switched, late


@leaf
def _occupy(lanes: Ints, cores: int, end: int) -> None:
    """`lanes` holds when each core is free, in rising order. The first `cores` become busy until `end`."""
    place = cores
    while place < len(lanes) and lanes[place] < end:
        lanes[place - cores] = lanes[place]
        place += 1
    for lane in range(place - cores, place):
        lanes[lane] = end


@leaf
def _route(setting: Setting, a: int, b: int, begin: int, end: int) -> int:
    switches, spans = setting.switches, setting.spans
    ticks = _wake(spans, switches[a, EDGE], begin, end)
    if switches[a, EDGE] != switches[b, EDGE]:
        ticks += _wake(spans, switches[b, EDGE], begin, end) + _wake(spans, switches[a, AGGREGATION], begin, end)
        if switches[a, AGGREGATION] != switches[b, AGGREGATION]:
            ticks += _wake(spans, switches[b, AGGREGATION], begin, end) + _wake(spans, len(spans) - 1, begin, end)
    return ticks


@leaf
def _wake(spans: Ints, switch: int, begin: int, end: int) -> int:
    """The ticks that this adds to a switch. Only its latest span is remembered, as the list is nearly in time order."""
    low, high = spans[switch, BEGIN], spans[switch, END]
    if begin > high or end < low:
        spans[switch, BEGIN], spans[switch, END] = begin, end
        return end - begin
    spans[switch, BEGIN], spans[switch, END] = min(begin, low), max(end, high)
    return max(end, high) - min(begin, low) - (high - low)


@leaf
def _reposition(g: Graph, schedule: Ints, task: int, target: int) -> None:
    """Move the task towards a place in the list, as far as its parents and children allow."""
    order, place = schedule[ORDER], schedule[PLACE]
    for edge in range(g.into[task], g.into[task + 1]):
        target = max(target, place[g.parent[edge]] + 1)
    for edge in g.by_parent[g.out_of[task] : g.out_of[task + 1]]:
        target = min(target, place[g.child[edge]] - 1)
    step = 1 if target > place[task] else -1
    for at in range(place[task], target, step):
        order[at] = order[at + step]
        place[order[at]] = at
    order[target], place[task] = task, target


@leaf
def _rehome(g: Graph, schedule: Ints, task: int, host: int, along: int) -> None:
    """Give the task a host. With bit 1 of `along`, the parents that it has no time to fetch from follow, and theirs in
    turn; with bit 2, such children do.
    """
    home, start, stack = schedule[HOME], schedule[START], schedule[STACK]
    source, height = home[task], 1
    if source < 0 or host < 0 or source == host:
        return
    home[task], stack[0] = host, task
    while height:
        height -= 1
        link = stack[height]
        parents = (g.into[link + 1] - g.into[link]) * (along & 1)
        for k in range(parents + (g.out_of[link + 1] - g.out_of[link]) * (along >> 1)):
            edge = g.into[link] + k if k < parents else g.by_parent[g.out_of[link] + k - parents]
            parent, child = g.parent[edge], g.child[edge]
            other = parent + child - link
            if home[other] == source and start[child] < start[parent] + g.ticks[parent] + g.transfer[edge]:
                home[other], stack[height] = host, other
                height += 1


@leaf
def _trade(g: Graph, schedule: Ints, task: int, host: int, along: int) -> None:
    """Move a task to a host, and in return take a sequence of that host's tasks that covers its time."""
    home, start = schedule[HOME], schedule[START]
    source, free, end = home[task], start[task] - g.ticks[task] * (along & 1), start[task] + g.ticks[task]
    for other in schedule[ORDER, max(schedule[PLACE, task] - 16, 0) :]:
        if start[other] >= end:
            break
        finish = start[other] + g.ticks[other]
        if home[other] == host and start[other] >= free and finish > start[task] and np.random.random() < 0.7:
            home[other], free = source, finish
    _rehome(g, schedule, task, host, np.random.randint(4))


@leaf
def _mutate(g: Graph, setting: Setting, schedule: Ints) -> None:
    order, place, home, start = schedule[ORDER], schedule[PLACE], schedule[HOME], schedule[START]
    count, kind, along = len(order), np.random.randint(_TRADE), np.random.randint(4)
    a = np.random.randint(count)
    for _ in range(np.random.randint(8) if kind >= _HAND_OVER or kind % 2 else 0):
        rival = np.random.randint(count)
        a = rival if g.ticks[rival] > g.ticks[a] else a
    reach = int(count ** np.random.random()) + 4
    b = order[np.random.randint(max(place[a] - reach, 0), min(place[a] + reach + 1, count))]
    host_a, host_b, place_a, place_b = home[a], home[b], place[a], place[b]
    if _JOIN_CHILD <= kind < _TRADE_AFAR or kind == 0:
        host_b = np.random.randint(len(setting.lanes)) if along & 1 else host_b
    if kind < _REHOME_AND_MOVE:
        _rehome(g, schedule, a, host_b, along)
        if kind >= _REHOME:
            _reposition(g, schedule, a, place_b)
        schedule[HOLD, a] = 0
    elif kind < _SWAP_AND_MOVE:
        _rehome(g, schedule, a, host_b, along)
        _rehome(g, schedule, b, host_a, along)
        if kind >= _SWAP:
            _reposition(g, schedule, a, place_b)
            _reposition(g, schedule, b, place_a)
    elif kind < _MOVE:
        _reposition(g, schedule, a, place_b)
    elif kind < _HOLD:
        schedule[HOLD, a] = (0, 0, start[b], start[b] + g.ticks[b] - g.ticks[a])[along]
    elif kind < _JOIN_CHILD:
        if g.into[a + 1] > g.into[a] and kind < _JOIN_PARENT:
            _rehome(g, schedule, a, home[g.parent[np.random.randint(g.into[a], g.into[a + 1])]], along)
        elif g.out_of[a + 1] > g.out_of[a]:
            _rehome(g, schedule, a, home[g.child[g.by_parent[np.random.randint(g.out_of[a], g.out_of[a + 1])]]], along)
    elif host_a < 0 or host_b < 0:
        return
    elif kind >= _HAND_OVER:
        _trade(g, schedule, a, host_b, along)
    else:
        # Two hosts exchange a stretch of their tasks, or the first hands its stretch over.
        for task in order[place_a : count if kind < _EXCHANGE_TAILS else place_a + reach]:
            if home[task] == host_a:
                home[task] = host_b
            elif home[task] == host_b and kind < _EXCHANGE:
                home[task] = host_a


@leaf
def anneal(
    g: Graph,
    setting: Setting,
    schedules: Ints,
    least: float,
    temperature: float,
    late_price: float,
    moves: int,
    seed: int,
) -> tuple[float, int]:
    """`schedules` holds the current one, a trial, and the best with nothing late, whose energy is `least`.

    Returns that energy, and how late the current schedule is.
    """
    np.random.seed(seed)
    current, trial = schedules[CURRENT], schedules[TRIAL]
    energy, late = decode(g, setting, current)
    for _ in range(moves):
        _copy(current, trial)
        _mutate(g, setting, trial)
        new_energy, new_late = decode(g, setting, trial)
        change = new_energy - energy + late_price * (new_late - late)
        if change <= -temperature * np.log(np.random.random()):
            energy, late = new_energy, new_late
            _copy(trial, current)
            if late == 0 and energy < least:
                least = energy
                _copy(trial, schedules[BEST])
    return least, late


@leaf
def _copy(source: Ints, target: Ints) -> None:
    for row in range(STACK):
        for index in range(source.shape[1]):
            target[row, index] = source[row, index]
