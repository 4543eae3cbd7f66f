"""With no drops, the exact model is a min-cost flow. This solves it for any hardware."""

import numpy as np
from ortools.graph.python import min_cost_flow

from wattbound.core.ledger import Emit
from wattbound.core.rounding import margin
from wattbound.core.schema import Ints
from wattbound.problems import provisioning

# The roundings of a scaled cost: its watts times its ticks, the scale, and their product.
_COST_ROUNDINGS = 3


def solve(emit: Emit[provisioning.Solution], instance: provisioning.Instance) -> None:
    """Node t is (on, t), node end + t is (off, t), and node 2 × end is where all servers arrive after the last tick."""
    end = len(instance.load)
    needed = provisioning.needed(instance)
    t = np.arange(end)

    def node(base: int, ticks: int) -> Ints:
        return np.where(t + ticks < end, base + t + ticks, 2 * end)

    boot, shutdown = instance.boot, instance.shutdown
    tails = np.concatenate([t, end + t, end + t, t])
    heads = np.concatenate([node(0, 1), node(end, 1), node(0, boot.ticks), node(end, shutdown.ticks)])
    states = [np.full(end, instance.idle_watts), np.full(end, instance.off_watts)]
    costs = np.concatenate(states + [change.watts * np.minimum(change.ticks, end - t) for change in (boot, shutdown)])
    scale = 10.0 ** np.floor(np.log10(2**58 / (2 * end + 2) / (instance.servers + 8) / max(costs.max(), 1e-9)))
    # Round down: rounding up could lift the bound above the optimum. The nudge keeps 88.9 × 10 from becoming 888.
    scaled = np.floor(costs * scale * (1 + margin(_COST_ROUNDINGS, 1.0))).astype(np.int64)
    # The servers that each tick needs are sent along its arc beforehand.
    supply = np.zeros(2 * end + 1, np.int64)
    supply[[0, end, 2 * end]] = instance.initially_on, instance.servers - instance.initially_on, -instance.servers
    supply[t] -= needed
    supply[node(0, 1)] += needed

    network = min_cost_flow.SimpleMinCostFlow()
    arcs = network.add_arcs_with_capacity_and_unit_cost(tails, heads, np.full(4 * end, instance.servers), scaled)
    network.set_nodes_supplies(np.arange(len(supply)), supply)
    if network.solve() == network.OPTIMAL:
        flows = network.flows(arcs).reshape(4, end)
        emit(provisioning.Solution.model_validate({"boot": flows[2], "shutdown": flows[3]}))
        fixed = instance.idle_watts * float(needed.sum()) + instance.request_watts * sum(instance.load)
        emit(float(instance.tick_s * (network.optimal_cost() / scale + fixed)))
