"""The exact model: each partition's nodes as flow through on and off states, in which a job's arc carries its width."""

import math
from collections import defaultdict
from typing import NamedTuple

import numpy as np
import pyomo.core as pyo

from wattbound.core.results import Formulation
from wattbound.formulations.batch.extent import Extent, extent, whole_extent
from wattbound.formulations.modelling import require_size, row, whole
from wattbound.problems import batch
from wattbound.problems.batch.tables import cap_milliwatts


class _Arc(NamedTuple):
    """The first four fields are the index of its variable."""

    job: int
    partition: int
    level: int
    start: int
    end: int
    mode: int


def build(instance: batch.Instance, service_limit: float) -> Formulation[batch.Solution]:
    """Exact, because a partition's nodes are alike."""
    return _build(instance, service_limit, extent(instance, service_limit), is_whole=False)


def build_whole(instance: batch.Instance, service_limit: float) -> Formulation[batch.Solution]:
    return _build(instance, service_limit, whole_extent(instance, service_limit), is_whole=True)


def _build(
    instance: batch.Instance, service_limit: float, span: Extent, *, is_whole: bool
) -> Formulation[batch.Solution]:
    modes = span.modes
    require_size(span.variables)
    rows = np.column_stack([modes.job, modes.partition, modes.level, modes.ticks, span.earliest, span.latest]).tolist()
    arcs = [
        _Arc(job, partition, level, start, start + ticks, mode)
        for mode, (job, partition, level, ticks, earliest, latest) in enumerate(rows)
        for start in range(earliest, latest + 1)
    ]
    model = _variables(instance, arcs, span.ticks)
    _each_job_runs_once(model, instance, arcs)
    _nodes_are_conserved(model, instance, arcs)
    _jobs_stay_under_the_cap(model, instance, arcs, span)
    _service_is_within_its_limit(model, instance, arcs, service_limit)
    _minimise_cost(model, instance, arcs, modes)
    return Formulation(model, lambda solved: _decode(solved, instance, arcs), is_whole)


def _variables(instance: batch.Instance, arcs: list[_Arc], ticks: int) -> pyo.ConcreteModel:
    model = pyo.ConcreteModel("batch")
    model.run = pyo.Var([arc[:4] for arc in arcs], domain=pyo.Binary)
    places = [(partition, tick) for partition in range(len(instance.partitions)) for tick in range(ticks)]
    nodes = {"domain": pyo.NonNegativeIntegers, "bounds": lambda _, p, t: (0, instance.partitions[p].nodes)}
    model.idle, model.off, model.boot, model.shutdown = (pyo.Var(places, **nodes) for _ in range(4))
    return model


def _each_job_runs_once(model: pyo.ConcreteModel, instance: batch.Instance, arcs: list[_Arc]) -> None:
    runs = defaultdict(list)
    for arc in arcs:
        runs[arc.job].append(model.run[arc[:4]])
    model.runs_once = pyo.Constraint(range(len(instance.jobs)), rule=lambda m, j: row(m, sum(runs[j]) == 1))


def _nodes_are_conserved(model: pyo.ConcreteModel, instance: batch.Instance, arcs: list[_Arc]) -> None:
    entering, leaving = defaultdict(list), defaultdict(list)
    for arc in arcs:
        leaving["on", arc.partition, arc.start].append(nodes := instance.jobs[arc.job].nodes * model.run[arc[:4]])
        entering["on", arc.partition, arc.end].append(nodes)
    for p, t in model.idle:
        own = instance.partitions[p]
        for flows, source, target, length in [
            (model.idle, "on", "on", 1),
            (model.off, "off", "off", 1),
            (model.boot, "off", "on", own.boot.ticks),
            (model.shutdown, "on", "off", own.shutdown.ticks),
        ]:
            leaving[source, p, t].append(flows[p, t])
            entering[target, p, t + length].append(flows[p, t])
    for p, own in enumerate(instance.partitions):
        entering["on", p, 0].append(own.initially_on)
        entering["off", p, 0].append(own.nodes - own.initially_on)
    model.conserved = pyo.Constraint(
        ["on", "off"], list(model.idle), rule=lambda m, *node: row(m, sum(leaving[node]) - sum(entering[node]) == 0)
    )


def _jobs_stay_under_the_cap(
    model: pyo.ConcreteModel, instance: batch.Instance, arcs: list[_Arc], span: Extent
) -> None:
    ticks = span.ticks
    if instance.power_cap_watts is None:
        return
    milliwatts = span.modes.milliwatts.tolist()
    unit, changes = math.gcd(*milliwatts) or 1, defaultdict(list)
    for arc in arcs:
        changes[arc.start].append(drawn := milliwatts[arc.mode] // unit * model.run[arc[:4]])
        changes[arc.end].append(-drawn)
    model.drawn = pyo.Var(range(ticks), domain=pyo.NonNegativeIntegers, bounds=(0, cap_milliwatts(instance) // unit))
    model.power_cap = pyo.Constraint(
        range(ticks), rule=lambda m, t: m.drawn[t] == (m.drawn[t - 1] if t else 0) + sum(changes[t])
    )


def _service_is_within_its_limit(
    model: pyo.ConcreteModel, instance: batch.Instance, arcs: list[_Arc], limit: float
) -> None:
    deadline = batch.job_table(instance).deadline.tolist()
    late = [(arc.end - deadline[arc.job], arc) for arc in arcs if arc.end > deadline[arc.job]]
    most = int(min(limit, sum(ticks for ticks, _ in late)))
    model.service_limit = pyo.Constraint(
        expr=row(model, sum(ticks * model.run[arc[:4]] for ticks, arc in late) <= most)
    )


def _minimise_cost(model: pyo.ConcreteModel, instance: batch.Instance, arcs: list[_Arc], modes: batch.Modes) -> None:
    over, partitions, extra = batch.prices(instance).over, instance.partitions, modes.extra_watts
    begin, end = np.array([(arc.start, arc.end) for arc in arcs], np.int64).reshape(-1, 2).T
    terms = [
        (
            instance.jobs[arc.job].nodes * (partitions[arc.partition].idle_watts + extra[arc.mode]) * price,
            model.run[arc[:4]],
        )
        for arc, price in zip(arcs, over(begin, end), strict=True)
    ]
    ticks = np.arange(instance.horizon)
    for p, own in enumerate(partitions):
        for flows, watts, length in [
            (model.idle, own.idle_watts, 1),
            (model.off, own.off_watts, 1),
            (model.boot, own.boot.watts, own.boot.ticks),
            (model.shutdown, own.shutdown.watts, own.shutdown.ticks),
        ]:
            prices = over(ticks, np.minimum(ticks + length, instance.horizon))
            terms += [(watts * price, flows[p, tick]) for tick, price in enumerate(prices)]
    model.objective = pyo.Objective(expr=sum(float(instance.scale * cost) * flow for cost, flow in terms))


def _decode(model: pyo.ConcreteModel, instance: batch.Instance, arcs: list[_Arc]) -> batch.Solution:
    runs = np.array([arc[:4] for arc in arcs if whole(model.run[arc[:4]])], np.int64).reshape(-1, 4)
    switches = [(*place, whole(model.boot[place]), whole(model.shutdown[place])) for place in model.boot]
    _, partition, level, start = runs.T
    return batch.assemble(instance, partition, start, level, np.array(switches, np.int64).reshape(-1, 4))
