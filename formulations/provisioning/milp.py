"""The exact model: servers as flow through on and off states, with a cost per tick."""

import pyomo.core as pyo

from wattbound.core.results import Formulation
from wattbound.formulations.modelling import require_size, row, whole
from wattbound.problems import provisioning


def build(instance: provisioning.Instance, drop_limit: float) -> Formulation[provisioning.Solution]:
    ticks = range(len(instance.load))
    require_size(6 * len(ticks))
    allowed = int(min(drop_limit, sum(instance.load)))
    model = pyo.ConcreteModel("provisioning")
    for name in ("on", "off", "boot", "shutdown"):
        model.add_component(name, pyo.Var(ticks, domain=pyo.NonNegativeIntegers, bounds=(0, instance.servers)))
    model.dropped = pyo.Var(
        ticks, domain=pyo.NonNegativeIntegers, bounds=lambda m, t: (0, min(instance.load[t], allowed))
    )
    _servers_are_conserved(model, instance)
    _the_excess_is_dropped(model, instance)
    if allowed:
        _no_request_is_refused(model, instance)
    model.drop_limit = pyo.Constraint(expr=row(model, sum(model.dropped.values()) <= allowed))
    _minimise_energy(model, instance)

    def decode(model: pyo.ConcreteModel) -> provisioning.Solution:
        counts = {name: [whole(model.component(name)[t]) for t in ticks] for name in ("boot", "shutdown")}
        return provisioning.Solution.model_validate(counts)

    return Formulation(model, decode)


def _servers_are_conserved(model: pyo.ConcreteModel, instance: provisioning.Instance) -> None:
    def balance(state: pyo.Var, at_first: int, entering: pyo.Var, delay: int, leaving: pyo.Var) -> pyo.Constraint:
        def rule(m: pyo.ConcreteModel, t: int) -> object:
            return state[t] + leaving[t] == (state[t - 1] if t else at_first) + (
                entering[t - delay] if t >= delay else 0
            )

        return pyo.Constraint(range(len(instance.load)), rule=rule)

    cold = instance.servers - instance.initially_on
    model.on_conserved = balance(model.on, instance.initially_on, model.boot, instance.boot.ticks, model.shutdown)
    model.off_conserved = balance(model.off, cold, model.shutdown, instance.shutdown.ticks, model.boot)


def _the_excess_is_dropped(model: pyo.ConcreteModel, instance: provisioning.Instance) -> None:
    load = instance.load
    capacity = instance.capacity
    needed = provisioning.needed(instance).tolist()
    busy = [t for t, requests in enumerate(load) if requests]
    model.excess_dropped = pyo.Constraint(busy, rule=lambda m, t: m.dropped[t] + capacity * m.on[t] >= load[t])
    # Servers are whole: without the last one that a tick needs, all of its share is dropped.
    model.last_server = pyo.Constraint(
        busy, rule=lambda m, t: m.dropped[t] >= (load[t] - (needed[t] - 1) * capacity) * (needed[t] - m.on[t])
    )


def _no_request_is_refused(model: pyo.ConcreteModel, instance: provisioning.Instance) -> None:
    load, capacity = instance.load, instance.capacity
    busy = [t for t, requests in enumerate(load) if requests]
    model.short = pyo.Var(busy, domain=pyo.Binary)
    model.drops_only_if_short = pyo.Constraint(busy, rule=lambda m, t: m.dropped[t] <= m.dropped[t].ub * m.short[t])
    model.short_servers_are_full = pyo.Constraint(
        busy,
        rule=lambda m, t: (
            m.dropped[t] + capacity * m.on[t]
            <= load[t] + max(capacity * instance.servers - load[t], 0) * (1 - m.short[t])
        ),
    )


def _minimise_energy(model: pyo.ConcreteModel, instance: provisioning.Instance) -> None:
    ticks = len(instance.load)
    watt_ticks = sum(
        instance.idle_watts * model.on[t]
        + instance.off_watts * model.off[t]
        + instance.boot.watts * min(instance.boot.ticks, ticks - t) * model.boot[t]
        + instance.shutdown.watts * min(instance.shutdown.ticks, ticks - t) * model.shutdown[t]
        + instance.request_watts * (instance.load[t] - model.dropped[t])
        for t in range(ticks)
    )
    model.objective = pyo.Objective(expr=instance.tick_s * watt_ticks)
