"""Workflows on hosts that a fat tree joins, with host and switch energy counted together."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from graphlib import CycleError, TopologicalSorter
from typing import Literal, Self

from pydantic import Field, StrictBool, model_validator

from wattbound.core import schema
from wattbound.core.problem import Score
from wattbound.core.schema import Amount, Id, Length, Machines, Positive, Record, Tick, Whole
from wattbound.problems.fat_tree import Kind, Network

MAX_INSTANCES = 10**7


class Host(Record):
    cores: Machines
    idle_watts: Amount
    peak_watts: Amount

    @model_validator(mode="after")
    def _peak_is_highest(self) -> Self:
        if self.peak_watts < self.idle_watts:
            raise ValueError("peak_watts is below idle_watts. It is the whole power at full load, idle included.")
        return self


class Task(Record):
    id: Id
    ticks: Length
    instances: Machines
    cores: Machines
    chatty: StrictBool


class Edge(Record):
    parent: Id
    child: Id
    bytes: Whole


class Workflow(Record):
    id: Id
    release: Tick
    deadline: Tick
    tasks: tuple[Task, ...] = Field(repr=False)
    edges: tuple[Edge, ...] = Field(repr=False)

    @model_validator(mode="after")
    def _is_a_dag(self) -> Self:
        if self.deadline < self.release:
            raise ValueError(
                f"deadline {self.deadline} is before release {self.release}. Deadlines are absolute ticks."
            )
        schema.require_unique("tasks", ids := [task.id for task in self.tasks])
        schema.require_unique("edges", (f"{edge.parent!r} to {edge.child!r}" for edge in self.edges))
        parents_first(ids, ((edge.parent, edge.child) for edge in self.edges))
        return self


class Instance(schema.Document):
    problem: Literal["workflow"] = "workflow"
    tick_s: Positive
    network: Network
    host: Host
    workflows: tuple[Workflow, ...] = Field(repr=False)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        schema.require_unique("workflows", (flow.id for flow in self.workflows))
        tasks = [task for flow in self.workflows for task in flow.tasks]
        if sum(task.instances for task in tasks) > MAX_INSTANCES:
            raise ValueError(f"workflows: the tasks have more than {MAX_INSTANCES:,} instances in all. Use fewer.")
        transfers = sum(self.transfer_ticks(edge) for flow in self.workflows for edge in flow.edges)
        if transfers + sum(task.ticks for task in tasks) > 10**15:
            raise ValueError("workflows: tasks and transfers take over 10^15 ticks in all. Use a longer tick.")
        return self

    def transfer_ticks(self, edge: Edge) -> int:
        return -(-edge.bytes // self.network.bytes_per_tick)


class Run(Record):
    workflow: Id
    id: Id
    start: Whole
    hosts: schema.Wholes


class Solution(schema.Answer):
    problem: Literal["workflow"] = "workflow"
    tasks: tuple[Run, ...] = Field(repr=False)


def parents_first(ids: Iterable[str], edges: Iterable[tuple[str, str]]) -> list[str]:
    """The ids in an order that respects the edges. A cycle, or an edge to an unknown task, is a `ValueError`."""
    parents: dict[str, list[str]] = {name: [] for name in ids}
    for parent, child in edges:
        for name in (parent, child):
            if name not in parents:
                raise ValueError(
                    f'the edge from "{parent}" to "{child}" names no task "{name}". Add it, or remove the edge.'
                )
        parents[child].append(parent)
    try:
        return list(TopologicalSorter(parents).static_order())
    except CycleError as error:
        raise ValueError(f"these tasks form a cycle: {' -> '.join(error.args[1])}. Remove one of its edges.") from None


def evaluate(instance: Instance, solution: Solution) -> Score:
    tasks = {(flow.id, task.id): task for flow in instance.workflows for task in flow.tasks}
    runs = {(run.workflow, run.id): run for run in solution.tasks}
    violations = schema.mismatches("task", tasks, ((run.workflow, run.id) for run in solution.tasks))
    violations = violations or list(_broken_runs(instance, runs))
    if violations:
        return Score(violations=violations)
    busy: dict[int, list[tuple[int, int, int]]] = defaultdict(list)
    held: dict[tuple[Kind, int], list[tuple[int, int]]] = defaultdict(list)
    for key, run in runs.items():
        for host, count in Counter(run.hosts).items():
            busy[host].append((run.start, run.start + tasks[key].ticks, count * tasks[key].cores))
    for hosts, begin, end in _traffic(instance, runs):
        for element in instance.network.subtree(hosts):
            held[element].append((begin, end))
    if violations := list(_overloads(instance, busy)):
        return Score(violations=violations)

    lateness = (runs[f.id, t.id].start + t.ticks - f.deadline for f in instance.workflows for t in f.tasks)
    held_ticks = [(kind, _covered(spans)) for (kind, _), spans in held.items()]
    switch_ticks = sum(kind.switches * ticks for kind, ticks in held_ticks)
    watt_ticks = {
        "work": work_watt_ticks(instance),
        "hosts_awake": instance.host.idle_watts * sum(_covered(s[:2] for s in spans) for spans in busy.values()),
        "switches": instance.network.switch_watts * switch_ticks,
        "ports": instance.network.port_watts * sum(kind.ports * ticks for kind, ticks in held_ticks),
    }
    joules = {part: value * instance.tick_s for part, value in watt_ticks.items()}
    return Score.of(joules, max([0, *lateness]), switch_seconds=switch_ticks * instance.tick_s)


def _broken_runs(instance: Instance, runs: dict[tuple[str, str], Run]) -> Iterator[str]:
    for flow in instance.workflows:
        ends = {}
        for task in flow.tasks:
            run, name = runs[flow.id, task.id], f'task "{task.id}" of "{flow.id}"'
            ends[task.id] = run.start + task.ticks
            if run.start < flow.release:
                yield f"{name} starts at {run.start}, before the release at {flow.release}"
            if len(run.hosts) != task.instances:
                yield f"{name} lists {len(run.hosts)} hosts, but has {task.instances} instances"
            elif max(run.hosts) >= instance.network.hosts:
                yield f"{name} is on host {max(run.hosts)}, but the last host is {instance.network.hosts - 1}"
        for edge in flow.edges:
            parent, child = runs[flow.id, edge.parent], runs[flow.id, edge.child]
            ready = ends[edge.parent] + instance.transfer_ticks(edge) * (len({*parent.hosts, *child.hosts}) > 1)
            if child.start < ready:
                name = f'task "{edge.child}" of "{flow.id}"'
                yield f'{name} starts at {child.start}, but must wait for "{edge.parent}" until {ready}'


def _traffic(instance: Instance, runs: dict[tuple[str, str], Run]) -> Iterator[tuple[set[int], int, int]]:
    """Each chatty task and each edge with data: the hosts that it joins, and when."""
    for flow in instance.workflows:
        hosts = {task.id: set(runs[flow.id, task.id].hosts) for task in flow.tasks}
        for task in flow.tasks:
            if task.chatty:
                yield hosts[task.id], (start := runs[flow.id, task.id].start), start + task.ticks
        for edge in flow.edges:
            if edge.bytes:
                end = runs[flow.id, edge.child].start
                yield hosts[edge.parent] | hosts[edge.child], end - instance.transfer_ticks(edge), end


def _overloads(instance: Instance, busy: dict[int, list[tuple[int, int, int]]]) -> Iterator[str]:
    for host, spans in sorted(busy.items()):
        used = 0
        for tick, change in sorted(event for a, b, cores in spans for event in ((a, cores), (b, -cores))):
            if (used := used + change) > instance.host.cores:
                yield f"host {host} needs at least {used} cores at tick {tick}, but has {instance.host.cores}"
                break


def _covered(spans: Iterable[tuple[int, int]]) -> int:
    """The ticks that lie in at least one of the spans."""
    total = until = 0
    for begin, end in sorted(spans):
        if end > until:
            total, until = total + end - max(begin, until), end
    return total


@schema.derived
def core_ticks(instance: Instance) -> int:
    return sum(task.ticks * task.instances * task.cores for flow in instance.workflows for task in flow.tasks)


def work_watt_ticks(instance: Instance) -> float:
    """What the tasks add to idle power, which is the same in every solution."""
    return core_ticks(instance) * (instance.host.peak_watts - instance.host.idle_watts) / instance.host.cores


def floor(instance: Instance, lateness_limit: float) -> float:
    """All core-seconds, on hosts that are always full."""
    return instance.tick_s * core_ticks(instance) * instance.host.peak_watts / instance.host.cores
