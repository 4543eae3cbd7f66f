"""The kernels that put jobs of one node on labels, by best fit and by ruin and recreate.

A job on a label pays for what it adds, and for the node in each tick in which no other job holds it. Labels are not
limited, but the nodes that they hold come out of the profile.
"""

from typing import NamedTuple

import numpy as np

from wattbound.core.cells import cell_of
from wattbound.core.kernel import Rows, fields, inner, leaf
from wattbound.core.schema import Floats, Ints
from wattbound.formulations.batch.search.profile import (
    Profile,
    add_between,
    add_stint,
    meets_an_excess,
    rate_in,
    step_at,
)

NONE = -1
# A job on one label. It has the modes from `first_mode` to just before `stop_mode`, and must end by `last_end`. The
# tenants of a label are linked by `next`, in order of their starts. One that `is_fixed` never moves.
TENANT = fields("first_mode", "stop_mode", "mode", "start", "end", "last_end", "label", "next", is_fixed=np.bool_)
# A label's first tenant, the lead row of its partition, and ticks between which all of its tenants run.
LABEL = fields("first", "row", "begin", "end")
# A tenant's start or end.
EVENT = fields("tick", "tenant", "sign")
# A step of the profile, as one mode sees it: what it would pay in each tick, and has paid so far, if the node is held
# anyway and if it is not.
PRICE = fields(held_rate=np.float64, held_sum=np.float64, empty_rate=np.float64, empty_sum=np.float64)
# A step of one label. So many steps before it have no room, and so many holds have begun and ended by its tick.
STRETCH = fields("full", "begun", "ended", is_full=np.bool_, waste_rate=np.float64, offset=np.float64)
# Where a tenant was, or could be.
PLACE = fields("tenant", "mode", "start", "label", cost=np.float64, key=np.float64)
MOST_TAKEN = 16
# A move takes tenants from up to so many labels, and one that is put back looks at so many.
_RUINED_LABELS, _LOOKED_AT = 3, 24
# A tenant is charged this share of the price of what it leaves unused on a held node, so that it takes the fullest.
_WASTE_SHARE = 0.02
# The candidates that do not depend on a label: the window's ends, the old start, and the two that are cheapest.
_COMMON_STARTS = 5


class Tenancy(NamedTuple):
    """In the profile, mode m is what a tenant adds, and mode m + `len(needs)` is the node that it holds.

    Attributes:
        tenants, labels: TENANT and LABEL records.
        needs: By mode and term of the profile, what a tenant takes of its node.
        toll: The price of a tick in which the profile has no room.
        used_labels: One number: no label from there on has had a tenant.
        The others are room for the kernels' work: `price_ticks` and `prices` for each step of the profile; `events`,
        `stretch_ticks` and `stretches` for two of each tenant; `taken` for a move; and `best` for one place.
    """

    tenants: Rows
    labels: Rows
    needs: Ints
    toll: float
    used_labels: Ints
    price_ticks: Ints
    prices: Rows
    events: Rows
    stretch_ticks: Ints
    stretches: Rows
    load: Ints
    starts: Ints
    taken: Rows
    best: Rows

    @classmethod
    def of(cls, profile: Profile, tenants: Rows, needs: Ints, labels: int, toll: float) -> "Tenancy":
        """With so many labels, and one more for each tenant. No tenant is on its label yet."""
        empty = np.zeros(labels + len(tenants), LABEL)
        empty["first"] = NONE
        steps = len(profile.steps) + 1
        events = 2 * len(tenants) + 2
        return cls(
            tenants,
            empty,
            needs,
            toll,
            used_labels=np.array([labels]),
            price_ticks=np.zeros(steps, np.int64),
            prices=np.zeros(steps, PRICE),
            events=np.zeros(events, EVENT),
            stretch_ticks=np.zeros(events, np.int64),
            stretches=np.zeros(events, STRETCH),
            load=np.zeros(needs.shape[1], np.int64),
            starts=np.zeros(_COMMON_STARTS, np.int64),
            taken=np.zeros(MOST_TAKEN, PLACE),
            best=np.zeros(1, PLACE),
        )


@leaf
def link_all(profile: Profile, tenancy: Tenancy, order: Ints) -> None:
    """Put these tenants on their labels. The profile has them already. It is quickest if the latest come first."""
    for tenant in order:
        _link(profile, tenancy, tenant)


@leaf
def settle(profile: Profile, tenancy: Tenancy, order: Ints, are_in: bool) -> int:
    """Give each of these tenants its best label. It keeps its mode and start, unless the profile has no room there.

    If they `are_in` the profile, only those in overfull steps move. Returns how many had to look elsewhere.
    """
    best = tenancy.best[0]
    moved = 0
    for tenant in order:
        if not are_in:
            _find_a_place(profile, tenancy, tenant, 0, len(tenancy.labels))
            _put(profile, tenancy, tenant, best["mode"], best["start"], best["label"])
        if _is_in_the_way(profile, tenancy, tenant):
            _take(profile, tenancy, tenant)
            _find_a_place(profile, tenancy, tenant, tenancy.tenants[tenant]["last_end"], len(tenancy.labels))
            _put(profile, tenancy, tenant, best["mode"], best["start"], best["label"])
            moved += 1
    return moved


@leaf
def repack(profile: Profile, tenancy: Tenancy, leaders: Ints, reaches: Ints, allowances: Floats, seed: int) -> int:
    """One move for each leader, in which tenants look so far from their starts, and the cost may rise by so much.

    The profile must not be overfull. Returns how many tenants were taken out.
    """
    np.random.seed(seed)
    best, taken = tenancy.best[0], tenancy.taken
    work = 0
    for move in range(len(leaders)):
        count, change = _ruin(profile, tenancy, leaders[move])
        fits = True
        put_back = 0
        while fits and put_back < count:
            longest = 0
            for place in range(count):
                if taken[place]["key"] > taken[longest]["key"]:
                    longest = place
            taken[longest]["key"] = -1
            tenant = taken[longest]["tenant"]
            _find_a_place(profile, tenancy, tenant, reaches[move], _LOOKED_AT)
            change += _put(profile, tenancy, tenant, best["mode"], best["start"], best["label"])
            fits = not _is_in_the_way(profile, tenancy, tenant)
            put_back += 1
        if not fits or change > allowances[move]:
            for place in range(count):
                if taken[place]["key"] < 0:
                    _take(profile, tenancy, taken[place]["tenant"])
            for place in range(count):
                old = taken[place]
                _put(profile, tenancy, old["tenant"], old["mode"], old["start"], old["label"])
        work += put_back
    return work


@inner
def _ruin(profile: Profile, tenancy: Tenancy, leader: int) -> tuple[int, float]:
    """Take out the leader and tenants that run with it, on a few labels. Returns how many, and the change."""
    tenants, labels = tenancy.tenants, tenancy.labels
    begin = tenants[leader]["start"]
    end = tenants[leader]["end"]
    label = tenants[leader]["label"]
    change = _note_and_take(profile, tenancy, leader, 0)
    count = 1
    ruined = 1 + int(_RUINED_LABELS * np.random.random())
    for turn in range(ruined):
        most = count + (MOST_TAKEN - count) // (ruined - turn)
        other = labels[label]["first"]
        while other != NONE and count < most:
            record = tenants[other]
            following = record["next"]
            is_long = record["end"] - record["start"] >= (end - begin) * np.random.random() ** 4
            if not record["is_fixed"] and record["start"] < end and record["end"] > begin and is_long:
                change += _note_and_take(profile, tenancy, other, count)
                count += 1
            other = following
        for _ in range(tenancy.used_labels[0]):
            label = int(tenancy.used_labels[0] * np.random.random())
            if labels[label]["first"] != NONE and labels[label]["begin"] < end and labels[label]["end"] > begin:
                break
    return count, change


@inner
def _note_and_take(profile: Profile, tenancy: Tenancy, tenant: int, place: int) -> float:
    record = tenancy.tenants[tenant]
    note = tenancy.taken[place]
    note["tenant"] = tenant
    note["mode"] = record["mode"]
    note["start"] = record["start"]
    note["label"] = record["label"]
    width = tenancy.needs[record["mode"], 0] + 1
    note["key"] = (record["end"] - record["start"]) * np.sqrt(width) * (0.5 + np.random.random())
    return _take(profile, tenancy, tenant)


@inner
def _is_in_the_way(profile: Profile, tenancy: Tenancy, tenant: int) -> bool:
    """Whether the power cap is broken while it runs, or the nodes are overfull while it holds one alone."""
    record = tenancy.tenants[tenant]
    node = record["mode"] + len(tenancy.needs)
    if meets_an_excess(profile, record["mode"], record["start"], record["end"]):
        return True
    begin, end, other = _next_empty(tenancy, tenant, tenancy.labels[record["label"]]["first"], record["start"])
    while begin < end:
        if meets_an_excess(profile, node, begin, end):
            return True
        begin, end, other = _next_empty(tenancy, tenant, other, end)
    return False


@inner
def _next_empty(tenancy: Tenancy, tenant: int, other: int, tick: int) -> tuple[int, int, int]:
    """The first stretch of the tenant's run, from this tick on, in which no `other` or later tenant holds its label.

    Also returns the tenant from which to go on.
    """
    tenants = tenancy.tenants
    until = tenancy.tenants[tenant]["end"]
    while other != NONE and (other == tenant or tenants[other]["start"] <= tick):
        if other != tenant:
            tick = max(tick, tenants[other]["end"])
        other = tenants[other]["next"]
    return tick, until if other == NONE else min(until, tenants[other]["start"]), other


@inner
def _hold(profile: Profile, tenancy: Tenancy, tenant: int, sign: int) -> float:
    """Add or remove the node wherever the tenant holds it alone."""
    record = tenancy.tenants[tenant]
    node = record["mode"] + len(tenancy.needs)
    cost = 0.0
    begin, end, other = _next_empty(tenancy, tenant, tenancy.labels[record["label"]]["first"], record["start"])
    while begin < end:
        cost += add_between(profile, node, step_at(profile, begin), step_at(profile, end), sign)
        begin, end, other = _next_empty(tenancy, tenant, other, end)
    return cost


@inner
def _link(profile: Profile, tenancy: Tenancy, tenant: int) -> None:
    tenants = tenancy.tenants
    record = tenants[tenant]
    label = tenancy.labels[record["label"]]
    before, after = NONE, label["first"]
    is_first = after == NONE
    label["row"] = profile.row[record["mode"], 0]
    label["begin"] = record["start"] if is_first else min(label["begin"], record["start"])
    label["end"] = record["end"] if is_first else max(label["end"], record["end"])
    while after != NONE and tenants[after]["start"] < record["start"]:
        before, after = after, tenants[after]["next"]
    record["next"] = after
    if before == NONE:
        label["first"] = tenant
    else:
        tenants[before]["next"] = tenant
    tenancy.used_labels[0] = max(tenancy.used_labels[0], record["label"] + 1)


@inner
def _put(profile: Profile, tenancy: Tenancy, tenant: int, mode: int, start: int, label: int) -> float:
    record = tenancy.tenants[tenant]
    record["mode"] = mode
    record["start"] = start
    record["end"] = start + profile.modes[mode]["ticks"]
    record["label"] = label
    _link(profile, tenancy, tenant)
    return add_stint(profile, mode, start, record["end"], 1) + _hold(profile, tenancy, tenant, 1)


@inner
def _take(profile: Profile, tenancy: Tenancy, tenant: int) -> float:
    tenants = tenancy.tenants
    record = tenants[tenant]
    cost = _hold(profile, tenancy, tenant, -1) + add_stint(profile, record["mode"], record["start"], record["end"], -1)
    label = tenancy.labels[record["label"]]
    before = label["first"]
    if before == tenant:
        label["first"] = record["next"]
        return cost
    while tenants[before]["next"] != tenant:
        before = tenants[before]["next"]
    tenants[before]["next"] = record["next"]
    return cost


@inner
def _find_a_place(profile: Profile, tenancy: Tenancy, tenant: int, reach: int, most_labels: int) -> None:
    """Leave in `best` the cheapest place within `reach` ticks of its start. With no reach, it keeps its mode."""
    record, labels = tenancy.tenants[tenant], tenancy.labels
    tenancy.best[0]["cost"] = np.inf
    unused = 0
    while labels[unused]["first"] != NONE:
        unused += 1
    for mode in range(record["first_mode"], record["stop_mode"]):
        ticks = profile.modes[mode]["ticks"]
        low = max(profile.modes[mode]["earliest"], record["start"] - reach)
        high = min(profile.modes[mode]["latest"], record["last_end"] - ticks, record["start"] + reach)
        if high < low or (reach == 0 and mode != record["mode"]):
            continue
        steps = _price(profile, tenancy, mode, low, high + ticks)
        _list_common_starts(tenancy, steps, low, high, ticks, record["start"])
        _try_label(profile, tenancy, mode, unused, steps)
        used = tenancy.used_labels[0]
        label, looked_at = record["label"] % max(used, 1), 0
        stride = 1 if np.random.random() < 0.5 else used - 1
        for _ in range(used):
            seen = labels[label]
            is_near = seen["first"] != NONE and seen["begin"] <= high + ticks and seen["end"] >= low
            if is_near and seen["row"] == profile.row[mode, 0] and looked_at < most_labels:
                looked_at += _try_label(profile, tenancy, mode, label, steps)
            label += stride - (used if label + stride >= used else 0)


@inner
def _price(profile: Profile, tenancy: Tenancy, mode: int, begin: int, end: int) -> int:
    """Fill `prices` from `begin` to `end`, and return how many steps that takes."""
    node = mode + len(tenancy.needs)
    step = step_at(profile, begin)
    count = 0
    held_sum = empty_sum = 0.0
    while profile.steps[step]["tick"] <= end:
        held_rate = rate_in(profile, mode, profile.steps[step]["cell"])
        empty_rate = held_rate + rate_in(profile, node, profile.steps[step]["cell"])
        for term in range(profile.row.shape[1]):
            room = max(profile.room[step, profile.row[mode, term]], 0)
            extra = profile.demand[mode, term]
            held_rate += tenancy.toll if extra > room else 0.0
            empty_rate += tenancy.toll if extra + profile.demand[node, term] > room else 0.0
        price = tenancy.prices[count]
        tick = max(profile.steps[step]["tick"], begin)
        tenancy.price_ticks[count] = tick
        price["held_rate"] = held_rate
        price["held_sum"] = held_sum
        price["empty_rate"] = empty_rate
        price["empty_sum"] = empty_sum
        step = profile.steps[step]["next"]
        held_sum += held_rate * (profile.steps[step]["tick"] - tick)
        empty_sum += empty_rate * (profile.steps[step]["tick"] - tick)
        count += 1
    return count


@inner
def _paid(tenancy: Tenancy, steps: int, tick: int, is_held: bool) -> float:
    place = cell_of(tenancy.price_ticks[:steps], tick)
    price = tenancy.prices[place]
    into = tick - tenancy.price_ticks[place]
    if is_held:
        return price["held_sum"] + price["held_rate"] * into
    return price["empty_sum"] + price["empty_rate"] * into


@inner
def _list_common_starts(tenancy: Tenancy, steps: int, low: int, high: int, ticks: int, was_at: int) -> None:
    starts = tenancy.starts
    starts[0] = low
    starts[1] = high
    starts[2] = min(max(was_at, low), high)
    for is_held in range(2):
        least = np.inf
        starts[3 + is_held] = low
        for candidate in range(2 * steps):
            start = tenancy.price_ticks[candidate // 2] - ticks * (candidate % 2)
            if low <= start <= high:
                cost = _paid(tenancy, steps, start + ticks, is_held > 0) - _paid(tenancy, steps, start, is_held > 0)
                if cost < least:
                    starts[3 + is_held], least = start, cost


@inner
def _list_events(tenancy: Tenancy, label: int, begin: int, end: int) -> int:
    """The starts and ends of the label's tenants that touch this stretch, in order of time. Returns how many."""
    events = tenancy.events
    count, tenant = 0, tenancy.labels[label]["first"]
    while tenant != NONE and tenancy.tenants[tenant]["start"] <= end:
        record = tenancy.tenants[tenant]
        for side in range(2 if record["end"] >= begin else 0):
            tick = record["end"] if side else max(record["start"], begin)
            place = count
            while place and events[place - 1]["tick"] > tick:
                events[place] = events[place - 1]
                place -= 1
            events[place]["tick"] = tick
            events[place]["tenant"] = tenant
            events[place]["sign"] = -1 if side else 1
            count += 1
        tenant = record["next"]
    return count


@inner
def _list_stretches(profile: Profile, tenancy: Tenancy, mode: int, label: int, steps: int) -> int:
    """Fill `stretches` for the window in `starts`, and return how many they are; or 0, if the label is never of use."""
    begin = tenancy.starts[0]
    end = tenancy.starts[1] + profile.modes[mode]["ticks"]
    events = tenancy.events
    load = tenancy.load
    needs = tenancy.needs
    node = mode + len(needs)
    listed = _list_events(tenancy, label, begin, end)
    unit_rate = _WASTE_SHARE * rate_in(profile, node, cell_of(profile.curves.ticks, begin)) / profile.demand[node, 0]
    for term in range(len(load)):
        load[term] = needs[mode, term]
    count = seen = present = full = begun = ended = 0
    is_of_use = tenancy.labels[label]["first"] == NONE
    tick, paid = begin, 0.0
    while tick <= end:
        was_held = present > 0
        while seen < listed and events[seen]["tick"] == tick:
            present += events[seen]["sign"]
            for term in range(len(load)):
                load[term] += events[seen]["sign"] * needs[tenancy.tenants[events[seen]["tenant"]]["mode"], term]
            seen += 1
        begun += present > 0 and not was_held
        ended += was_held and present == 0
        stretch = tenancy.stretches[count]
        tenancy.stretch_ticks[count] = tick
        stretch["full"] = full
        stretch["begun"] = begun
        stretch["ended"] = ended
        stretch["is_full"] = False
        for term in range(len(load)):
            stretch["is_full"] |= load[term] > profile.demand[node, term]
        stretch["waste_rate"] = unit_rate * (profile.demand[node, 0] - load[0]) if present else 0.0
        stretch["offset"] = paid - _paid(tenancy, steps, tick, present > 0)
        full += stretch["is_full"]
        is_of_use |= present > 0 and not stretch["is_full"]
        following = events[seen]["tick"] if seen < listed else end + 1
        paid = _paid_on_the_label(tenancy, steps, count, min(following, end))
        tick = following
        count += 1
    return count if is_of_use else 0


@inner
def _paid_on_the_label(tenancy: Tenancy, steps: int, place: int, tick: int) -> float:
    stretch = tenancy.stretches[place]
    waste = stretch["waste_rate"] * (tick - tenancy.stretch_ticks[place])
    return stretch["offset"] + waste + _paid(tenancy, steps, tick, stretch["begun"] > stretch["ended"])


@inner
def _try_label(profile: Profile, tenancy: Tenancy, mode: int, label: int, steps: int) -> int:
    """Put the label's best start in `best`, if it is better. Returns 1 if the mode fits on the label at all."""
    count = _list_stretches(profile, tenancy, mode, label, steps)
    stretches, best = tenancy.stretches, tenancy.best[0]
    low = tenancy.starts[0]
    high = tenancy.starts[1]
    ticks = profile.modes[mode]["ticks"]
    node = mode + len(tenancy.needs)
    switching = profile.demand[node, 0] * profile.switching[profile.row[mode, 0], cell_of(profile.curves.ticks, low)]
    fits = 0
    for candidate in range(-_COMMON_STARTS, 2 * count if count else -_COMMON_STARTS):
        if candidate < 0:
            start = tenancy.starts[-1 - candidate]
        else:
            start = tenancy.stretch_ticks[candidate // 2] - ticks * (candidate % 2)
        if start < low or start > high:
            continue
        first = cell_of(tenancy.stretch_ticks[:count], start)
        last = cell_of(tenancy.stretch_ticks[:count], start + ticks - 1)
        if stretches[last]["is_full"] or stretches[last]["full"] > stretches[first]["full"]:
            continue
        fits = 1
        holds_joined = stretches[last]["begun"] - stretches[first]["ended"]
        cost = _paid_on_the_label(tenancy, steps, last, start + ticks) - _paid_on_the_label(
            tenancy, steps, first, start
        )
        cost += 2 * switching * (1 - holds_joined)
        if cost < best["cost"]:
            best["cost"] = cost
            best["mode"] = mode
            best["start"] = start
            best["label"] = label
    return fits
