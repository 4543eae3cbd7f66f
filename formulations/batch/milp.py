"""The exact model: each partition's nodes as flow through on and off states, in which a job's arc carries its width."""

import math
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyomo.core as pyo

from wattbound.core.results import Formulation
from wattbound.formulations.batch.extent import Extent, extent, whole_extent
from wattbound.formulations.modelling import chosen, require_size, row, whole
from wattbound.problems import batch
from wattbound.problems.batch.modes import idle_milliwatts
from wattbound.problems.batch.switching import idle_tariffs
from wattbound.problems.batch.tables import cap_at

# The `job` of the load of a node that sharing jobs hold.
_SHARED_NODE = -1


class _Mode(NamedTuple):
    """The first three fields begin the indices of its variables. It can be running in the ticks of its `window`."""

    job: int
    partition: int
    level: int
    number: int
    ticks: int
    starts: range
    window: range


class _Load(NamedTuple):
    """While `variable` is 1, so many nodes of a partition are held from `begin` to `end`, and so much is drawn."""

    variable: Any
    job: int
    partition: int
    begin: int
    end: int
    nodes: int
    watts: float
    milliwatts: int


def build(instance: batch.Instance, service_limit: float) -> Formulation[batch.Solution]:
    """Exact, because a partition's nodes are alike."""
    return _build(instance, service_limit, extent(instance, service_limit), is_whole=False)


def build_whole(instance: batch.Instance, service_limit: float) -> Formulation[batch.Solution]:
    return _build(instance, service_limit, whole_extent(instance, service_limit), is_whole=True)


def _build(
    instance: batch.Instance, service_limit: float, span: Extent, *, is_whole: bool
) -> Formulation[batch.Solution]:
    require_size(span.variables)
    modes = _modes(span)
    model = _variables(instance, modes, span)
    loads = [*_job_loads(model, instance, modes, span.modes), *_shared_node_loads(model, instance)]
    _each_job_runs_once(model, instance)
    _pauses_cost_restarts(model, instance, modes)
    _sharing_jobs_have_hosts(model, instance, loads, span)
    _hosts_hold_their_jobs(model, instance)
    _nodes_are_conserved(model, instance, loads)
    _jobs_stay_under_the_cap(model, instance, loads, span.ticks)
    _service_is_within_its_limit(model, instance, loads, service_limit)
    _minimise_cost(model, instance, loads)
    return Formulation(model, partial(_decode, instance=instance, modes=modes), is_whole)


def _modes(span: Extent) -> list[_Mode]:
    table = span.modes
    columns = table.job, table.partition, table.level, table.ticks, span.earliest, span.latest, span.last_end
    return [
        _Mode(job, partition, level, number, ticks, range(earliest, latest + 1), range(earliest, last_end))
        for number, (job, partition, level, ticks, earliest, latest, last_end) in enumerate(
            np.column_stack(columns).tolist()
        )
        if earliest <= latest
    ]


def _variables(instance: batch.Instance, modes: list[_Mode], span: Extent) -> pyo.ConcreteModel:
    jobs = instance.jobs
    model = pyo.ConcreteModel("batch")
    model.run = pyo.Var([(*mode[:3], start) for mode in modes for start in mode.starts], domain=pyo.Binary)
    places = [(partition, tick) for partition in range(len(instance.partitions)) for tick in range(span.ticks)]
    nodes = {"domain": pyo.NonNegativeIntegers, "bounds": lambda _, p, t: (0, instance.partitions[p].nodes)}
    model.idle, model.off, model.boot, model.shutdown = (pyo.Var(places, **nodes) for _ in range(4))

    pausing = [(*mode[:3], tick) for mode in modes if jobs[mode.job].restart is not None for tick in mode.window]
    model.working = pyo.Var(pausing, domain=pyo.Binary)
    model.resume = pyo.Var(pausing, domain=pyo.Binary)
    last_ticks = {j: t for j, _, _, t in sorted(pausing, key=lambda index: index[-1])}
    model.late = pyo.Var(
        sorted({(j, t) for j, last in last_ticks.items() for t in range(jobs[j].deadline, last + 1)}), domain=pyo.Binary
    )

    sharing = {(*mode[:2], tick) for mode in modes if jobs[mode.job].needs for tick in mode.window}
    tenancies = sorted((j, p, label, t) for j, p, t in sharing for label in span.labels[p])
    model.uses = pyo.Var(tenancies, domain=pyo.Binary)
    model.host = pyo.Var(sorted({index[:3] for index in tenancies}), domain=pyo.Binary)
    model.held = pyo.Var(sorted({index[1:] for index in tenancies}), domain=pyo.Binary)
    return model


def _job_loads(
    model: pyo.ConcreteModel, instance: batch.Instance, modes: list[_Mode], table: batch.Modes
) -> Iterator[_Load]:
    """A job that cannot pause is one arc for each start, and one that can is an arc for each tick."""
    for mode in modes:
        job = instance.jobs[mode.job]
        nodes = 0 if job.needs else job.nodes
        watts = nodes * instance.partitions[mode.partition].idle_watts + float(table.extra_watts[mode.number])
        if job.restart is None:
            arcs = [(model.run[*mode[:3], start], start, start + mode.ticks) for start in mode.starts]
        else:
            arcs = [(model.working[*mode[:3], tick], tick, tick + 1) for tick in mode.window]
        for variable, begin, end in arcs:
            yield _Load(
                variable, mode.job, mode.partition, begin, end, nodes, watts, int(table.milliwatts[mode.number])
            )


def _shared_node_loads(model: pyo.ConcreteModel, instance: batch.Instance) -> Iterator[_Load]:
    milliwatts = idle_milliwatts(instance).tolist()
    for (p, _, tick), held in model.held.items():
        yield _Load(held, _SHARED_NODE, p, tick, tick + 1, 1, instance.partitions[p].idle_watts, milliwatts[p])


def _each_job_runs_once(model: pyo.ConcreteModel, instance: batch.Instance) -> None:
    runs = defaultdict(list)
    for (job, *_), run in model.run.items():
        runs[job].append(run)
    model.runs_once = pyo.Constraint(range(len(instance.jobs)), rule=lambda m, j: row(m, sum(runs[j]) == 1))


def _pauses_cost_restarts(model: pyo.ConcreteModel, instance: batch.Instance, modes: list[_Mode]) -> None:
    model.stints = pyo.ConstraintList()
    model.work_is_done = pyo.ConstraintList()
    for mode in modes:
        if (restart := instance.jobs[mode.job].restart) is None:
            continue
        has_started = was_working = 0
        for tick in mode.window:
            starts = model.run[*mode[:3], tick] if tick in mode.starts else 0
            resumes = model.resume[*mode[:3], tick]
            working = model.working[*mode[:3], tick]
            # A stint begins just when the job works and did not a tick earlier. All but the first are resumptions.
            model.stints.add(working - was_working <= starts + resumes)
            model.stints.add(starts + resumes <= working)
            model.stints.add(starts + resumes <= 1 - was_working)
            model.stints.add(resumes <= has_started)
            has_started = has_started + starts
            was_working = working
        worked, resumed = (sum(ticks[*mode[:3], t] for t in mode.window) for ticks in (model.working, model.resume))
        model.work_is_done.add(worked == mode.ticks * has_started + restart * resumed)


def _sharing_jobs_have_hosts(
    model: pyo.ConcreteModel, instance: batch.Instance, loads: list[_Load], span: Extent
) -> None:
    jobs = instance.jobs
    running = defaultdict(list)
    placed = defaultdict(list)
    for load in loads:
        for tick in range(load.begin, load.end) if load.job != _SHARED_NODE and jobs[load.job].needs else ():
            running[load.job, load.partition, tick].append(load.variable)
    for (j, p, _, _), run in model.run.items():
        placed[j, p].append(run)
    model.one_host_for_each_node = pyo.Constraint(
        sorted({index[:2] for index in model.host}),
        rule=lambda m, j, p: sum(m.host[j, p, k] for k in span.labels[p]) == jobs[j].nodes * sum(placed[j, p]),
    )
    model.running_jobs_use_hosts = pyo.Constraint(
        sorted({(j, p, t) for j, p, _, t in model.uses}),
        rule=lambda m, j, p, t: (
            sum(m.uses[j, p, k, t] for k in span.labels[p]) == jobs[j].nodes * sum(running[j, p, t])
        ),
    )
    model.jobs_keep_their_hosts = pyo.Constraint(
        list(model.uses), rule=lambda m, j, p, k, t: m.uses[j, p, k, t] <= m.host[j, p, k]
    )
    for (j, _, label), host in model.host.items():
        if jobs[j].started and label not in (jobs[j].recorded_hosts or [label]):
            host.setub(0)


def _hosts_hold_their_jobs(model: pyo.ConcreteModel, instance: batch.Instance) -> None:
    tenants = defaultdict(list)
    for (job, *place), uses in model.uses.items():
        tenants[tuple(place)].append((instance.jobs[job].needs, uses))
    model.needs_are_met = pyo.ConstraintList()
    for place, held in model.held.items():
        for resource in instance.partitions[place[0]].resources:
            used = sum(needs.get(resource.name, 0) * uses for needs, uses in tenants[place])
            model.needs_are_met.add(used <= resource.count * held)
    model.any_job_holds = pyo.Constraint(
        list(model.uses), rule=lambda m, j, p, k, t: m.uses[j, p, k, t] <= m.held[p, k, t]
    )


def _nodes_are_conserved(model: pyo.ConcreteModel, instance: batch.Instance, loads: list[_Load]) -> None:
    entering, leaving = defaultdict(list), defaultdict(list)
    for load in loads:
        if load.nodes:
            leaving["on", load.partition, load.begin].append(load.nodes * load.variable)
            entering["on", load.partition, load.end].append(load.nodes * load.variable)
    for p, t in model.idle:
        partition = instance.partitions[p]
        for flows, source, target, length in [
            (model.idle, "on", "on", 1),
            (model.off, "off", "off", 1),
            (model.boot, "off", "on", partition.boot.ticks),
            (model.shutdown, "on", "off", partition.shutdown.ticks),
        ]:
            leaving[source, p, t].append(flows[p, t])
            entering[target, p, t + length].append(flows[p, t])
    for p, partition in enumerate(instance.partitions):
        entering["on", p, 0].append(partition.initially_on)
        entering["off", p, 0].append(partition.nodes - partition.initially_on)
    model.conserved = pyo.Constraint(
        ["on", "off"], list(model.idle), rule=lambda m, *node: row(m, sum(leaving[node]) - sum(entering[node]) == 0)
    )


def _jobs_stay_under_the_cap(
    model: pyo.ConcreteModel, instance: batch.Instance, loads: list[_Load], ticks: int
) -> None:
    if not instance.has_cap:
        return
    unit = math.gcd(*(load.milliwatts for load in loads)) or 1
    changes = defaultdict(list)
    for load in loads:
        changes[load.begin].append(drawn := load.milliwatts // unit * load.variable)
        changes[load.end].append(-drawn)
    most = cap_at(instance, np.arange(ticks)).clip(max=sum(x.milliwatts for x in loads))
    model.drawn = pyo.Var(range(ticks), domain=pyo.NonNegativeIntegers, bounds=lambda _, t: (0, int(most[t]) // unit))
    model.power_cap = pyo.Constraint(
        range(ticks), rule=lambda m, t: m.drawn[t] == (m.drawn[t - 1] if t else 0) + sum(changes[t])
    )


def _service_is_within_its_limit(
    model: pyo.ConcreteModel, instance: batch.Instance, loads: list[_Load], limit: float
) -> None:
    """A job that can pause is `late` in each tick from its deadline on, up to the last in which it works."""
    lateness = [(1, late) for late in model.late.values()]
    model.late_until_the_end = pyo.ConstraintList()
    for load in loads:
        if load.job == _SHARED_NODE or (ticks := load.end - instance.jobs[load.job].deadline) <= 0:
            continue
        if instance.jobs[load.job].restart is None:
            lateness.append((ticks, load.variable))
        else:
            model.late_until_the_end.add(load.variable <= model.late[load.job, load.begin])
    for (job, tick), late in model.late.items():
        if (job, tick - 1) in model.late:
            model.late_until_the_end.add(late <= model.late[job, tick - 1])
    most = int(min(limit, sum(ticks for ticks, _ in lateness)))
    model.service_limit = pyo.Constraint(expr=row(model, sum(ticks * late for ticks, late in lateness) <= most))


def _minimise_cost(model: pyo.ConcreteModel, instance: batch.Instance, loads: list[_Load]) -> None:
    terms = []
    ticks = np.arange(instance.horizon)
    for p, partition in enumerate(instance.partitions):
        here = [load for load in loads if load.partition == p]
        begin, end = np.array([(load.begin, load.end) for load in here], np.int64).reshape(-1, 2).T
        prices = batch.resource_table(instance).tariffs[p].over(begin, end)
        terms += [(load.watts * price, load.variable) for load, price in zip(here, prices, strict=True)]
        for flows, watts, length in [
            (model.idle, partition.idle_watts, 1),
            (model.off, partition.off_watts, 1),
            (model.boot, partition.boot.watts, partition.boot.ticks),
            (model.shutdown, partition.shutdown.watts, partition.shutdown.ticks),
        ]:
            prices = idle_tariffs(instance)[p].over(ticks, ticks + length)
            terms += [(watts * price, flows[p, tick]) for tick, price in enumerate(prices)]
    model.objective = pyo.Objective(expr=sum(float(instance.scale * cost) * flow for cost, flow in terms))


def _decode(model: pyo.ConcreteModel, instance: batch.Instance, modes: list[_Mode]) -> batch.Solution:
    by_index = {mode[:3]: mode for mode in modes}
    runs, stints = chosen(model.run), []
    for job, partition, level, start in runs:
        mode = by_index[job, partition, level]
        if instance.jobs[job].restart is None:
            stints.append((job, start, start + mode.ticks))
        else:
            working = [whole(model.working[*mode[:3], tick]) for tick in mode.window]
            edges = mode.window.start + np.flatnonzero(np.diff(working, prepend=0, append=0))
            stints += [(job, begin, end) for begin, end in edges.reshape(-1, 2).tolist()]
    _, partitions, levels, _ = np.array(runs, np.int64).reshape(-1, 4).T
    host_job, _, host = np.array(chosen(model.host), np.int64).reshape(-1, 3).T
    job, begin, end = np.array(stints, np.int64).reshape(-1, 3).T
    switches = [(*place, whole(model.boot[place]), whole(model.shutdown[place])) for place in model.boot]
    schedule = batch.Schedule(partitions, levels, job, begin, end, host_job, host)
    return batch.assemble(instance, schedule, np.array(switches, np.int64).reshape(-1, 4))
