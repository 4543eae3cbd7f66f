"""The exact, time-indexed model of hosts and network together. Tasks go by the numbers of `graph.names`."""

from collections import defaultdict
from itertools import product

import numpy as np
import pyomo.core as pyo

from wattbound.core.results import Formulation
from wattbound.formulations.modelling import chosen, require_size, row, whole
from wattbound.problems import workflow
from wattbound.problems.workflow.fat_tree import HOST, KINDS, POD, RACK
from wattbound.problems.workflow.graph import Communication, Plan, assemble, communications, graph
from wattbound.problems.workflow.windows import Windows, whole_windows, windows


def build(instance: workflow.Instance, lateness_limit: float) -> Formulation[workflow.Solution]:
    return _build(instance, windows(instance, lateness_limit), is_whole=False)


def build_whole(instance: workflow.Instance, lateness_limit: float) -> Formulation[workflow.Solution]:
    return _build(instance, whole_windows(instance, lateness_limit), is_whole=True)


def _build(instance: workflow.Instance, spans: Windows, *, is_whole: bool) -> Formulation[workflow.Solution]:
    g = graph(instance)
    hosts = range(instance.network.hosts)
    choices = np.maximum(spans.latest - spans.earliest + 1, 0).astype(float)
    traffic = communications(instance)
    terms = choices @ g.ticks + sum(2 * (choices[t.task] + t.ticks) * min(choices[t.task], t.ticks) for t in traffic)
    require_size(len(hosts) * (choices.sum() + g.ticks.sum() + terms / 5))
    starts = [range(a, b + 1) for a, b in zip(spans.earliest.tolist(), spans.latest.tolist(), strict=True)]
    room = np.minimum(g.instances, instance.host.cores // g.cores).tolist()

    model = pyo.ConcreteModel("workflow")
    model.start = pyo.Var([(u, t) for u, ticks in enumerate(starts) for t in ticks], domain=pyo.Binary)
    model.put = pyo.Var(
        [(u, t, h) for u, t in model.start for h in hosts],
        domain=pyo.NonNegativeIntegers,
        bounds=lambda m, u, t, h: (0, room[u]),
    )
    model.uses = pyo.Var(range(len(starts)), hosts, domain=pyo.Binary)
    _each_task_runs_once(model, instance, starts, room)
    _hosts_are_awake_and_hold_their_tasks(model, instance, room)
    _communications_hold_their_subtrees(model, instance, traffic, starts)
    children_wait(model, instance, traffic, starts)
    _minimise_energy(model, instance)

    def decode(model: pyo.ConcreteModel) -> workflow.Solution:
        start = dict(chosen(model.start))
        placed = [h for u, t in start.items() for h in hosts for _ in range(whole(model.put[u, t, h]))]
        return assemble(instance, Plan(np.array(list(start.values())), np.array(placed)))

    return Formulation(model, decode, is_whole)


def _each_task_runs_once(
    model: pyo.ConcreteModel, instance: workflow.Instance, starts: list[range], room: list[int]
) -> None:
    instances = graph(instance).instances.tolist()
    hosts = range(instance.network.hosts)
    model.starts_once = pyo.Constraint(
        range(len(starts)), rule=lambda m, u: row(m, sum(m.start[u, t] for t in starts[u]) == 1)
    )
    model.instances_start_together = pyo.Constraint(
        list(model.start), rule=lambda m, u, t: sum(m.put[u, t, h] for h in hosts) == instances[u] * m.start[u, t]
    )
    model.hosts_are_used = pyo.Constraint(
        list(model.uses), rule=lambda m, u, h: row(m, sum(m.put[u, t, h] for t in starts[u]) <= room[u] * m.uses[u, h])
    )
    model.used_hosts_have_an_instance = pyo.Constraint(
        list(model.uses), rule=lambda m, u, h: m.uses[u, h] <= sum(m.put[u, t, h] for t in starts[u])
    )


def _hosts_are_awake_and_hold_their_tasks(
    model: pyo.ConcreteModel, instance: workflow.Instance, room: list[int]
) -> None:
    g = graph(instance)
    running: dict[tuple[int, int], dict[int, list[pyo.Var]]] = defaultdict(lambda: defaultdict(list))
    for (u, start, h), put in model.put.items():
        for t in range(start, start + g.ticks[u]):
            running[h, t][u].append(put)
    model.awake = pyo.Var(list(running), domain=pyo.Binary)
    model.cores_suffice = pyo.Constraint(
        list(running),
        rule=lambda m, h, t: (
            sum(int(g.cores[u]) * sum(puts) for u, puts in running[h, t].items()) <= instance.host.cores * m.awake[h, t]
        ),
    )
    model.any_task_wakes = pyo.Constraint(
        [(h, t, u) for (h, t), tasks in running.items() for u in tasks],
        rule=lambda m, h, t, u: sum(running[h, t][u]) <= room[u] * m.awake[h, t],
    )


def _communications_hold_their_subtrees(
    model: pyo.ConcreteModel, instance: workflow.Instance, traffic: list[Communication], starts: list[range]
) -> None:
    network = instance.network
    numbers = range(len(traffic))
    groups = [(tier, group) for tier in range(4) for group in network.groups(tier)]
    model.touches = pyo.Var([(f, *group) for f in numbers for group in groups], domain=pyo.Binary)
    model.crosses = pyo.Var(numbers, [HOST, RACK, POD], domain=pyo.Binary)
    model.subtree = pyo.ConstraintList()
    for f, message in enumerate(traffic):
        for u, h, tier in product({message.other, message.task}, range(network.hosts), range(4)):
            model.subtree.add(model.uses[u, h] <= model.touches[f, tier, h // network.group_size(tier)])
        for tier, group in groups:
            beneath = [h for h in range(network.hosts) if h // network.group_size(tier) == group]
            used = sum(model.uses[u, h] for u, h in product({message.other, message.task}, beneath))
            model.subtree.add(model.touches[f, tier, group] <= used)
        for tier in (HOST, RACK, POD):
            touched = [model.touches[f, tier, group] for group in network.groups(tier)]
            most = min(len(touched), sum(int(graph(instance).instances[u]) for u in {message.other, message.task}))
            model.subtree.add(sum(touched) <= 1 + (most - 1) * model.crosses[f, tier])
            model.subtree.add(sum(touched) >= 1 + model.crosses[f, tier])

    during = defaultdict(list)
    for f, message in enumerate(traffic):
        for start, t in product(starts[message.task], range(message.offset, message.offset + message.ticks)):
            during[f, start + t].append(model.start[message.task, start])
    elements = [(k, group) for k, kind in enumerate(KINDS) for group in network.groups(kind.tier)]
    model.powered = pyo.Var([(*e, t) for t in sorted({t for _, t in during}) for e in elements], domain=pyo.Binary)
    model.held = pyo.Constraint(
        [(*e, *when) for when in during for e in elements],
        rule=lambda m, k, group, f, t: (
            m.touches[f, KINDS[k].tier, group] + m.crosses[f, KINDS[k].across] + sum(during[f, t]) - 2
            <= m.powered[k, group, t]
        ),
    )


def children_wait(
    model: pyo.ConcreteModel, instance: workflow.Instance, traffic: list[Communication], starts: list[range]
) -> None:
    g = graph(instance)
    number = {(message.other, message.task): f for f, message in enumerate(traffic)}
    model.precedence = pyo.ConstraintList()
    for parent, child, transfer in zip(g.parent.tolist(), g.child.tolist(), g.transfer.tolist(), strict=True):
        for t, wait in product(starts[child], {0, transfer}):
            # A child that has started by t needs a parent that started early enough.
            started = sum(model.start[child, s] for s in starts[child] if s <= t)
            in_time = sum(model.start[parent, s] for s in starts[parent] if s + g.ticks[parent] + wait <= t)
            local = 1 - model.crosses[number[parent, child], HOST] if wait else 0
            model.precedence.add(started <= in_time + local)


def _minimise_energy(model: pyo.ConcreteModel, instance: workflow.Instance) -> None:
    host, tick_s = instance.host, instance.tick_s
    work = tick_s * workflow.work_watt_ticks(instance)
    awake = sum(tick_s * host.idle_watts * awake for awake in model.awake.values())
    network = sum(tick_s * instance.network.watts(KINDS[k]) * on for (k, _, _), on in model.powered.items())
    model.objective = pyo.Objective(expr=work + awake + network)
