"""The exact CP-SAT model. It is built from intervals, so its size does not depend on the number of ticks."""

import math

import numpy as np
from ortools.sat.python import cp_model

from wattbound.core.ledger import Emit
from wattbound.formulations.exact import rising, seconds_until
from wattbound.formulations.modelling import require_size
from wattbound.formulations.solvers.cpsat import Values, minimise
from wattbound.problems import priority
from wattbound.problems.priority import binds, horizon, latest_ends, least_service, on_cores, packed


def solve(
    emit: Emit[priority.Solution], instance: priority.Instance, service_limit: float, deadline: float, cutoff: float
) -> None:
    if service_limit < least_service(instance):
        emit(math.inf)
        return
    tasks = priority.task_arrays(instance)
    model = cp_model.CpModel()
    require_size(tasks.ticks.size * (5 + len(instance.tasks) / 20))
    arrival = tasks.arrival.tolist()
    ticks = tasks.ticks.tolist()
    latest = latest_ends(instance, service_limit).tolist()
    start = [model.new_int_var(a, b, "") for a, b in zip(arrival, latest, strict=True)]
    on = [[model.new_bool_var("") for _ in instance.processors] for _ in start]
    last_end = model.new_int_var(0, horizon(instance), "")
    ends = [start[j] + cp_model.LinearExpr.weighted_sum(on[j], ticks[j]) for j in range(len(start))]
    for j, end in enumerate(ends):
        model.add_exactly_one(on[j])
        model.add(end <= last_end)
    for k, processor in enumerate(instance.processors):
        runs = [model.new_optional_fixed_size_interval_var(s, ticks[j][k], on[j][k], "") for j, s in enumerate(start)]
        model.add_cumulative(runs, [1] * len(runs), processor.cores)
        for since in set(arrival):
            work = sum(ticks[j][k] * on[j][k] for j, a in enumerate(arrival) if a >= since)
            model.add(processor.cores * (last_end - since) >= work)
    if binds(instance, service_limit):
        model.add(
            sum(w * (end - a) for w, end, a in zip(tasks.weight.tolist(), ends, arrival, strict=True))
            <= int(service_limit)
        )

    def decode(value: Values) -> None:
        processor = np.array([[value(flag) for flag in row].index(1) for row in on], np.int64)
        ticks = np.array([value(s) for s in start], np.int64)
        emit(packed(instance, on_cores(instance, processor, ticks), np.argsort(ticks)))

    terms = [*(flag for row in on for flag in row), last_end]
    costs = np.append(tasks.cost, tasks.waiting)
    upper = np.append(np.ones(tasks.cost.size), horizon(instance))
    seconds = seconds_until(deadline)
    minimise(model, terms, costs, upper, seconds, cutoff=cutoff, on_solution=decode, on_bound=rising(emit))
