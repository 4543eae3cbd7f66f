"""The default oracle of `provisioning`: a search for the price of a drop, and exact solvers for what that leaves."""

from wattbound.core.ledger import Emit, Ledger
from wattbound.formulations.exact import delegate, solve_exactly
from wattbound.formulations.provisioning.bounds import relaxation
from wattbound.formulations.provisioning.bounds.certificate import certified_bound
from wattbound.formulations.provisioning.bounds.levels import bracket, costs_of, drops, tick_prices
from wattbound.formulations.provisioning.search.blending import blend, switched
from wattbound.problems import provisioning

Books = Ledger[provisioning.Instance, provisioning.Solution]

EXACT_TICKS = 3000
_PRICES_SHARE = 0.9


def auto(ledger: Books) -> None:
    instance, costs = ledger.instance, costs_of(ledger.instance)
    ledger.prove_least_service(unavoidable := int(drops(costs, costs.most).sum()))
    for limit in ledger.limits:
        ledger.aim_at_proof(limit, "exact")
        ledger.prove(certified_bound(instance, relaxation.Duals.plain(instance), limit))
    for limit, seconds in ledger.turns(_PRICES_SHARE, proving=True):
        if limit < unavoidable:
            continue
        allowed = int(min(limit, int(costs.load.sum())))
        price, lean, full = bracket(costs, allowed, ledger.clock(seconds / 2))
        ledger.offer(switched(instance, blend(costs, lean, full, allowed) if allowed else full))
        duals = relaxation.Duals(price, tick_prices(costs, price, full).clip(0))
        ledger.prove(certified_bound(instance, duals, limit))
    for limit, seconds in ledger.turns():
        if limit < 1:
            delegate(ledger, limit, seconds, _min_cost_flow, "a min-cost flow")
        elif len(instance.load) <= EXACT_TICKS:
            solve_exactly(ledger, "highs", limit, seconds)


def _min_cost_flow(
    emit: Emit[provisioning.Solution], instance: provisioning.Instance, limit: float, deadline: float
) -> None:
    from wattbound.formulations.provisioning.min_cost_flow import solve

    solve(emit, instance)
