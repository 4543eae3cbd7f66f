"""Kernels of the offline search. A spell is a route through tasks, as in vehicle routing with time windows.

A segment of a route is summed up by its least duration and the range of starts that achieve it, and two segments join
in constant time (Vidal et al., 2013). So a move is priced without walking its routes, and the tasks around it slide to
suit it for free. The moves are relocate, swap, 2-opt* and or-opt, each with the best level for the task that moves.
"""

from typing import NamedTuple

import numpy as np

from wattbound.core.kernel import leaf
from wattbound.core.schema import Floats, Ints

FAR = 2**60
# Columns of `nodes`. Tasks come first, and then each route's head and tail. OWN, BEFORE and AFTER each begin the three
# columns of a segment: the node alone, from the head through the node, and from the node through the tail.
# They are NumPy integers so that numba compiles one version of a kernel that takes them, not one for each.
OWN, BEFORE, AFTER = np.array([0, 3, 6])
DURATION, EARLIEST, LATEST = range(3)
PREVIOUS, NEXT, HEAD, LEVEL, LATE, ARRIVAL, DEADLINE = range(9, 16)
COLUMNS = 16
# Columns of `near`: places in the list of nodes by time.
NEAR_ARRIVAL, NEAR_START, NEAR_DEADLINE = range(3)
# Of 16 draws, those below each figure choose that move, and the rest relocate.
_RELEVEL_BELOW, _OR_OPT_BELOW, _TWO_OPT_BELOW, _SWAP_BELOW = 1, 2, 7, 11
# Of 16 draws, those below each figure take a partner near the task's start, within its window, or soon after its
# deadline. The last takes one at any later time.
_NEAR_BELOW, _WINDOW_BELOW, _SOON_BELOW = 8, 14, 15
_SOON_PLACES, _OR_OPT_PLACES = 32, 3


class Prices(NamedTuple):
    """In watt-ticks: for a tick of a spell, for a spell, and for a late task."""

    idle: float
    switch: float
    lateness: float


class Segment(NamedTuple):
    """It is impossible if its earliest start is after its latest."""

    duration: int
    earliest: int
    latest: int


@leaf
def _get(nodes: Ints, node: int, part: int) -> Segment:
    return Segment(nodes[node, part + DURATION], nodes[node, part + EARLIEST], nodes[node, part + LATEST])


@leaf
def _put(nodes: Ints, node: int, part: int, segment: Segment) -> None:
    nodes[node, part + DURATION], nodes[node, part + EARLIEST], nodes[node, part + LATEST] = segment


@leaf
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


@leaf
def _alone(nodes: Ints, ticks: Ints, task: int, level: int, late: int) -> Segment:
    length = ticks[task, level]
    return Segment(length, nodes[task, ARRIVAL], FAR if late else nodes[task, DEADLINE] - length)


@leaf
def _price(prices: Prices, route: Segment) -> float:
    """An empty route is free, unless its server is on at tick 0 and so must still shut down."""
    if route.earliest > route.latest:
        return np.inf
    return prices.idle * route.duration + (prices.switch if route.duration > 0 or route.latest == 0 else 0.0)


@leaf
def _present(nodes: Ints, prices: Prices, node: int) -> float:
    route = _get(nodes, nodes[node, HEAD], AFTER)
    return _price(prices, route) if route.earliest <= route.latest else 0.0


@leaf
def _own_price(nodes: Ints, extra: Floats, prices: Prices, task: int) -> float:
    return extra[task, nodes[task, LEVEL]] + prices.lateness * nodes[task, LATE]


@leaf
def _fit(
    nodes: Ints, ticks: Ints, extra: Floats, prices: Prices, before: Segment, task: int, after: Segment, spare: int
) -> tuple[float, int, int]:
    """The least price of a route with the task between two segments, and the task's level and lateness for it."""
    best, best_level, best_late = np.inf, 0, 0
    start = max(before.earliest + before.duration, nodes[task, ARRIVAL])
    for level in range(ticks.shape[1]):
        end = start + ticks[task, level]
        if end <= after.latest:
            for late in range(1 if end > nodes[task, DEADLINE] else 0, 2 if spare > 0 else 1):
                route = _join(_join(before, _alone(nodes, ticks, task, level, late)), after)
                price = _price(prices, route) + extra[task, level] + prices.lateness * late
                if price < best:
                    best, best_level, best_late = price, level, late
    return best, best_level, best_late


@leaf
def _set(nodes: Ints, ticks: Ints, task: int, level: int, late: int) -> int:
    """Give a task its level and lateness, and return the change in the number of late tasks."""
    change = late - nodes[task, LATE]
    nodes[task, LEVEL], nodes[task, LATE] = level, late
    _put(nodes, task, OWN, _alone(nodes, ticks, task, level, late))
    return change


@leaf
def _link(nodes: Ints, first: int, second: int) -> None:
    nodes[first, NEXT], nodes[second, PREVIOUS] = second, first


@leaf
def _refresh(nodes: Ints, first: int, last: int) -> None:
    """Bring a route up to date after a change that lies between the nodes `first` and `last`."""
    segment, head, node = _get(nodes, first, BEFORE), nodes[first, HEAD], nodes[first, NEXT]
    while node >= 0:
        segment = _join(segment, _get(nodes, node, OWN))
        _put(nodes, node, BEFORE, segment)
        nodes[node, HEAD], node = head, nodes[node, NEXT]
    segment, node = _get(nodes, last, AFTER), nodes[last, PREVIOUS]
    while node >= 0:
        segment = _join(_get(nodes, node, OWN), segment)
        _put(nodes, node, AFTER, segment)
        node = nodes[node, PREVIOUS]


@leaf
def _before(nodes: Ints, node: int) -> Segment:
    return _get(nodes, node, BEFORE)


@leaf
def _after(nodes: Ints, node: int) -> Segment:
    return _get(nodes, node, AFTER)


@leaf
def _relocate(
    nodes: Ints, ticks: Ints, extra: Floats, prices: Prices, task: int, host: int, spare: int, allowed: float
) -> int:
    """Move the task to just after `host`, in another route."""
    previous, following, next_to_host = nodes[task, PREVIOUS], nodes[task, NEXT], nodes[host, NEXT]
    spare += nodes[task, LATE]
    new, level, late = _fit(nodes, ticks, extra, prices, _before(nodes, host), task, _after(nodes, next_to_host), spare)
    if new == np.inf:
        return 0
    new += _price(prices, _join(_before(nodes, previous), _after(nodes, following)))
    old = _present(nodes, prices, task) + _present(nodes, prices, host) + _own_price(nodes, extra, prices, task)
    if new - old > allowed:
        return 0
    change = _set(nodes, ticks, task, level, late)
    _link(nodes, previous, following)
    _link(nodes, host, task)
    _link(nodes, task, next_to_host)
    _refresh(nodes, previous, following)
    _refresh(nodes, host, next_to_host)
    return change


@leaf
def _swap(nodes: Ints, ticks: Ints, extra: Floats, prices: Prices, a: int, b: int, spare: int, allowed: float) -> int:
    """Exchange two tasks of different routes."""
    before_a, after_a, before_b, after_b = nodes[a, PREVIOUS], nodes[a, NEXT], nodes[b, PREVIOUS], nodes[b, NEXT]
    spare += nodes[a, LATE] + nodes[b, LATE]
    new, level_a, late_a = _fit(nodes, ticks, extra, prices, _before(nodes, before_b), a, _after(nodes, after_b), spare)
    if new == np.inf:
        return 0
    spare -= late_a
    add, level_b, late_b = _fit(nodes, ticks, extra, prices, _before(nodes, before_a), b, _after(nodes, after_a), spare)
    old = _present(nodes, prices, a) + _own_price(nodes, extra, prices, a)
    if new + add - old - _present(nodes, prices, b) - _own_price(nodes, extra, prices, b) > allowed:
        return 0
    change = _set(nodes, ticks, a, level_a, late_a) + _set(nodes, ticks, b, level_b, late_b)
    for first, second in ((before_b, a), (a, after_b), (before_a, b), (b, after_a)):
        _link(nodes, first, second)
    _refresh(nodes, before_a, after_a)
    _refresh(nodes, before_b, after_b)
    return change


@leaf
def _two_opt_star(
    nodes: Ints, ticks: Ints, extra: Floats, prices: Prices, task: int, host: int, spare: int, allowed: float
) -> int:
    """Exchange the ends of two routes, so that the task follows `host`. This also splits and merges spells."""
    previous, following, next_to_host = nodes[task, PREVIOUS], nodes[task, NEXT], nodes[host, NEXT]
    other = _price(prices, _join(_before(nodes, previous), _after(nodes, next_to_host)))
    if other == np.inf:
        return 0
    spare += nodes[task, LATE]
    new, level, late = _fit(nodes, ticks, extra, prices, _before(nodes, host), task, _after(nodes, following), spare)
    old = _present(nodes, prices, task) + _present(nodes, prices, host) + _own_price(nodes, extra, prices, task)
    if new + other - old > allowed:
        return 0
    change = _set(nodes, ticks, task, level, late)
    _link(nodes, host, task)
    _link(nodes, previous, next_to_host)
    _refresh(nodes, host, following)
    _refresh(nodes, previous, next_to_host)
    return change


@leaf
def _or_opt(
    nodes: Ints, ticks: Ints, extra: Floats, prices: Prices, task: int, places: int, spare: int, allowed: float
) -> int:
    """Move the task a few places along its own route, or none, at its best level."""
    previous, following = nodes[task, PREVIOUS], nodes[task, NEXT]
    left, right, before, after = previous, following, _before(nodes, previous), _after(nodes, following)
    for _ in range(abs(places)):
        if places > 0 and right < len(ticks):
            before, left, right = _join(before, _get(nodes, right, OWN)), right, nodes[right, NEXT]
            after = _after(nodes, right)
        elif places < 0 and left < len(ticks):
            after, right, left = _join(_get(nodes, left, OWN), after), left, nodes[left, PREVIOUS]
            before = _before(nodes, left)
    new, level, late = _fit(nodes, ticks, extra, prices, before, task, after, spare + nodes[task, LATE])
    unchanged = left == previous and level == nodes[task, LEVEL] and late == nodes[task, LATE]
    if unchanged or new - _present(nodes, prices, task) - _own_price(nodes, extra, prices, task) > allowed:
        return 0
    change = _set(nodes, ticks, task, level, late)
    for first, second in ((previous, following), (left, task), (task, right)):
        _link(nodes, first, second)
    _refresh(nodes, previous if places > 0 else left, right if places > 0 else following)
    return change


@leaf
def _relevel(
    nodes: Ints, ticks: Ints, extra: Floats, prices: Prices, task: int, level: int, spare: int, allowed: float
) -> int:
    """Give the task this level, and the next task whichever level then suits it."""
    previous, partner = nodes[task, PREVIOUS], nodes[task, NEXT]
    if partner >= len(ticks) or level == nodes[task, LEVEL]:
        return 0
    before = _join(_before(nodes, previous), _alone(nodes, ticks, task, level, nodes[task, LATE]))
    after = _after(nodes, nodes[partner, NEXT])
    new, partner_level, late = _fit(nodes, ticks, extra, prices, before, partner, after, spare + nodes[partner, LATE])
    old = _present(nodes, prices, task) + _own_price(nodes, extra, prices, partner)
    if new + extra[task, level] - extra[task, nodes[task, LEVEL]] - old > allowed:
        return 0
    _set(nodes, ticks, task, level, nodes[task, LATE])
    change = _set(nodes, ticks, partner, partner_level, late)
    _refresh(nodes, previous, nodes[partner, NEXT])
    return change


@leaf
def _draw(state: np.uint64) -> np.uint64:
    """Marsaglia's xorshift generator, which is several times as fast as NumPy's here."""
    state ^= state << np.uint64(13)
    state ^= state >> np.uint64(7)
    return state ^ (state << np.uint64(17))


@leaf
def _below(bits: np.uint64, count: int) -> int:
    return int(((bits & np.uint64(0xFFFFFFFF)) * np.uint64(count)) >> np.uint64(32))


@leaf
def anneal(
    nodes: Ints,
    ticks: Ints,
    extra: Floats,
    prices: Prices,
    temperature: float,
    hosts: Ints,
    near: Ints,
    late_limit: int,
    sweeps: int,
    seed: int,
) -> None:
    """Try `sweeps` moves for each task.

    `hosts` lists tasks and heads by time, and a row of `near` holds the places in it of a task's arrival, start and
    deadline. `extra` is the energy of each task and level above idling for as long.
    """
    # The generator's state must not be 0, and should have high bits from the start.
    tasks, state = len(ticks), np.uint64(seed + 1) * np.uint64(0x9E3779B97F4A7C15)
    late = 0
    for task in range(tasks):
        _set(nodes, ticks, task, nodes[task, LEVEL], nodes[task, LATE])
        late += nodes[task, LATE]
    for head in range(tasks, len(nodes), 2):
        _refresh(nodes, head, head + 1)
    for move in range(sweeps * tasks):
        # Visiting tasks in turn, a few moves at a time, keeps their routes in the processor's cache.
        task = (move >> 2) % tasks
        state = _draw(state)
        kind, mode = int(state >> np.uint64(60)), int(state >> np.uint64(56)) & 15
        allowed = -temperature * np.log((_below(state, 2**24) + 1) / 2**24)
        spare = max(late_limit - late, 0)
        state = _draw(state)
        if mode < _NEAR_BELOW:
            reach = 2 + (1 << mode) // 8
            low, high = near[task, NEAR_START] - reach, near[task, NEAR_START] + reach
        elif mode < _WINDOW_BELOW or spare + nodes[task, LATE] == 0:
            low, high = near[task, NEAR_ARRIVAL] - 2, near[task, NEAR_DEADLINE] + 2
        else:
            low, high = (
                near[task, NEAR_DEADLINE],
                near[task, NEAR_DEADLINE] + (_SOON_PLACES if mode < _SOON_BELOW else len(hosts)),
            )
        low, high = min(max(low, 0), len(hosts) - 1), min(high, len(hosts))
        host = hosts[low + _below(state, high - low)]
        dice = int(state >> np.uint64(48))
        if host < tasks and dice & 3 == 0:
            host = nodes[host, PREVIOUS]
        if kind < _RELEVEL_BELOW:
            late += _relevel(nodes, ticks, extra, prices, task, dice % ticks.shape[1], spare, allowed)
        elif kind < _OR_OPT_BELOW or nodes[host, HEAD] == nodes[task, HEAD]:
            places = (dice >> 2) % (2 * _OR_OPT_PLACES + 1) - _OR_OPT_PLACES
            late += _or_opt(nodes, ticks, extra, prices, task, places, spare, allowed)
        elif kind < _TWO_OPT_BELOW:
            late += _two_opt_star(nodes, ticks, extra, prices, task, host, spare, allowed)
        elif kind < _SWAP_BELOW and nodes[host, NEXT] < tasks:
            late += _swap(nodes, ticks, extra, prices, task, nodes[host, NEXT], spare, allowed)
        else:
            late += _relocate(nodes, ticks, extra, prices, task, host, spare, allowed)


@leaf
def read_starts(nodes: Ints, shares: Floats, start: Ints) -> None:
    """Start each route at the given share of the range in which it is shortest."""
    tasks = len(start)
    for route in range(len(shares)):
        _, earliest, latest = _after(nodes, tasks + 2 * route)
        now = earliest + (int(shares[route] * (latest - earliest)) if latest < FAR // 2 else 0)
        task = nodes[tasks + 2 * route, NEXT]
        while task < tasks:
            start[task] = max(now, nodes[task, ARRIVAL])
            now, task = start[task] + nodes[task, OWN], nodes[task, NEXT]
