"""The rules that a solution of workflow must keep, and what it costs; see docs/workflow.md."""

from collections import Counter, defaultdict
from dataclasses import replace
from typing import NamedTuple

from .documents import Score, paired
from .guards import quote, require, require_length, within
from .usage import Usage
from .workflow import Instance, Part, Run, Solution, Task, Workflow


class Placed(NamedTuple):
    """A task as a solution runs it. `hosts` counts its instances on each host."""

    task: Task
    hosts: Counter[int]
    start: int
    end: int


def score(instance: Instance, solution: Solution) -> Score:
    """The joules of a solution, and the most ticks by which a workflow is late."""
    network = instance.network
    cores: dict[int, Usage] = defaultdict(Usage)
    held: dict[Part, Usage] = defaultdict(Usage)
    lateness = 0
    for workflow, placed in _placed(instance, solution):
        for run in placed.values():
            lateness = max(lateness, run.end - workflow.deadline)
            for host, instances in run.hosts.items():
                cores[host].hold(run.start, run.end, instances * run.task.cores)
            if run.task.chatty:
                for part in network.subtree(run.hosts):
                    held[part].hold(run.start, run.end)
        for edge in workflow.edges:
            parent, child = placed[edge.parent], placed[edge.child]
            parts = network.subtree({*parent.hosts, *child.hosts})
            sent = child.start - network.transfer_ticks(edge) if parts else child.start
            reason = f"task {quote(edge.child)} of {quote(workflow.id)} does not wait for {quote(edge.parent)}"
            require(parent.end <= sent, reason)
            for part in parts:
                held[part].hold(sent, child.start)

    watt_ticks = instance.work()
    for host, usage in cores.items():
        require(usage.peak() <= instance.host.cores, f"host {host} has too few cores for its tasks")
        watt_ticks += instance.host.idle_watts * usage.busy_ticks()
    watt_ticks += sum(network.watts([part]) * usage.busy_ticks() for part, usage in held.items())
    return Score(instance.tick_s * watt_ticks, lateness)


def matched(instance: Instance, solution: Solution) -> Instance:
    """The instance in which each deadline is the later of its own and the workflow's end in the solution."""
    workflows = [
        replace(workflow, deadline=max([workflow.deadline, *(run.end for run in placed.values())]))
        for workflow, placed in _placed(instance, solution)
    ]
    return replace(instance, workflows=workflows)


def _placed(instance: Instance, solution: Solution) -> list[tuple[Workflow, dict[str, Placed]]]:
    runs: dict[str, list[Run]] = {workflow.id: [] for workflow in instance.workflows}
    for run in solution.tasks:
        require(run.workflow in runs, f"workflow {quote(run.workflow)} is not in the instance")
        runs[run.workflow].append(run)
    workflows = []
    for workflow in instance.workflows:
        placed = {}
        for task, run in paired(workflow.tasks, runs[workflow.id], f"the tasks of {quote(workflow.id)}"):
            with within(f"task {quote(task.id)} of {quote(workflow.id)}"):
                require_length(run.hosts, task.instances, "hosts")
                require(max(run.hosts) < instance.network.hosts, "there is no such host")
                require(run.start >= workflow.release, "it starts before the release")
            placed[task.id] = Placed(task, Counter(run.hosts), run.start, run.start + task.ticks)
        workflows.append((workflow, placed))
    return workflows
