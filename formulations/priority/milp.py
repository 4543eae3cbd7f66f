"""The exact models of `priority`: time-indexed under a service limit, and a plain assignment without one."""

from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np
import pyomo.core as pyo

from wattbound.core.results import Formulation
from wattbound.formulations.modelling import chosen, require_size, row
from wattbound.problems import priority
from wattbound.problems.priority import binds, horizon, latest_ends, on_cores, packed

# CP-SAT needs every variable bounded.
_FAR_TICK = 2**24


def build(instance: priority.Instance, service_limit: float) -> Formulation[priority.Solution]:
    if not binds(instance, service_limit):
        return replace(_assignment(instance, horizon(instance)), is_whole=False)
    return replace(_time_indexed(instance, service_limit, horizon(instance)), is_whole=False)


def build_whole(instance: priority.Instance, service_limit: float) -> Formulation[priority.Solution]:
    """The assignment model has no starts for a constraint to move, so it needs room only for a later `last_end`."""
    if not binds(instance, service_limit):
        return _assignment(instance, max(horizon(instance), _FAR_TICK))
    last_arrival = int(priority.task_arrays(instance).arrival.max(initial=0))
    return _time_indexed(instance, service_limit, last_arrival + int(service_limit))


def _assignment(instance: priority.Instance, last_tick: int) -> Formulation[priority.Solution]:
    """With service free, each core does best to take its tasks in order of arrival."""
    tasks = priority.task_arrays(instance)
    processor = priority.cores(instance)[0]
    count = len(instance.tasks)
    require_size(len(processor) * count * (1 + count / 20))
    model = pyo.ConcreteModel("priority")
    model.last_end = pyo.Var(domain=pyo.NonNegativeIntegers, bounds=(0, last_tick))
    model.assign = pyo.Var(range(count), range(len(processor)), domain=pyo.Binary)
    model.runs_once = pyo.Constraint(range(count), rule=lambda m, j: sum(m.assign[j, :]) == 1)
    _last_end_follows_the_work(model, instance, dict(model.assign.items()), processor.tolist(), [1] * len(processor))

    def decode(model: pyo.ConcreteModel) -> priority.Solution:
        core = np.array([c for _, c in chosen(model.assign)], np.int64)
        return packed(instance, core, np.argsort(tasks.arrival, kind="stable"))

    return Formulation(model, decode)


def _time_indexed(instance: priority.Instance, service_limit: float, last_tick: int) -> Formulation[priority.Solution]:
    """A processor's cores are alike, so it is enough that it never runs more tasks than it has cores."""
    tasks = priority.task_arrays(instance)
    count = len(instance.tasks)
    last_start = latest_ends(instance, service_limit, last_tick)[:, None] - tasks.ticks
    require_size(float(np.sum((last_start - tasks.arrival[:, None] + 1).clip(0) * (1 + tasks.ticks / 10))))
    ends = {
        (j, k, t): t + int(tasks.ticks[j, k])
        for (j, k), last in np.ndenumerate(last_start)
        for t in range(tasks.arrival[j], last + 1)
    }
    model = pyo.ConcreteModel("priority")
    model.last_end = pyo.Var(domain=pyo.NonNegativeIntegers, bounds=(0, last_tick))
    model.start = pyo.Var(list(ends), domain=pyo.Binary)
    on: dict[tuple[int, int], Any] = dict.fromkeys(np.ndindex(tasks.ticks.shape), 0)
    end_of: list[Any] = [0] * count
    running = defaultdict(list)
    for (j, k, t), start in model.start.items():
        on[j, k] += start
        end_of[j] += ends[j, k, t] * start
        for tick in range(t, ends[j, k, t]):
            running[k, tick].append(start)
    cores = [processor.cores for processor in instance.processors]
    model.runs_once = pyo.Constraint(
        range(count), rule=lambda m, j: row(m, sum(on[j, k] for k in range(len(cores))) == 1)
    )
    model.cores_suffice = pyo.Constraint(list(running), rule=lambda m, k, tick: sum(running[k, tick]) <= cores[k])
    weighted = sum(int(weight) * end for weight, end in zip(tasks.weight, end_of, strict=True))
    model.service_limit = pyo.Constraint(
        expr=row(model, weighted <= int(service_limit) + int(tasks.weight @ tasks.arrival))
    )
    _last_end_follows_the_work(model, instance, on, list(range(len(cores))), cores)
    model.last_end_is_last = pyo.Constraint(range(count), rule=lambda m, j: m.last_end >= end_of[j])

    def decode(model: pyo.ConcreteModel) -> priority.Solution:
        _, processor, start = np.array(chosen(model.start), np.int64).reshape(-1, 3).T
        return priority.assemble(instance, on_cores(instance, processor, start), start)

    return Formulation(model, decode)


def _last_end_follows_the_work(
    model: pyo.ConcreteModel,
    instance: priority.Instance,
    on: dict[tuple[int, int], Any],
    processor: list[int],
    cores: list[int],
) -> None:
    """`on[j, c]` says that task j is on c, which has `cores[c]` cores of `processor[c]`. It sets the objective too."""
    tasks = priority.task_arrays(instance)

    def rule(m: pyo.ConcreteModel, arrival: int, c: int) -> object:
        later = np.flatnonzero(tasks.arrival >= arrival).tolist()
        return cores[c] * (m.last_end - arrival) >= sum(int(tasks.ticks[j, processor[c]]) * on[j, c] for j in later)

    model.work_follows_arrival = pyo.Constraint(sorted(set(tasks.arrival.tolist())), range(len(cores)), rule=rule)
    work = sum(float(tasks.cost[j, processor[c]]) * placed for (j, c), placed in on.items())
    model.objective = pyo.Objective(expr=work + tasks.waiting * model.last_end)
