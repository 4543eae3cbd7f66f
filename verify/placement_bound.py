"""The migration bound and the turnover bound for placement; see docs/bounds/placement.md."""

from bisect import bisect_left, insort
from collections import Counter, defaultdict
from collections.abc import Sequence
from fractions import Fraction
from functools import lru_cache
from itertools import accumulate
from operator import add
from typing import Optional

from .exact import fine_scale, scaled
from .guards import Budget, require_length
from .placement import Certificate, Instance, Server, Servers
from .usage import Usage

# The table's inner loop runs inside `min`, and so is faster than a step.
SUMS_PER_STEP = 8
STEPS_PER_ENTRY = 3
STEPS_TO_FIND_WATTS = 30
CACHED_TABLES = 16


def bound(instance: Instance, certificate: Certificate, budget: Budget) -> Optional[Fraction]:
    """The better of the two bounds, in joules. None means that some segment's VMs cannot fit."""
    proved = _migration_bound(instance, certificate, budget)
    if proved is None or not (certificate.start_prices or certificate.end_prices):
        return proved
    return max(proved, _turnover_bound(instance, certificate, budget))


def _turnover_bound(instance: Instance, certificate: Certificate, budget: Budget) -> Fraction:
    """Any prices are valid, so they are rounded to whole numbers first. Watts are rounded down."""
    starts = Counter(vm.start for vm in instance.vms)
    ends = Counter(vm.end for vm in instance.vms)
    cuts = sorted({*starts, *ends})
    kinds = Counter(instance.servers)
    require_length(certificate.start_prices, len(cuts), "start_prices")
    require_length(certificate.end_prices, len(cuts), "end_prices")
    live = list(accumulate(starts[cut] - ends[cut] for cut in cuts))
    counts = sum(min(server.slots, max(live)) + 1 for server in kinds)
    budget.spend(counts * (STEPS_TO_FIND_WATTS + 2 * (len(cuts) + len(instance.vms))))
    curves = {server: [server.watts(vms) for vms in range(min(server.slots, max(live)) + 1)] for server in kinds}
    scale = fine_scale(next(filter(None, curve), Fraction(0)) for curve in curves.values())
    start_price, end_price = (
        {cut: scaled(price, scale) for cut, price in zip(cuts, prices)}
        for prices in (certificate.start_prices, certificate.end_prices)
    )

    worth = sorted((start_price[vm.start] + end_price[vm.end] for vm in instance.vms), reverse=True)
    total = sum(worth) - sum(max(each, 0) for each in worth[: min(certificate.limit, len(worth))])
    for server, count in kinds.items():
        # Both are by the VMs that the server holds.
        watts = [scaled(each, scale) for each in curves[server]]
        costs = [0]
        for cut, until, alive in zip(cuts, [*cuts[1:], cuts[-1]], live):
            costs = [
                min(cost - gone * end_price[cut] for gone, cost in enumerate(costs[held : held + ends[cut] + 1]))
                for held in range(len(costs))
            ]
            costs = [
                (until - cut) * watts[held]
                + min(
                    costs[old] - (held - old) * start_price[cut]
                    for old in range(max(held - starts[cut], 0), min(held + 1, len(costs)))
                )
                for held in range(min(len(costs) + starts[cut], len(watts), alive + 1))
            ]
        total += count * costs[0]
    return instance.tick_s * Fraction(total, scale)


def _migration_bound(instance: Instance, certificate: Certificate, budget: Budget) -> Optional[Fraction]:
    """The least watts and each VM's share of the price are rounded down, and the refund is exact."""
    allowed = min(certificate.limit, len(instance.vms))
    alive = Usage()
    starting = defaultdict(list)
    ending = defaultdict(list)
    for vm in instance.vms:
        alive.hold(vm.start, vm.end)
    budget.spend(sum(1 + min(allowed, segment.amount) for segment in alive.stretches()))
    table = least_watts(instance.servers, alive.peak(), budget)
    scale = fine_scale(table)
    watts = [scaled(each, scale) for each in table]
    for vm in instance.vms:
        share = scaled(certificate.rejection_price / (vm.end - vm.start), scale)
        starting[vm.start].append(share)
        ending[vm.end].append(share)

    total = 0
    shares: list[int] = []  # Those of the live VMs, the longest-lived first.
    for segment in alive.stretches():
        for share in ending[segment.begin]:
            del shares[bisect_left(shares, share)]
        for share in starting[segment.begin]:
            insort(shares, share)
        rejections = enumerate(accumulate(shares[:allowed], initial=0))
        costs = [watts[len(shares) - r] + price for r, price in rejections if len(shares) - r < len(watts)]
        if not costs:
            return None
        total += (segment.end - segment.begin) * min(costs)
    return instance.tick_s * (Fraction(total, scale) - certificate.rejection_price * allowed)


def least_watts(servers: Servers, most_vms: int, budget: Budget) -> Sequence[Fraction]:
    """W(m), rounded down, for each m from 0 to the less of `most_vms` and the servers' slots."""
    for server, slots in zip(servers, accumulate(server.slots for server in servers)):
        entries = min(slots, most_vms) + 1
        choices = min(server.slots, most_vms) + 1
        budget.spend(entries * (STEPS_PER_ENTRY + choices // SUMS_PER_STEP) + choices * STEPS_TO_FIND_WATTS)
    return _least_watts(tuple(servers), most_vms)


@lru_cache(maxsize=CACHED_TABLES)
def _least_watts(servers: tuple[Server, ...], most_vms: int) -> Sequence[Fraction]:
    curves = {server: [server.watts(vms) for vms in range(min(server.slots, most_vms) + 1)] for server in set(servers)}
    # A server's watts never fall as VMs are added, so its least that are above 0 set the precision.
    scale = fine_scale(next(filter(None, curve), Fraction(0)) for curve in curves.values())
    table = [0]
    for server in servers:
        fullest_first = [scaled(watts, scale) for watts in reversed(curves[server])]
        room = len(fullest_first) - 1
        # Entry m is the least of table[m − k] + f(k), over those k for which both exist.
        table = [
            min(map(add, table[max(vms - room, 0) : vms + 1], fullest_first[max(room - vms, 0) :]))
            for vms in range(min(len(table) - 1 + room, most_vms) + 1)
        ]
    return [Fraction(watts, scale) for watts in table]
