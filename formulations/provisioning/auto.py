"""The default oracle of `provisioning`: a search for the price of a drop, and exact solvers for what that leaves."""

import math
from bisect import bisect_left

import numpy as np

from wattbound.core.ledger import Ledger
from wattbound.core.problem import Bound, Lazy
from wattbound.core.schema import Ints, fingerprint
from wattbound.formulations.exact import delegate, solve_exactly
from wattbound.formulations.provisioning.certificate import price_bound
from wattbound.formulations.provisioning.levels import Costs, best_levels, costs_of, drops, switched, tick_prices
from wattbound.problems import provisioning

Books = Ledger[provisioning.Instance, provisioning.Solution]

_EXACT_TICKS = 3000


def auto(instance: provisioning.Instance, ledger: Books) -> None:
    costs = costs_of(instance)
    if unavoidable := int(drops(costs, costs.most).sum()):
        ledger.prove(Bound(math.inf, unavoidable - 0.5))
    for limit, seconds in ledger.turns(0.9, settled_too=ledger.wants_certificate):
        if limit >= unavoidable:
            _priced(ledger, costs, min(limit, int(costs.load.sum())), limit, seconds)
    for limit, seconds in ledger.turns():
        if limit < 1:
            delegate(ledger, limit, seconds, Lazy("formulations.provisioning.flow:solve"))
        elif len(instance.load) <= _EXACT_TICKS:
            solve_exactly(ledger, "highs", limit, seconds)


def _priced(ledger: Books, costs: Costs, allowed: float, limit: float, seconds: float) -> None:
    instance, clock = ledger.instance, ledger.clock(seconds / 2)
    # At this price, one request is worth a server's boot, tick and shutdown, so nothing is dropped that need not be.
    cheap, dear = 0.0, 2 * (abs(costs.idle) + costs.boot + costs.shutdown[0]) + 1e-9
    lean, full = (best_levels(costs, p) if instance.load else costs.load for p in (cheap, dear))
    while allowed >= 1 and drops(costs, lean).sum() > allowed and dear - cheap > 1e-7 * dear > 1e-40 and clock() < 1:
        price = math.sqrt(cheap * dear) or dear / 1000
        on = best_levels(costs, price)
        if drops(costs, on).sum() > allowed:
            cheap, lean = price, on
        else:
            dear, full = price, on
    if drops(costs, lean).sum() <= allowed:
        dear, full = cheap, lean
    ledger.offer(switched(instance, _blend(costs, lean, full, allowed) if allowed >= 1 else full))

    prices = tick_prices(costs, dear, full).clip(0)
    value, certificate = price_bound(instance, prices, dear, allowed), None
    if ledger.wants_certificate:
        claim = {"instance_sha256": fingerprint(instance), "service_limit": allowed, "lower_bound": value}
        certificate = provisioning.Certificate.model_validate(claim | {"drop_price": dear, "prices": prices})
    ledger.prove(Bound(value, limit, certificate))


def _blend(costs: Costs, lean: Ints, full: Ints, allowed: float) -> Ints:
    """Two plans that are both best at one price, mixed by server and then by time to use up the permitted drops."""
    lean, full = np.minimum(lean, full), np.maximum(lean, full)
    level = bisect_left(
        range(int(full.max(initial=0))), True, key=lambda k: drops(costs, np.clip(k, lean, full)).sum() <= allowed
    )
    enough, too_few = np.clip(level, lean, full), np.clip(level - 1, lean, full)
    room = allowed - drops(costs, enough).sum()
    return np.where(np.cumsum(drops(costs, too_few) - drops(costs, enough)) <= room, too_few, enough)
