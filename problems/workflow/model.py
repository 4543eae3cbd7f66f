"""The files of `workflow`: instances, solutions and certificates."""

from collections.abc import Iterable
from graphlib import CycleError, TopologicalSorter
from typing import Annotated, Literal, Self

from pydantic import Field, StrictBool, model_validator

from wattbound.core import schema
from wattbound.core.schema import Amount, Id, Length, Machines, Positive, Record, Tick, Whole
from wattbound.problems.workflow.fat_tree import Network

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


class Instance(schema.Solvable["Solution"]):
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


class Certificate(schema.Certificate):
    """The prices of the bound on host time, and how it tells ticks apart; see docs/bounds/workflow.md.

    Tasks are numbered from 0 as they stand in the instance, workflow after workflow.
    """

    problem: Literal["workflow"] = "workflow"
    prices: schema.Reals
    cuts: tuple[Annotated[Whole, Field(le=10**16)], ...] = Field(repr=False)
    leads: tuple[tuple[Whole, ...], ...] = Field(repr=False)
    paths: tuple[tuple[Whole, ...], ...] = Field(repr=False)
    chains: tuple[tuple[Whole, ...], ...] = Field(repr=False)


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
