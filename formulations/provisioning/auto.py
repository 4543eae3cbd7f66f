"""The default oracle of `provisioning`: a search for the price of a drop, and exact solvers for what that leaves."""

from wattbound.core.ledger import Emit
from wattbound.core.oracle_run import OracleRun
from wattbound.core.problem import Opening
from wattbound.core.timing import Clock, current_pace, now, spend
from wattbound.formulations.exact import delegate, solve_exactly
from wattbound.formulations.pieces import on_threads
from wattbound.formulations.provisioning.bounds.certificate import certified_bound
from wattbound.formulations.provisioning.bounds.levels import bracket, costs_of, drops, tick_prices
from wattbound.formulations.provisioning.bounds.relaxation import Duals
from wattbound.formulations.provisioning.parameters import DEFAULTS, Parameters
from wattbound.formulations.provisioning.search.blending import blend, switched
from wattbound.problems import provisioning

# Seconds of work for each tick: to hand in a solution and its prices, and to solve the min-cost flow.
_HANDING_IN_S, _FLOW_S = 3e-7, 2e-5


def opening(instance: provisioning.Instance, limit: float, parameters: Parameters = DEFAULTS) -> Opening:
    return Opening("exact", certified_bound(instance, Duals.plain(instance), limit))


def auto(oracle: OracleRun[provisioning.Instance, provisioning.Solution], parameters: Parameters = DEFAULTS) -> None:
    ledger = oracle.ledger
    instance = oracle.instance
    costs = costs_of(instance)
    ledger.prove_least_service(unavoidable := int(drops(costs, costs.most).sum()))
    for limit, seconds in oracle.turns(parameters.prices_share, proving=True):
        if limit < unavoidable:
            continue
        allowed = int(min(limit, int(costs.load.sum())))
        price, lean, full = bracket(costs, allowed, oracle.clock(parameters.bisection_share * seconds))
        ledger.offer(switched(instance, blend(costs, lean, full, allowed) if allowed else full))
        ledger.prove(certified_bound(instance, Duals(price, tick_prices(costs, price, full).clip(0)), limit))
        spend(_HANDING_IN_S * len(instance.load))

    def solve(limit: float, seconds: float, clock: Clock) -> None:
        if oracle.finished(limit) or oracle.over:
            return
        if limit < 1:
            delegate(oracle, limit, seconds, _min_cost_flow, "a min-cost flow")
        elif len(instance.load) <= parameters.exact_ticks:
            solve_exactly(oracle, "highs", limit, seconds)

    on_threads(oracle, solve, [limit for limit, _ in oracle.turns()], oracle.seconds_left())


def _min_cost_flow(
    emit: Emit[provisioning.Solution], instance: provisioning.Instance, limit: float, deadline: float
) -> None:
    from wattbound.formulations.provisioning.min_cost_flow import solve

    # The solver takes no limit, and under `--effort` nothing would stop it.
    seconds = _FLOW_S * len(instance.load)
    if not current_pace().counts_work or now() + seconds <= deadline:
        solve(emit, instance)
        spend(seconds)
