"""The exact models of `dispatch` and `two-stage`."""

from collections import defaultdict
from collections.abc import Callable
from itertools import product

import numpy as np
import pyomo.core as pyo

from wattbound.core.results import Formulation
from wattbound.core.schema import Ints
from wattbound.formulations.modelling import chosen, require_size, row
from wattbound.problems import dispatch, placement, two_stage

# Adds `delay` to a model, from each job's seconds when alone in each centre.
DelayRows = Callable[[pyo.ConcreteModel, list[list[float]]], None]


def build(
    instance: dispatch.Instance, service_limit: float, delay_rows: DelayRows | None = None
) -> Formulation[dispatch.Solution]:
    model = _dispatch_model(instance, delay_rows or delay_reaches_each_value)
    model.objective = pyo.Objective(expr=model.dispatch_cost)
    return Formulation(model, lambda solved: dispatch.assemble(instance, _centers(solved, instance)))


def build_two_stage(
    instance: two_stage.Instance, service_limit: float, delay_rows: DelayRows | None = None
) -> Formulation[two_stage.Solution]:
    total = sum(job.vms for job in instance.jobs)
    require_size(sum(min(server.slots, total) for site in instance.centers for server in site.servers))
    watts = {
        (k, s, count): float(value)
        for k, site in enumerate(instance.centers)
        for s, server in enumerate(site.servers)
        for count, value in enumerate(placement.curve(server, total))
    }
    model = _dispatch_model(instance, delay_rows or delay_reaches_each_value)
    model.hosts = pyo.Var(list(watts), domain=pyo.Binary)
    _each_server_has_one_count(model)
    _servers_hold_the_vms(model, instance)
    power = sum(instance.power_weight * watts[key] * hosts for key, hosts in model.hosts.items())
    model.objective = pyo.Objective(expr=model.dispatch_cost + power)

    def decode(model: pyo.ConcreteModel) -> two_stage.Solution:
        counts = [[0] * len(site.servers) for site in instance.centers]
        for k, s, count in chosen(model.hosts):
            counts[k][s] = count
        return two_stage.assemble(instance, _centers(model, instance), counts)

    return Formulation(model, decode)


def _dispatch_model(instance: dispatch.Fields, delay_rows: DelayRows) -> pyo.ConcreteModel:
    jobs = len(instance.jobs)
    centers = len(instance.centers)
    require_size(jobs**2 * centers)
    model = pyo.ConcreteModel(instance.problem)
    model.holds = pyo.Var(list(product(range(centers), range(1, jobs + 1))), domain=pyo.Binary)
    model.assign = pyo.Var([(j, k, a) for j in range(jobs) for k, a in model.holds], domain=pyo.Binary)
    _each_job_has_one_place(model, jobs)
    _counts_are_true(model, jobs, centers)
    seconds, joules = (part.tolist() for part in dispatch.alone(instance))
    delay_rows(model, seconds)
    energy = sum(instance.energy_weight * a * joules[j][k] * x for (j, k, a), x in model.assign.items())
    model.dispatch_cost = pyo.Expression(expr=instance.delay_weight * model.delay + energy)
    return model


def _each_job_has_one_place(model: pyo.ConcreteModel, jobs: int) -> None:
    model.one_place = pyo.Constraint(range(jobs), rule=lambda m, j: sum(m.assign[j, k, a] for k, a in m.holds) == 1)


def _counts_are_true(model: pyo.ConcreteModel, jobs: int, centers: int) -> None:
    model.one_count = pyo.Constraint(
        range(centers), rule=lambda m, k: row(m, sum(m.holds[k, a] for a in range(1, jobs + 1)) <= 1)
    )
    model.count_is_true = pyo.Constraint(
        list(model.holds), rule=lambda m, k, a: sum(m.assign[j, k, a] for j in range(jobs)) == a * m.holds[k, a]
    )
    model.counts_add_up = pyo.Constraint(expr=row(model, sum(a * y for (_, a), y in model.holds.items()) == jobs))


def delay_reaches_each_value(model: pyo.ConcreteModel, seconds: list[list[float]]) -> None:
    """The largest delay is one of finitely many values. A binary for reaching each keeps the model purely integer."""
    # These rows have a term for every pair of a job's options, and ten terms weigh about one variable.
    require_size(len(seconds) * len(model.holds) ** 2 / 20)
    delay = {(j, k, a): a * seconds[j][k] for j, k, a in model.assign}
    values = sorted(set(delay.values()))
    rank = {value: index for index, value in enumerate(values)}
    model.reaches = pyo.Var(range(len(values)), domain=pyo.Binary)
    model.reaches_in_order = pyo.Constraint(range(1, len(values)), rule=lambda m, r: m.reaches[r] <= m.reaches[r - 1])
    model.delay_counts = pyo.Constraint(
        list(delay),
        rule=lambda m, j, k, a: (
            sum(m.assign[j, c, b] for c, b in m.holds if delay[j, c, b] >= delay[j, k, a])
            <= m.reaches[rank[delay[j, k, a]]]
        ),
    )
    model.place_exists = pyo.Constraint(list(model.assign), rule=lambda m, j, k, a: m.assign[j, k, a] <= m.holds[k, a])
    steps = np.diff(values, prepend=0).tolist()
    model.delay = pyo.Expression(expr=sum(step * model.reaches[r] for r, step in enumerate(steps)))


def _each_server_has_one_count(model: pyo.ConcreteModel) -> None:
    options = defaultdict(list)
    for (k, s, _), hosts in model.hosts.items():
        options[k, s].append(hosts)
    model.one_load = pyo.Constraint(list(options), rule=lambda m, k, s: sum(options[k, s]) == 1)


def _servers_hold_the_vms(model: pyo.ConcreteModel, instance: two_stage.Instance) -> None:
    def balance(m: pyo.ConcreteModel, center: int) -> object:
        needed = sum(instance.jobs[j].vms * x for (j, k, _), x in m.assign.items() if k == center)
        return row(m, sum(count * y for (k, _, count), y in m.hosts.items() if k == center and count) == needed)

    model.vms_are_held = pyo.Constraint(range(len(instance.centers)), rule=balance)


def _centers(model: pyo.ConcreteModel, instance: dispatch.Fields) -> Ints:
    center = np.zeros(len(instance.jobs), np.int64)
    for j, k, _ in chosen(model.assign):
        center[j] = k
    return center
