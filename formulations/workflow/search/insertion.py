"""A partial schedule, from which a task can be taken, and into which it can be put where it adds least energy.

Every start keeps to its window, and leaves time for the tasks that are absent, so nothing is ever late.
"""

from typing import NamedTuple

import numpy as np

from wattbound.core.kernel import Row, Rows, fields, inner, leaf
from wattbound.core.schema import Floats, Ints
from wattbound.formulations.workflow.search.profiles import Profiles, add_load, step_at, unused_ticks
from wattbound.problems.workflow.graph import Graph

ABSENT = -1
# The watt-ticks of awake hosts and of switches, and the same at the smoothed `host_rates`.
TOTALS = fields(energy=np.float64, cost=np.float64)
# A step of a walk through the graph.
FRAME = fields("task", "next_edge")
# The tiers of `Board.switches`, which a route climbs in this order.
_EDGE, _AGGREGATION = 0, 1
_FORWARDS, _BACKWARDS = 1, -1
# The best place is overlooked this often ("blinks": Christiaens and Vanden Berghe, 2020). The noise breaks ties.
_BLINK, _NOISE = 0.02, 1e-3


class Board(NamedTuple):
    """The rows of `profiles` are the hosts, and then the switches. The rates are the watts at each load.

    `width` is a task's cores, or 0 if it is spread over several hosts. Such a task stays where it is, and its `home` is
    the first of them. `room` is the ticks to keep free on an edge while one of its tasks is absent. Unless the board
    `shares_switches`, each transfer pays for its own route, which is quicker. The last three are room to work in.
    `switches` has each host's profile rows by tier, `room` is by edge, and the other arrays are by task.
    """

    width: Ints
    earliest: Ints
    latest: Ints
    room: Ints
    switches: Ints
    awake_watts: float
    host_rates: Floats
    switch_rates: Floats
    shares_switches: bool
    profiles: Profiles
    home: Ints
    start: Ints
    totals: Row
    reached: Ints
    visits: Ints
    stack: Rows


class Window(NamedTuple):
    first: int
    last: int


class Place(NamedTuple):
    cost: float
    host: int
    start: int


@leaf
def put(g: Graph, board: Board, task: int, host: int, start: int) -> None:
    board.home[task], board.start[task] = host, start
    _account(g, board, task, 1)


@leaf
def take(g: Graph, board: Board, task: int) -> None:
    if board.home[task] != ABSENT:
        _account(g, board, task, -1)
        board.home[task] = ABSENT


@inner
def _account(g: Graph, board: Board, task: int, sign: int) -> None:
    host = board.home[task]
    start = board.start[task]
    load = sign * board.width[task]
    if load:
        used, cost = add_load(board.profiles, host, start, start + g.ticks[task], load, board.host_rates)
        board.totals.energy += board.awake_watts * used
        board.totals.cost += cost
    for edge in range(g.into[task], g.into[task + 1]):
        _hold_route(g, board, edge, sign)
    for edge in g.by_parent[g.out_of[task] : g.out_of[task + 1]]:
        _hold_route(g, board, edge, sign)


@inner
def _hold_route(g: Graph, board: Board, edge: int, sign: int) -> None:
    source = board.home[g.parent[edge]]
    target = board.home[g.child[edge]]
    end = board.start[g.child[edge]]
    if g.transfer[edge] and source != ABSENT and target != ABSENT:
        for hop in range(_hops(board.switches, source, target)):
            switch = _switch(board.switches, source, target, hop)
            used = sign * g.transfer[edge]
            if board.shares_switches:
                used = add_load(board.profiles, switch, end - g.transfer[edge], end, sign, board.switch_rates)[0]
            board.totals.energy += board.switch_rates[1] * used
            board.totals.cost += board.switch_rates[1] * used


@inner
def _hops(switches: Ints, one: int, other: int) -> int:
    if one == other:
        return 0
    if switches[one, _EDGE] == switches[other, _EDGE]:
        return 1
    return 3 if switches[one, _AGGREGATION] == switches[other, _AGGREGATION] else 5


@inner
def _switch(switches: Ints, one: int, other: int, hop: int) -> int:
    """A route's switches from the edge upwards, by turns at either end."""
    return switches[other if hop % 2 else one, hop // 2]


@inner
def _route_cost(board: Board, one: int, other: int, end: int, ticks: int) -> float:
    hops = _hops(board.switches, one, other) if ticks else 0
    if not board.shares_switches:
        return board.switch_rates[1] * ticks * hops
    unused = 0
    for hop in range(hops):
        unused += unused_ticks(board.profiles, _switch(board.switches, one, other, hop), end - ticks, end)
    return board.switch_rates[1] * unused


@inner
def window(g: Graph, board: Board, task: int, roomy: bool) -> Window:
    """The starts that the placed tasks allow, by way of absent ones too, if the task itself needs no transfer."""
    first = _reach(g, board, task, _FORWARDS, roomy)
    end = -_reach(g, board, task, _BACKWARDS, roomy)
    return Window(first, end - g.ticks[task])


@inner
def _reach(g: Graph, board: Board, root: int, direction: int, roomy: bool) -> int:
    """The first start; or, backwards and with all ticks negated, the last end. It walks through the absent tasks."""
    visit = board.visits[-1] = board.visits[-1] + 1
    edges = g.into if direction == _FORWARDS else g.out_of
    height = 0
    task = root
    index = edges[root]
    board.reached[root] = _window_limit(g, board, root, direction)
    while height or index < edges[root + 1]:
        if index == edges[task + 1]:
            board.visits[task], height = visit, height - 1
            task = board.stack[height].task
            index = board.stack[height].next_edge
        edge = index if direction == _FORWARDS else g.by_parent[index]
        other = g.parent[edge] + g.child[edge] - task
        if board.home[other] != ABSENT:
            free = board.start[other] + g.ticks[other] if direction == _FORWARDS else -board.start[other]
        elif board.visits[other] == visit:
            free = board.reached[other] + g.ticks[other]
        else:
            board.stack[height].task = task
            board.stack[height].next_edge = index
            height += 1
            task = other
            index = edges[other]
            board.reached[other] = _window_limit(g, board, other, direction)
            continue
        if board.width[other] == 0:
            free += g.transfer[edge]
        elif roomy and (height or board.home[other] == ABSENT):
            free += board.room[edge]
        board.reached[task] = max(board.reached[task], free)
        index += 1
    return board.reached[root]


@inner
def _window_limit(g: Graph, board: Board, task: int, direction: int) -> int:
    return board.earliest[task] if direction == _FORWARDS else -board.latest[task] - g.ticks[task]


@leaf
def cheapest(g: Graph, board: Board, task: int, hosts: Ints, starts: Window, lean: float, allowed: float) -> Place:
    """The host is `ABSENT` if no place costs less than `allowed`.

    The last start costs `lean` more than the first, in watt-ticks, or the first so much more if it is negative.
    """
    best = Place(allowed, ABSENT, 0)
    for host in hosts:
        (first, last), sending = starts, 0.0
        for edge in range(g.into[task], g.into[task + 1]):
            parent = g.parent[edge]
            if board.home[parent] != ABSENT and board.home[parent] != host:
                first = max(first, board.start[parent] + g.ticks[parent] + g.transfer[edge])
        for edge in g.by_parent[g.out_of[task] : g.out_of[task + 1]]:
            child = g.child[edge]
            if board.home[child] != ABSENT and board.home[child] != host:
                last = min(last, board.start[child] - g.transfer[edge] - g.ticks[task])
                sending += _route_cost(board, host, board.home[child], board.start[child], g.transfer[edge])
        if first <= last and sending < best.cost:
            slope = lean / (starts.last - starts.first + 1)
            cost = sending + slope * (first - (starts.first if lean > 0 else starts.last))
            best = _slide(g, board, task, Place(cost, host, first), last, slope, best)
    return best


@inner
def _slide(g: Graph, board: Board, task: int, origin: Place, last: int, slope: float, best: Place) -> Place:
    """Slide the task over one host's profile, from the origin to the start `last`. Returns the best place so far.

    The cost is linear until the task's start or end meets a step. Steps of the edge switch are tried too.
    """
    cost, host, start = origin
    profiles = board.profiles
    ticks = g.ticks[task]
    width = board.width[task]
    steps = profiles.ticks[host]
    level = profiles.level[host]
    switch = board.switches[host, _EDGE]
    head = tail = step_at(profiles, host, start)
    beside = step_at(profiles, switch, start)
    at = start
    blocked = 0
    while at < start + ticks:
        until = min(steps[tail + 1], start + ticks)
        rate, full = _added_rate(board.host_rates, level[tail], width)
        cost += rate * (until - at)
        blocked += full * (until - at)
        at = until
        tail += steps[tail + 1] == at
    while True:
        if blocked == 0 and cost < best.cost:
            total = cost + _NOISE * np.random.random()
            for edge in range(g.into[task], g.into[task + 1]):
                if total < best.cost and board.home[g.parent[edge]] != ABSENT:
                    total += _route_cost(board, host, board.home[g.parent[edge]], start, g.transfer[edge])
            if total < best.cost and (best.host == ABSENT or np.random.random() > _BLINK):
                best = Place(total, host, start)
        if start == last:
            return best
        moved = min(steps[head + 1], steps[tail + 1] - ticks, profiles.ticks[switch, beside + 1], last) - start
        leaving, was_full = _added_rate(board.host_rates, level[head], width)
        entering, is_full = _added_rate(board.host_rates, level[tail], width)
        start += moved
        cost += moved * (entering - leaving + slope)
        blocked += moved * (is_full - was_full)
        head += steps[head + 1] == start
        tail += steps[tail + 1] == start + ticks
        beside += profiles.ticks[switch, beside + 1] == start


@inner
def _added_rate(rates: Floats, load: int, width: int) -> tuple[float, int]:
    """What a task adds in a tick with this load, and 1 if it does not fit."""
    if load + width >= len(rates):
        return 0.0, 1
    return rates[load + width] - rates[load], 0
