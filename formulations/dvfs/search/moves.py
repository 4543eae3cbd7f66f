"""Kernels of the offline search. A spell is a route through tasks, as in vehicle routing with time windows.

A segment of a route is summed up by its least duration and the range of starts that achieve it, and two segments join
in constant time (Vidal et al., 2013). So a move is priced without walking its routes, and the tasks around it slide to
suit it for free. The moves are relocate, swap, 2-opt* and or-opt, each with the best level for the task that moves.

Each move is made if it adds at most `allowed` watt-ticks, and may make `spare` more tasks late. It returns the change
in the number of late tasks.
"""

from typing import NamedTuple

import numpy as np

from wattbound.core.kernel import Row, Rows, fields, inner, leaf
from wattbound.core.schema import Floats, Ints

FAR = 2**60
_SEGMENT = fields("duration", "earliest", "latest")
# A task, or a route's head or tail. Its segments are the node alone, from the head through the node, and from the node
# through the tail. `late` is 1 if the task may pass its deadline.
NODE = fields(
    "previous", "next", "head", "level", "late", "arrival", "deadline", alone=_SEGMENT, before=_SEGMENT, after=_SEGMENT
)
# The places of a task's arrival, start and deadline in the list of nodes by time.
NEAR = fields("arrival", "start", "deadline")
# Of 16 draws, those below each figure choose that move, and the rest relocate.
_RELEVEL_BELOW = 1
_OR_OPT_BELOW = 2
_TWO_OPT_BELOW = 7
_SWAP_BELOW = 11
# Of 16 draws, those below each figure take a partner near the task's start, within its window, or soon after its
# deadline. The last takes one at any later time.
_NEAR_BELOW = 8
_WINDOW_BELOW = 14
_SOON_BELOW = 15
_SOON_PLACES, _OR_OPT_PLACES = 32, 3


class Prices(NamedTuple):
    """In watt-ticks: for a tick of a spell, for a spell, and for a late task."""

    idle: float
    switch: float
    lateness: float


class Routes(NamedTuple):
    """Spells as linked lists.

    Attributes:
        nodes: Of `NODE`. The tasks come first, and then each route's head and tail.
        ticks: By task and level, the run time.
        extra: By task and level, the watt-ticks above idling for as long.
    """

    nodes: Rows
    ticks: Ints
    extra: Floats
    prices: Prices


class Segment(NamedTuple):
    """In ticks. It is impossible if its earliest start is after its latest."""

    duration: int
    earliest: int
    latest: int


class _Fit(NamedTuple):
    """The least price of a route with a task in some place, and the task's level and lateness for it."""

    price: float
    level: int
    late: int


@inner
def _read(stored: Row) -> Segment:
    return Segment(stored.duration, stored.earliest, stored.latest)


@inner
def _write(stored: Row, segment: Segment) -> None:
    stored.duration, stored.earliest, stored.latest = segment


@inner
def _join(first: Segment, second: Segment) -> Segment:
    too_late = first.earliest + first.duration > second.latest
    if too_late or first.earliest > first.latest or second.earliest > second.latest:
        return Segment(0, 1, 0)
    wait = max(second.earliest - first.duration - first.latest, 0)
    return Segment(
        first.duration + second.duration + wait,
        max(second.earliest - first.duration, first.earliest) - wait,
        min(second.latest - first.duration, first.latest),
    )


@inner
def _alone(task: Row, length: int, late: int) -> Segment:
    return Segment(length, task.arrival, FAR if late else task.deadline - length)


@inner
def _price(prices: Prices, route: Segment) -> float:
    """An empty route is free, unless its server is on at tick 0 and so must still shut down."""
    if route.earliest > route.latest:
        return np.inf
    return prices.idle * route.duration + (prices.switch if route.duration > 0 or route.latest == 0 else 0.0)


@inner
def _route_price(routes: Routes, node: int) -> float:
    """That of the node's route, as it is."""
    route = _read(routes.nodes[routes.nodes[node].head].after)
    return _price(routes.prices, route) if route.earliest <= route.latest else 0.0


@inner
def _task_price(routes: Routes, task: int) -> float:
    return routes.extra[task, routes.nodes[task].level] + routes.prices.lateness * routes.nodes[task].late


@inner
def _fit(routes: Routes, before: Segment, task: int, after: Segment, spare: int) -> _Fit:
    """The task between two segments."""
    node = routes.nodes[task]
    best = _Fit(np.inf, 0, 0)
    start = max(before.earliest + before.duration, node.arrival)
    for level in range(routes.ticks.shape[1]):
        length = routes.ticks[task, level]
        if start + length <= after.latest:
            for late in range(1 if start + length > node.deadline else 0, 2 if spare > 0 else 1):
                route = _join(_join(before, _alone(node, length, late)), after)
                price = _price(routes.prices, route) + routes.extra[task, level] + routes.prices.lateness * late
                if price < best.price:
                    best = _Fit(price, level, late)
    return best


@inner
def _set(routes: Routes, task: int, level: int, late: int) -> int:
    """Give a task its level and lateness, and return the change in the number of late tasks."""
    node = routes.nodes[task]
    change = late - node.late
    node.level = level
    node.late = late
    _write(node.alone, _alone(node, routes.ticks[task, level], late))
    return change


@inner
def _link(nodes: Rows, first: int, second: int) -> None:
    nodes[first].next = second
    nodes[second].previous = first


@inner
def _refresh(nodes: Rows, first: int, last: int) -> None:
    """Bring a route up to date after a change that lies between the nodes `first` and `last`."""
    head = nodes[first].head
    segment = _read(nodes[first].before)
    place = nodes[first].next
    while place >= 0:
        node = nodes[place]
        segment = _join(segment, _read(node.alone))
        _write(node.before, segment)
        node.head = head
        place = node.next
    segment = _read(nodes[last].after)
    place = nodes[last].previous
    while place >= 0:
        node = nodes[place]
        segment = _join(_read(node.alone), segment)
        _write(node.after, segment)
        place = node.previous


@inner
def _relocate(routes: Routes, task: int, host: int, spare: int, allowed: float) -> int:
    """Move the task to just after `host`, in another route."""
    nodes = routes.nodes
    previous = nodes[task].previous
    following = nodes[task].next
    next_to_host = nodes[host].next
    fit = _fit(routes, _read(nodes[host].before), task, _read(nodes[next_to_host].after), spare + nodes[task].late)
    if fit.price == np.inf:
        return 0
    new = fit.price + _price(routes.prices, _join(_read(nodes[previous].before), _read(nodes[following].after)))
    old = _route_price(routes, task) + _route_price(routes, host) + _task_price(routes, task)
    if new - old > allowed:
        return 0
    change = _set(routes, task, fit.level, fit.late)
    _link(nodes, previous, following)
    _link(nodes, host, task)
    _link(nodes, task, next_to_host)
    _refresh(nodes, previous, following)
    _refresh(nodes, host, next_to_host)
    return change


@inner
def _swap(routes: Routes, a: int, b: int, spare: int, allowed: float) -> int:
    """Exchange two tasks of different routes."""
    nodes = routes.nodes
    before_a, after_a = nodes[a].previous, nodes[a].next
    before_b, after_b = nodes[b].previous, nodes[b].next
    spare += nodes[a].late + nodes[b].late
    fit_a = _fit(routes, _read(nodes[before_b].before), a, _read(nodes[after_b].after), spare)
    if fit_a.price == np.inf:
        return 0
    fit_b = _fit(routes, _read(nodes[before_a].before), b, _read(nodes[after_a].after), spare - fit_a.late)
    old_a = _route_price(routes, a) + _task_price(routes, a)
    if fit_a.price + fit_b.price - old_a - _route_price(routes, b) - _task_price(routes, b) > allowed:
        return 0
    change = _set(routes, a, fit_a.level, fit_a.late) + _set(routes, b, fit_b.level, fit_b.late)
    _link(nodes, before_b, a)
    _link(nodes, a, after_b)
    _link(nodes, before_a, b)
    _link(nodes, b, after_a)
    _refresh(nodes, before_a, after_a)
    _refresh(nodes, before_b, after_b)
    return change


@inner
def _two_opt_star(routes: Routes, task: int, host: int, spare: int, allowed: float) -> int:
    """Exchange the ends of two routes, so that the task follows `host`. This also splits and merges spells."""
    nodes = routes.nodes
    previous = nodes[task].previous
    following = nodes[task].next
    next_to_host = nodes[host].next
    other = _price(routes.prices, _join(_read(nodes[previous].before), _read(nodes[next_to_host].after)))
    if other == np.inf:
        return 0
    fit = _fit(routes, _read(nodes[host].before), task, _read(nodes[following].after), spare + nodes[task].late)
    old = _route_price(routes, task) + _route_price(routes, host) + _task_price(routes, task)
    if fit.price + other - old > allowed:
        return 0
    change = _set(routes, task, fit.level, fit.late)
    _link(nodes, host, task)
    _link(nodes, previous, next_to_host)
    _refresh(nodes, host, following)
    _refresh(nodes, previous, next_to_host)
    return change


@inner
def _or_opt(routes: Routes, task: int, places: int, spare: int, allowed: float) -> int:
    """Move the task a few places along its route, or none, at its best level."""
    nodes = routes.nodes
    left = previous = nodes[task].previous
    right = following = nodes[task].next
    before = _read(nodes[left].before)
    after = _read(nodes[right].after)
    for _ in range(abs(places)):
        if places > 0 and right < len(routes.ticks):
            before = _join(before, _read(nodes[right].alone))
            left, right = right, nodes[right].next
            after = _read(nodes[right].after)
        elif places < 0 and left < len(routes.ticks):
            after = _join(_read(nodes[left].alone), after)
            left, right = nodes[left].previous, left
            before = _read(nodes[left].before)
    fit = _fit(routes, before, task, after, spare + nodes[task].late)
    unchanged = left == previous and fit.level == nodes[task].level and fit.late == nodes[task].late
    if unchanged or fit.price - _route_price(routes, task) - _task_price(routes, task) > allowed:
        return 0
    change = _set(routes, task, fit.level, fit.late)
    _link(nodes, previous, following)
    _link(nodes, left, task)
    _link(nodes, task, right)
    _refresh(nodes, previous if places > 0 else left, right if places > 0 else following)
    return change


@inner
def _relevel(routes: Routes, task: int, level: int, spare: int, allowed: float) -> int:
    """Give the task this level, and the next task whichever level then suits it."""
    nodes = routes.nodes
    node = nodes[task]
    partner = node.next
    if partner >= len(routes.ticks) or level == node.level:
        return 0
    before = _join(_read(nodes[node.previous].before), _alone(node, routes.ticks[task, level], node.late))
    fit = _fit(routes, before, partner, _read(nodes[nodes[partner].next].after), spare + nodes[partner].late)
    old = _route_price(routes, task) + _task_price(routes, partner)
    if fit.price + routes.extra[task, level] - routes.extra[task, node.level] - old > allowed:
        return 0
    _set(routes, task, level, node.late)
    change = _set(routes, partner, fit.level, fit.late)
    _refresh(nodes, node.previous, nodes[partner].next)
    return change


@inner
def _draw(state: np.uint64) -> np.uint64:
    """Marsaglia's xorshift generator, which is several times as fast as NumPy's here."""
    state ^= state << np.uint64(13)
    state ^= state >> np.uint64(7)
    return state ^ (state << np.uint64(17))


@inner
def _below(bits: np.uint64, count: int) -> int:
    return int(((bits & np.uint64(0xFFFFFFFF)) * np.uint64(count)) >> np.uint64(32))


@inner
def _partners(near: Row, draw: int, may_be_late: bool, places: int) -> tuple[int, int]:
    """The range of places by time from which a task's partner is drawn. `draw` is below 16."""
    if draw < _NEAR_BELOW:
        reach = 2 + (1 << draw) // 8
        low, high = near.start - reach, near.start + reach
    elif draw < _WINDOW_BELOW or not may_be_late:
        low, high = near.arrival - 2, near.deadline + 2
    else:
        low = near.deadline
        high = near.deadline + (_SOON_PLACES if draw < _SOON_BELOW else places)
    return min(max(low, 0), places - 1), min(high, places)


@leaf
def anneal(
    routes: Routes, temperature: float, hosts: Ints, near: Rows, late_limit: int, sweeps: int, seed: int
) -> None:
    """Try `sweeps` moves for each task, at a temperature in watt-ticks.

    `hosts` lists the tasks and heads by time, and `near` has each task's `NEAR` places in it.
    """
    nodes = routes.nodes
    tasks = len(routes.ticks)
    # The generator's state must not be 0, and should have high bits from the start.
    state = np.uint64(seed + 1) * np.uint64(0x9E3779B97F4A7C15)
    late = 0
    for task in range(tasks):
        _set(routes, task, nodes[task].level, nodes[task].late)
        late += nodes[task].late
    for head in range(tasks, len(nodes), 2):
        _refresh(nodes, head, head + 1)
    for move in range(sweeps * tasks):
        # Visiting tasks in turn, a few moves at a time, keeps their routes in the processor's cache.
        task = (move >> 2) % tasks
        state = _draw(state)
        kind = int(state >> np.uint64(60))
        allowed = -temperature * np.log((_below(state, 2**24) + 1) / 2**24)
        spare = max(late_limit - late, 0)
        low, high = _partners(near[task], int(state >> np.uint64(56)) & 15, spare + nodes[task].late > 0, len(hosts))
        state = _draw(state)
        host = hosts[low + _below(state, high - low)]
        dice = int(state >> np.uint64(48))
        if host < tasks and dice & 3 == 0:
            host = nodes[host].previous
        if kind < _RELEVEL_BELOW:
            late += _relevel(routes, task, dice % routes.ticks.shape[1], spare, allowed)
        elif kind < _OR_OPT_BELOW or nodes[host].head == nodes[task].head:
            late += _or_opt(routes, task, (dice >> 2) % (2 * _OR_OPT_PLACES + 1) - _OR_OPT_PLACES, spare, allowed)
        elif kind < _TWO_OPT_BELOW:
            late += _two_opt_star(routes, task, host, spare, allowed)
        elif kind < _SWAP_BELOW and nodes[host].next < tasks:
            late += _swap(routes, task, nodes[host].next, spare, allowed)
        else:
            late += _relocate(routes, task, host, spare, allowed)


@leaf
def read_starts(nodes: Rows, shares: Floats, start: Ints) -> None:
    """Write each task's `start`. Each route begins at its share of the range in which it is shortest."""
    tasks = len(start)
    for route in range(len(shares)):
        head = nodes[tasks + 2 * route]
        now = head.after.earliest
        if head.after.latest < FAR // 2:
            now += int(shares[route] * (head.after.latest - now))
        task = head.next
        while task < tasks:
            start[task] = max(now, nodes[task].arrival)
            now = start[task] + nodes[task].alone.duration
            task = nodes[task].next
