"""Kernels of the offline search.

A schedule is a list of the tasks, parents first, with hosts for each and a tick before which it is held back. Tasks
start as early as that allows, in list order on each host, so one change moves all that depends on it.
"""

from typing import NamedTuple

import numpy as np

from wattbound.core.kernel import Row, Rows, fields, inner, leaf
from wattbound.core.schema import Ints
from wattbound.problems.workflow.graph import Graph

# So many cores of a host; a host's two switches; and a stretch of ticks.
PIECE = fields("host", "cores")
UPLINK = fields("edge", "aggregation")
SPAN = fields("begin", "end")
# A row of a schedule. Row k has the k-th task of the list as its `order`, and the rest is about task k: its `place` in
# the list, its host or -1 if it has several, the tick until which it is held, and its start.
ENTRY = fields("order", "place", "home", "hold", "start")
# Of 26 draws, those below each figure choose that move.
_REHOME = 3  # A task goes to another's host,
_REHOME_AND_MOVE = 6  # and also to its place in the list.
_SWAP = 8  # Two tasks swap hosts,
_SWAP_AND_MOVE = 12  # and also places.
_MOVE = 14  # A task moves in the list.
_HOLD = 15  # It is held back.
_JOIN_PARENT = 16
_JOIN_CHILD = 17
_EXCHANGE_TAILS = 18  # Two hosts exchange all later tasks,
_EXCHANGE = 19  # or a stretch of them.
_HAND_OVER = 20  # One hands a stretch over.
_TRADE_AFAR = 22  # A task is traded for a sequence, on any host
_TRADE = 26  # or on a neighbour's.
# A trade looks so many places back in the list, and takes each task that fits with this chance.
_TRADE_PLACES, _TRADE_CHANCE = 16, 0.7


class Setting(NamedTuple):
    """What stays the same throughout a run, and room to work in.

    Attributes:
        pieces: Each task has its `PIECE`s from `first[task]` on. Those of a spread task always stay where they are.
        finish_by: By task, the tick after which it is late.
        switches: Each host's `UPLINK`.
        lanes: By host and core, the tick at which it is free.
        awake: By host, the `SPAN` from its last start to its last end.
        switched: By switch, its last `SPAN` of use.
        stack: Room for every task.
    """

    first: Ints
    pieces: Rows
    finish_by: Ints
    switches: Rows
    awake_watts: float
    switch_watts: float
    lanes: Ints
    awake: Rows
    switched: Rows
    stack: Ints


@leaf
def decode(g: Graph, setting: Setting, schedule: Rows) -> tuple[float, int]:
    """Set the starts. Returns the watt-ticks that the schedule can change, with switches estimated, and ticks late."""
    pieces = setting.pieces
    uplinks = setting.switches
    setting.lanes[:] = 0
    _clear(setting.awake)
    _clear(setting.switched)
    awake = switched = late = 0
    for index in range(len(schedule)):
        task = schedule[index].order
        home = schedule[task].home
        begin = max(g.release[task], schedule[task].hold)
        edges = range(g.into[task], g.into[task + 1])
        parts = range(setting.first[task], setting.first[task + 1])
        for edge in edges:
            parent = g.parent[edge]
            is_remote = home < 0 or schedule[parent].home != home
            begin = max(begin, schedule[parent].start + g.ticks[parent] + g.transfer[edge] * is_remote)
        for piece in parts:
            host = home if home >= 0 else pieces[piece].host
            begin = max(begin, setting.lanes[host, pieces[piece].cores - 1], setting.awake[host].begin)
        schedule[task].start = begin
        end = begin + g.ticks[task]
        for piece in parts:
            host = home if home >= 0 else pieces[piece].host
            _occupy(setting.lanes[host], pieces[piece].cores, end)
            span = setting.awake[host]
            awake += max(end - max(begin, span.end), 0)
            span.begin = begin
            span.end = max(end, span.end)
        here = home if home >= 0 else pieces[setting.first[task]].host
        for edge in edges:
            there = schedule[g.parent[edge]].home
            if g.transfer[edge] and (home < 0 or there != home):
                if there < 0:
                    there = pieces[setting.first[g.parent[edge] + 1] - 1].host
                switched += _route(setting.switched, uplinks[here], uplinks[there], begin - g.transfer[edge], begin)
        late += max(end - setting.finish_by[task], 0)
    return setting.awake_watts * awake + setting.switch_watts * switched, late


@inner
def _clear(spans: Rows) -> None:
    for index in range(len(spans)):
        spans[index].begin = spans[index].end = 0


@inner
def _occupy(lanes: Ints, cores: int, end: int) -> None:
    """`lanes` holds when each core is free, in rising order. The first `cores` become busy until `end`."""
    place = cores
    while place < len(lanes) and lanes[place] < end:
        lanes[place - cores] = lanes[place]
        place += 1
    for lane in range(place - cores, place):
        lanes[lane] = end


@inner
def _route(spans: Rows, a: Row, b: Row, begin: int, end: int) -> int:
    """The ticks that a transfer between two uplinks adds to the switches. The core switch is the last."""
    ticks = _wake(spans[a.edge], begin, end)
    if a.edge != b.edge:
        ticks += _wake(spans[b.edge], begin, end) + _wake(spans[a.aggregation], begin, end)
        if a.aggregation != b.aggregation:
            ticks += _wake(spans[b.aggregation], begin, end) + _wake(spans[len(spans) - 1], begin, end)
    return ticks


@inner
def _wake(span: Row, begin: int, end: int) -> int:
    """The ticks that this adds to a switch. Only its latest span is remembered, as the list is nearly in time order."""
    low, high = span.begin, span.end
    if begin > high or end < low:
        span.begin, span.end = begin, end
        return end - begin
    span.begin = min(begin, low)
    span.end = max(end, high)
    return span.end - span.begin - (high - low)


@inner
def _reposition(g: Graph, schedule: Rows, task: int, target: int) -> None:
    """Move the task towards a place in the list, as far as its parents and children allow."""
    for edge in range(g.into[task], g.into[task + 1]):
        target = max(target, schedule[g.parent[edge]].place + 1)
    for edge in g.by_parent[g.out_of[task] : g.out_of[task + 1]]:
        target = min(target, schedule[g.child[edge]].place - 1)
    step = 1 if target > schedule[task].place else -1
    for at in range(schedule[task].place, target, step):
        schedule[at].order = schedule[at + step].order
        schedule[schedule[at].order].place = at
    schedule[target].order = task
    schedule[task].place = target


@inner
def _rehome(g: Graph, schedule: Rows, stack: Ints, task: int, host: int, along: int) -> None:
    """Give the task a host. With bit 1 of `along`, the parents that it has no time to fetch from follow, and theirs in
    turn; with bit 2, such children do.
    """
    source = schedule[task].home
    if source < 0 or host < 0 or source == host:
        return
    schedule[task].home = host
    stack[0] = task
    height = 1
    while height:
        height -= 1
        link = stack[height]
        parents = (g.into[link + 1] - g.into[link]) * (along & 1)
        for k in range(parents + (g.out_of[link + 1] - g.out_of[link]) * (along >> 1)):
            edge = g.into[link] + k if k < parents else g.by_parent[g.out_of[link] + k - parents]
            parent, child = g.parent[edge], g.child[edge]
            other = parent + child - link
            arrival = schedule[parent].start + g.ticks[parent] + g.transfer[edge]
            if schedule[other].home == source and schedule[child].start < arrival:
                schedule[other].home = host
                stack[height] = other
                height += 1


@inner
def _trade(g: Graph, schedule: Rows, stack: Ints, task: int, host: int, along: int) -> None:
    """Move a task to a host, and in return take a sequence of that host's tasks that covers its time."""
    source = schedule[task].home
    free = schedule[task].start - g.ticks[task] * (along & 1)
    end = schedule[task].start + g.ticks[task]
    for index in range(max(schedule[task].place - _TRADE_PLACES, 0), len(schedule)):
        other = schedule[index].order
        if schedule[other].start >= end:
            break
        finish = schedule[other].start + g.ticks[other]
        if (
            schedule[other].home == host
            and schedule[other].start >= free
            and finish > schedule[task].start
            and np.random.random() < _TRADE_CHANCE
        ):
            schedule[other].home = source
            free = finish
    _rehome(g, schedule, stack, task, host, np.random.randint(4))


@inner
def _mutate(g: Graph, setting: Setting, schedule: Rows) -> None:
    stack = setting.stack
    count = len(schedule)
    kind = np.random.randint(_TRADE)
    along = np.random.randint(4)
    a = np.random.randint(count)
    for _ in range(np.random.randint(8) if kind >= _HAND_OVER or kind % 2 else 0):
        rival = np.random.randint(count)
        a = rival if g.ticks[rival] > g.ticks[a] else a
    reach = int(count ** np.random.random()) + 4
    b = schedule[np.random.randint(max(schedule[a].place - reach, 0), min(schedule[a].place + reach + 1, count))].order
    host_a = schedule[a].home
    host_b = schedule[b].home
    place_a = schedule[a].place
    place_b = schedule[b].place
    if _JOIN_CHILD <= kind < _TRADE_AFAR or kind == 0:
        host_b = np.random.randint(len(setting.lanes)) if along & 1 else host_b
    if kind < _REHOME_AND_MOVE:
        _rehome(g, schedule, stack, a, host_b, along)
        if kind >= _REHOME:
            _reposition(g, schedule, a, place_b)
        schedule[a].hold = 0
    elif kind < _SWAP_AND_MOVE:
        _rehome(g, schedule, stack, a, host_b, along)
        _rehome(g, schedule, stack, b, host_a, along)
        if kind >= _SWAP:
            _reposition(g, schedule, a, place_b)
            _reposition(g, schedule, b, place_a)
    elif kind < _MOVE:
        _reposition(g, schedule, a, place_b)
    elif kind < _HOLD:
        schedule[a].hold = (0, 0, schedule[b].start, schedule[b].start + g.ticks[b] - g.ticks[a])[along]
    elif kind < _JOIN_CHILD:
        if g.into[a + 1] > g.into[a] and kind < _JOIN_PARENT:
            parent = g.parent[np.random.randint(g.into[a], g.into[a + 1])]
            _rehome(g, schedule, stack, a, schedule[parent].home, along)
        elif g.out_of[a + 1] > g.out_of[a]:
            child = g.child[g.by_parent[np.random.randint(g.out_of[a], g.out_of[a + 1])]]
            _rehome(g, schedule, stack, a, schedule[child].home, along)
    elif host_a < 0 or host_b < 0:
        return
    elif kind >= _HAND_OVER:
        _trade(g, schedule, stack, a, host_b, along)
    else:
        # Two hosts exchange a stretch of their tasks, or the first hands its stretch over.
        for index in range(place_a, count if kind < _EXCHANGE_TAILS else min(place_a + reach, count)):
            task = schedule[index].order
            if schedule[task].home == host_a:
                schedule[task].home = host_b
            elif schedule[task].home == host_b and kind < _EXCHANGE:
                schedule[task].home = host_a


@leaf
def anneal(
    g: Graph,
    setting: Setting,
    schedules: tuple[Rows, Rows, Rows],
    least: float,
    temperature: float,
    late_price: float,
    moves: int,
    seed: int,
) -> tuple[float, int]:
    """`schedules` are the current one, a trial, and the best with nothing late, whose energy is `least`.

    Returns that energy, and how late the current schedule is. Energies and prices are in watt-ticks.
    """
    np.random.seed(seed)
    current, trial, best = schedules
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
                _copy(trial, best)
    return least, late


@inner
def _copy(source: Rows, target: Rows) -> None:
    for task in range(len(source)):
        target[task] = source[task]
