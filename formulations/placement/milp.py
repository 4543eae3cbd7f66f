"""The exact model of `placement`. The power curve is not convex, so it enters as a table by VM count."""

from collections import defaultdict

import numpy as np
import pyomo.core as pyo

from wattbound.core.results import Formulation
from wattbound.formulations.modelling import chosen, require_size, row
from wattbound.problems import placement
from wattbound.problems.placement import segments


def build(instance: placement.Instance, rejection_limit: float) -> Formulation[placement.Solution]:
    cuts = segments(instance)
    require_size(len(instance.servers) * (len(instance.vms) + float(cuts.live.sum())))
    joules = {
        (g, s, count): instance.tick_s * float(ticks * watts)
        for g, (ticks, live) in enumerate(zip(cuts.ticks, cuts.live, strict=True))
        for s, server in enumerate(instance.servers)
        for count, watts in enumerate(placement.curve(server, live))
    }
    model = pyo.ConcreteModel("placement")
    model.place = pyo.Var(range(len(instance.vms)), range(len(instance.servers)), domain=pyo.Binary)
    model.holds = pyo.Var(list(joules), domain=pyo.Binary)
    _each_vm_has_at_most_one_server(model, instance)
    _few_vms_are_rejected(model, instance, rejection_limit)
    _counts_are_true(model, instance)
    model.objective = pyo.Objective(expr=sum(joules[key] * holds for key, holds in model.holds.items()))

    def decode(model: pyo.ConcreteModel) -> placement.Solution:
        server = np.full(len(instance.vms), -1)
        for v, s in chosen(model.place):
            server[v] = s
        return placement.assemble(instance, server)

    return Formulation(model, decode)


def _each_vm_has_at_most_one_server(model: pyo.ConcreteModel, instance: placement.Instance) -> None:
    servers = range(len(instance.servers))
    model.one_server = pyo.Constraint(
        range(len(instance.vms)), rule=lambda m, v: sum(m.place[v, s] for s in servers) <= 1
    )


def _few_vms_are_rejected(model: pyo.ConcreteModel, instance: placement.Instance, limit: float) -> None:
    accepted = len(instance.vms) - int(min(limit, len(instance.vms)))
    model.rejection_limit = pyo.Constraint(expr=row(model, sum(model.place.values()) >= accepted))


def _counts_are_true(model: pyo.ConcreteModel, instance: placement.Instance) -> None:
    cuts = segments(instance)
    options = defaultdict(list)
    for (g, s, count), holds in model.holds.items():
        options[g, s].append((count, holds))
    live = [np.flatnonzero((cuts.first <= g) & (g < cuts.stop)).tolist() for g in range(len(cuts.ticks))]
    model.one_count = pyo.Constraint(list(options), rule=lambda m, g, s: sum(y for _, y in options[g, s]) == 1)
    model.count_is_true = pyo.Constraint(
        list(options),
        rule=lambda m, g, s: row(m, sum(c * y for c, y in options[g, s] if c) == sum(m.place[v, s] for v in live[g])),
    )
