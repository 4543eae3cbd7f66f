"""The rules and the objective of `workflow`, its floor, and what it means to serve no workflow worse."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from wattbound.core import schema
from wattbound.core.results import Score, lateness_details
from wattbound.problems.workflow.fat_tree import Kind
from wattbound.problems.workflow.model import Instance, Run, Solution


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

    held_ticks = [(kind, _covered(spans)) for (kind, _), spans in held.items()]
    switch_ticks = sum(kind.switches * ticks for kind, ticks in held_ticks)
    watt_ticks = {
        "work": work_watt_ticks(instance),
        "hosts_awake": instance.host.idle_watts * sum(_covered(s[:2] for s in spans) for spans in busy.values()),
        "switches": instance.network.switch_watts * switch_ticks,
        "ports": instance.network.port_watts * sum(kind.ports * ticks for kind, ticks in held_ticks),
    }
    joules = {part: value * instance.tick_s for part, value in watt_ticks.items()}
    late = _ticks_late(instance, runs)
    details = lateness_details(late, instance.tick_s) | {"switch_seconds": switch_ticks * instance.tick_s}
    return Score.of(joules, max(late, default=0), **details)


def _ticks_late(instance: Instance, runs: dict[tuple[str, str], Run]) -> list[int]:
    """By workflow."""
    return [
        max([0, *(runs[flow.id, task.id].start + task.ticks - flow.deadline for task in flow.tasks)])
        for flow in instance.workflows
    ]


def _broken_runs(instance: Instance, runs: dict[tuple[str, str], Run]) -> Iterator[str]:
    for flow in instance.workflows:
        ends = {}
        for task in flow.tasks:
            run = runs[flow.id, task.id]
            name = f'task "{task.id}" of "{flow.id}"'
            ends[task.id] = run.start + task.ticks
            if run.start < flow.release:
                yield f"{name} starts at {run.start}, before the release at {flow.release}"
            if len(run.hosts) != task.instances:
                yield f"{name} lists {len(run.hosts)} hosts, but has {task.instances} instances"
            elif max(run.hosts) >= instance.network.hosts:
                yield f"{name} is on host {max(run.hosts)}, but the last host is {instance.network.hosts - 1}"
        for edge in flow.edges:
            parent = runs[flow.id, edge.parent]
            child = runs[flow.id, edge.child]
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
            total = total + end - max(begin, until)
            until = end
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


def match(instance: Instance, solution: Solution) -> Instance:
    """Each workflow's deadline becomes the later of its own and its end in this solution."""
    late = _ticks_late(instance, {(run.workflow, run.id): run for run in solution.tasks})
    flows = zip(instance.workflows, late, strict=True)
    return instance.replace(
        workflows=[dict(f) | {"deadline": f.deadline + ticks} if ticks else f for f, ticks in flows]
    )
