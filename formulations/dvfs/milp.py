"""The exact model: servers as flow through on and off states."""

from collections import defaultdict
from itertools import product

import numpy as np
import pyomo.core as pyo

from wattbound.core.results import Formulation
from wattbound.formulations.dvfs.extent import Extent, extent
from wattbound.formulations.modelling import chosen, require_size, row, whole
from wattbound.problems import dvfs


def build(instance: dvfs.Instance, late_limit: float) -> Formulation[dvfs.Solution]:
    """Exact, because servers are identical: any integer flow splits into one path per server."""
    span = extent(instance, late_limit)
    model = _model(instance, late_limit, span, ways_out=[])
    return Formulation(model, lambda solved: _decode(solved, instance, span.ticks), is_whole=False)


def build_whole(instance: dvfs.Instance, late_limit: float) -> Formulation[dvfs.Solution]:
    """A late task may run at any time, so no model is whole unless all tasks must be on time.

    Even then a server may stay on for as long as it likes. `beyond` lets it leave by the last ticks, at the least that
    it still has to pay.
    """
    span = extent(instance, late_limit, to_the_horizon=True)
    last_ticks = range(span.ticks - max(instance.boot.ticks, instance.shutdown.ticks), span.ticks + 1)
    ways_out = [node for node in product(["on", "off"], last_ticks) if node != ("off", span.ticks)]
    model = _model(instance, late_limit, span, ways_out)
    is_whole = late_limit < 1 or not instance.tasks
    return Formulation(model, lambda solved: _decode(solved, instance, span.ticks), is_whole, beyond="beyond")


def _model(
    instance: dvfs.Instance, late_limit: float, span: Extent, ways_out: list[tuple[str, int]]
) -> pyo.ConcreteModel:
    require_size(span.variables)
    model = _variables(instance, span)
    model.beyond = pyo.Var(ways_out, domain=pyo.NonNegativeIntegers, bounds=(0, 0))
    _each_task_runs_once(model, instance)
    _servers_are_conserved(model, instance, span.ticks)
    _few_tasks_are_late(model, instance, late_limit)
    _minimise_energy(model, instance)
    return model


def _variables(instance: dvfs.Instance, span: Extent) -> pyo.ConcreteModel:
    model = pyo.ConcreteModel("dvfs")
    arcs = [
        (task, level, start)
        for (task, level), last in np.ndenumerate(span.last_start)
        for start in range(span.first_start[task], last + 1)
    ]
    model.run = pyo.Var(arcs, domain=pyo.Binary)
    servers = {"domain": pyo.NonNegativeIntegers, "bounds": (0, instance.servers)}
    model.idle = pyo.Var(range(span.ticks), **servers)
    model.off = pyo.Var(range(span.ticks), **servers)
    model.boot = pyo.Var(range(span.ticks - instance.boot.ticks + 1), **servers)
    model.shutdown = pyo.Var(range(span.ticks - instance.shutdown.ticks + 1), **servers)
    return model


def _end(instance: dvfs.Instance, task: int, level: int, start: int) -> int:
    return start + int(dvfs.task_arrays(instance).ticks[task, level])


def _each_task_runs_once(model: pyo.ConcreteModel, instance: dvfs.Instance) -> None:
    arcs = defaultdict(list)
    for (task, _, _), run in model.run.items():
        arcs[task].append(run)
    model.runs_once = pyo.Constraint(range(len(instance.tasks)), rule=lambda m, j: row(m, sum(arcs[j]) == 1))


def _servers_are_conserved(model: pyo.ConcreteModel, instance: dvfs.Instance, ticks: int) -> None:
    entering = defaultdict(list)
    leaving = defaultdict(list)
    for (task, level, start), run in model.run.items():
        leaving["on", start].append(run)
        entering["on", _end(instance, task, level, start)].append(run)
    for arcs, source, target, length in [
        (model.idle, "on", "on", 1),
        (model.off, "off", "off", 1),
        (model.boot, "off", "on", instance.boot.ticks),
        (model.shutdown, "on", "off", instance.shutdown.ticks),
    ]:
        for tick, flow in arcs.items():
            leaving[source, tick].append(flow)
            entering[target, tick + length].append(flow)
    for node, flow in model.beyond.items():
        leaving[node].append(flow)
        entering["off", ticks].append(flow)
    supply = {
        ("on", 0): instance.initially_on,
        ("off", 0): instance.servers - instance.initially_on,
        ("off", ticks): -instance.servers,
    }
    model.conserved = pyo.Constraint(
        ["on", "off"],
        range(ticks + 1),
        rule=lambda m, *node: row(m, sum(leaving[node]) - sum(entering[node]) == supply.get(node, 0)),
    )


def _few_tasks_are_late(model: pyo.ConcreteModel, instance: dvfs.Instance, late_limit: float) -> None:
    late = [run for arc, run in model.run.items() if _end(instance, *arc) > instance.tasks[arc[0]].deadline]
    model.late_limit = pyo.Constraint(expr=row(model, sum(late) <= int(min(late_limit, len(instance.tasks)))))


def _minimise_energy(model: pyo.ConcreteModel, instance: dvfs.Instance) -> None:
    joules = (instance.tick_s * dvfs.task_arrays(instance).watt_ticks).tolist()
    work = sum(joules[task][level] * run for (task, level, _), run in model.run.items())
    states = [
        (instance.idle_watts, model.idle.values()),
        (instance.off_watts, [flow for tick, flow in model.off.items() if tick < instance.horizon]),
        (instance.boot.watt_ticks, model.boot.values()),
        (instance.shutdown.watt_ticks, model.shutdown.values()),
        (instance.shutdown.watt_ticks, [flow for (state, _), flow in model.beyond.items() if state == "on"]),
    ]
    rest = sum(instance.tick_s * cost * flow for cost, flows in states for flow in flows)
    off_after_the_model = instance.servers * max(instance.horizon - len(model.off), 0)
    model.objective = pyo.Objective(expr=work + rest + instance.tick_s * instance.off_watts * off_after_the_model)


def _decode(model: pyo.ConcreteModel, instance: dvfs.Instance, ticks: int) -> dvfs.Solution:
    """Follow the flow tick by tick, sending any server that is at a node along each arc that leaves it."""
    starting = defaultdict(list)
    server, start, level = np.zeros((3, len(instance.tasks)), np.int64)
    for task, task_level, task_start in chosen(model.run):
        start[task], level[task] = task_start, task_level
        starting[task_start].append(task)
    on_at: defaultdict[int, list[int]] = defaultdict(list, {0: list(range(instance.initially_on))})
    off_at: defaultdict[int, list[int]] = defaultdict(list, {0: list(range(instance.initially_on, instance.servers))})
    booted = dict.fromkeys(on_at[0], -1)
    spells = []
    for tick in range(ticks + 1):
        on, off = on_at[tick], off_at[tick]
        boots, shutdowns = (whole(arcs[tick]) if tick in arcs else 0 for arcs in (model.boot, model.shutdown))
        # A transition of no ticks feeds the other kind within the same tick, so take whichever can go.
        while (boots and off) or (shutdowns and on):
            if boots and off:
                on_at[tick + instance.boot.ticks].append(unit := off.pop())
                booted[unit], boots = tick, boots - 1
            else:
                off_at[tick + instance.shutdown.ticks].append(unit := on.pop())
                spells.append((unit, booted[unit], tick))
                shutdowns -= 1
        for task in starting[tick]:
            server[task] = unit = on.pop()
            on_at[_end(instance, task, level[task], tick)].append(unit)
        on_at[tick + 1] += on_at.pop(tick)
        off_at[tick + 1] += off_at.pop(tick)
    return dvfs.assemble(instance, server, start, level, np.array(spells, np.int64).reshape(-1, 3))
