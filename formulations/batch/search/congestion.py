"""The kernels of negotiated congestion: a task's best place when it may overfill the resources, at a price.

A row whose load is x units over its capacity costs, in each tick, max(0, λ + ρx)² / 2ρ, which is the augmented
Lagrangian of its constraint (Rockafellar, 1973), and a toll for each unit over. The toll is charged for some more ticks
wherever the excess rises or falls, as an overlap of a few seconds is otherwise too cheap to be worth mending.
"""

from typing import NamedTuple

import numpy as np

from wattbound.core.kernel import inner, leaf
from wattbound.core.schema import Floats, Ints, Records
from wattbound.formulations.batch.search.profile import Profile, add, meets_an_excess, step_at

BIDDER = np.dtype(
    [
        ("first_mode", np.int64),
        ("stop_mode", np.int64),
        ("mode", np.int64),  # negative until it has a place
        ("start", np.int64),
        ("reach", np.int64),  # how many ticks it looks to either side of its start
        ("stride", np.int64),  # if not 0, it starts only at every so many ticks from its earliest
        ("temperature", np.float64),
    ],
    align=True,
)
# A step as one mode sees it. It would pay `rate` in each tick, and `sum` from the first step seen up to this one. The
# rest is what an edge of its run adds: a start at this tick, an end at this tick, or either inside the step.
SEEN = np.dtype(
    [("tick", np.int64), *((name, np.float64) for name in ("sum", "rate", "at_start", "at_end", "inside", "noise"))],
    align=True,
)
NOISE_DRAWS = 4096


class Market(NamedTuple):
    """The terms of a sweep.

    Attributes:
        price, toll: By cell and row, for a unit in a tick: λ, and the toll.
        stiffness: By row, ρ.
        margin: By cell and row, the units that λ aims to keep free.
        edge_ticks: For how many ticks the toll is charged where the excess changes.
        late_price: That of a tick of lateness.
        noise: NOISE_DRAWS numbers from which a task gets one for each cell, so that it draws its place by Gibbs' rule.
        seen: Room for a SEEN record for each step.
    """

    price: Floats
    toll: Floats
    stiffness: Floats
    margin: Floats
    edge_ticks: float
    late_price: float
    noise: Floats
    seen: Records


@leaf
def sweep(profile: Profile, market: Market, bidders: Records, order: Ints, draws: Ints, only_overfull: bool) -> int:
    """Each task in `order` takes its best place, in its own mode or one other. Returns the steps that were seen.

    `draws` has a random number for each turn.
    """
    work = 0
    for turn in range(len(order)):
        bidder = bidders[order[turn]]
        was_in, was_at = bidder["mode"], bidder["start"]
        if was_in >= 0:
            if only_overfull and not meets_an_excess(profile, was_in, was_at, was_at + profile.modes[was_in]["ticks"]):
                continue
            add(profile, was_in, was_at, -1)
        other = bidder["first_mode"] + draws[turn] % (bidder["stop_mode"] - bidder["first_mode"])
        least = np.inf
        for mode in range(bidder["first_mode"], bidder["stop_mode"]):
            record = profile.modes[mode]
            if record["latest"] < record["earliest"] or (was_in >= 0 and mode != was_in and mode != other):
                continue
            middle = min(max(was_at, record["earliest"]), record["latest"])
            low = max(record["earliest"], middle - bidder["reach"])
            high = min(record["latest"], middle + bidder["reach"])
            work += look(profile, market, mode, low, high + record["ticks"], bidder["temperature"], draws[turn] + mode)
            start, least = _best_start(market, record, low, high, bidder["stride"], least)
            if start >= 0:
                bidder["mode"], bidder["start"] = mode, start
        add(profile, bidder["mode"], bidder["start"], 1)
    return work


@inner
def look(profile: Profile, market: Market, mode: int, begin: int, end: int, temperature: float, draw: int) -> int:
    """Fill `market.seen` with the steps that hold the ticks from `begin` to `end`, and return how many they are."""
    steps = profile.steps
    seen = market.seen
    rates = profile.curves.rates
    tariff = np.uint64(profile.modes[mode]["tariff"])
    watts = profile.modes[mode]["watts"]
    first = step_at(profile, begin)
    count = 0
    for term in range(profile.row.shape[1]):
        row = np.uint64(profile.row[mode, term])
        demand = profile.demand[mode, term]
        if term and not demand:
            continue
        stiffness = market.stiffness[row]
        half_softness = 0.5 / stiffness
        room_before = profile.room[steps[first]["previous"], row] if first else 0
        step = np.uint64(first)
        count = 0
        while steps[step]["tick"] <= end:
            cell = np.uint64(steps[step]["cell"])
            room = profile.room[step, row]
            entry = seen[np.uint64(count)]
            if term == 0:
                jump = room_before - room
                switching = profile.switching[row, cell]
                entry["tick"] = steps[step]["tick"]
                entry["sum"] = 0
                entry["rate"] = watts * rates[tariff, cell]
                entry["at_start"] = switching * (abs(jump + demand) - abs(jump))
                entry["at_end"] = switching * (abs(jump - demand) - abs(jump))
                entry["inside"] = switching * demand
                entry["noise"] = temperature * market.noise[(draw + steps[step]["cell"]) & (NOISE_DRAWS - 1)]
            without = market.price[cell, row] - stiffness * room
            with_it = max(without + stiffness * demand, 0.0)
            without = max(without, 0.0)
            entry["rate"] += demand * rates[row, cell] + (with_it - without) * (with_it + without) * half_softness
            if demand > min(room, room_before):
                toll = market.toll[cell, row]
                over, over_before = max(-room, 0), max(-room_before, 0)
                worse = max(demand - room, 0)
                worse_before = max(demand - room_before, 0)
                edge_toll = toll * market.edge_ticks
                edge = abs(over - over_before)
                passing = edge_toll * (abs(worse - worse_before) - edge)
                entry["rate"] += toll * (worse - over)
                entry["sum"] += passing
                entry["at_start"] += edge_toll * (abs(worse - over_before) - edge)
                entry["at_end"] += edge_toll * (abs(over - worse_before) - edge) - passing
                entry["inside"] += edge_toll * (worse - over)
            room_before = room
            step = np.uint64(steps[step]["next"])
            count += 1
        seen[count]["tick"] = steps[step]["tick"]
    total = 0.0
    for place in range(count):
        entry = seen[place]
        total += entry["sum"]
        entry["sum"] = total
        total += entry["rate"] * (seen[place + 1]["tick"] - entry["tick"])
    return count


@inner
def _best_start(market: Market, mode: np.void, low: int, high: int, stride: int, beat: float) -> tuple[int, float]:
    """The cheapest start from `low` to `high` in the steps just seen, and its cost; or −1, if none is below `beat`."""
    seen = market.seen
    length = mode["ticks"]
    due = mode["due"]
    best = -1
    # The steps that hold the run's start and its end. Unsigned indices spare the check for a negative one.
    first = last = np.uint64(0)
    one = np.uint64(1)
    start = low
    while seen[last + one]["tick"] <= start + length:
        last += one
    while True:
        head, tail = seen[first], seen[last]
        into_head = start - head["tick"]
        into_tail = start + length - tail["tick"]
        at_start, at_end = head["at_start"], tail["at_end"]
        in_head = head["inside"] - head["rate"] * into_head
        in_tail = tail["inside"] + tail["rate"] * into_tail
        cost = (in_head if into_head else at_start) + (in_tail if into_tail else at_end)
        cost += tail["sum"] - head["sum"] + head["noise"] + market.late_price * max(start - due, 0)
        if cost < beat:
            best, beat = start, cost
        if start == high:
            return best, beat
        if stride:
            start = min(high, start + stride)
            while seen[first + one]["tick"] <= start:
                first += one
            while seen[last + one]["tick"] <= start + length:
                last += one
            continue
        by_head = seen[first + one]["tick"]
        by_tail = seen[last + one]["tick"] - length
        start = min(min(due if start < due else high, high), min(by_head, by_tail))
        first += np.uint64(by_head == start)
        last += np.uint64(by_tail == start)


@leaf
def raise_prices(profile: Profile, market: Market, pace: float, excess: Floats) -> None:
    """Each λ becomes the mean of max(0, λ + pace × ρ(x + margin)) over its cell.

    `excess` gets each cell's unit-ticks over the capacity. The margin counts only where it had some before. The last
    cell never ends, and has no price.
    """
    steps, ticks = profile.steps, profile.curves.ticks
    for row in range(excess.shape[1]):
        for cell in range(len(ticks)):
            # Without an excess, a job that takes a whole row would drive the price up without end.
            margin = market.margin[cell, row] if excess[cell, row] else 0.0
            total = excess[cell, row] = 0.0
            step = cell
            while step != cell + 1:
                following = steps[step]["next"]
                room = profile.room[step, row]
                length = float(steps[following]["tick"] - steps[step]["tick"])
                excess[cell, row] += length * max(-room, 0)
                rise = pace * market.stiffness[row] * (margin - room)
                total += length * max(market.price[cell, row] + rise, 0.0)
                step = following
            if cell + 1 < len(ticks):
                market.price[cell, row] = total / (ticks[cell + 1] - ticks[cell])
