"""The files of workflow; see docs/workflow.md. `workflow_score` checks a solution, and `workflow_bound` a proof."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from fractions import Fraction
from graphlib import CycleError, TopologicalSorter
from typing import Annotated, NamedTuple

from .documents import Document, Proof, require_rising, require_unique
from .exact import divide_up
from .guards import Rejected, require
from .schema import Count, Duration, Index, Name, NonNegative, Positive, Range, Real, Size, Tick

PORTS_BETWEEN_SWITCHES = 2


class Part(NamedTuple):
    """A switch or a link of the fat tree. `below` is the host, rack or pod that it serves."""

    kind: str
    below: int
    switches: int
    ports: int


@dataclass(frozen=True)
class Network:
    k: Annotated[int, Range(2, 1000)]
    hosts: Count
    bytes_per_tick: Size
    switch_watts: NonNegative
    port_watts: NonNegative

    def __post_init__(self) -> None:
        require(self.k % 2 == 0, "k must be even")
        require(self.hosts <= self.k * (self.k // 2) ** 2, "k pods have no room for so many hosts")

    def subtree(self, hosts: Collection[int]) -> list[Part]:
        """The switches and links that join some distinct hosts."""
        if len(hosts) <= 1:
            return []
        fan_out = self.k // 2
        racks = {host // fan_out for host in hosts}
        pods = {rack // fan_out for rack in racks}
        parts = [Part("host link", host, switches=0, ports=1) for host in hosts]
        parts += [Part("rack switch", rack, switches=1, ports=0) for rack in racks]
        if len(racks) > 1:
            parts += [Part("rack link", rack, switches=0, ports=PORTS_BETWEEN_SWITCHES) for rack in racks]
            parts += [Part("pod switch", pod, switches=1, ports=0) for pod in pods]
        if len(pods) > 1:
            parts += [Part("pod link", pod, switches=0, ports=PORTS_BETWEEN_SWITCHES) for pod in pods]
            parts.append(Part("core switch", 0, switches=1, ports=0))
        return parts

    def watts(self, parts: Collection[Part]) -> Fraction:
        """What the parts draw while they are held."""
        switches = sum(part.switches for part in parts)
        ports = sum(part.ports for part in parts)
        return switches * self.switch_watts + ports * self.port_watts

    def transfer_ticks(self, edge: "Edge") -> int:
        """How long the edge takes, if its tasks use more than one host."""
        return divide_up(edge.bytes, self.bytes_per_tick)


@dataclass(frozen=True)
class Host:
    cores: Count
    idle_watts: NonNegative
    peak_watts: NonNegative

    def __post_init__(self) -> None:
        require(self.idle_watts <= self.peak_watts, "peak_watts is below idle_watts")


@dataclass(frozen=True)
class Task:
    id: Name
    ticks: Duration
    instances: Count
    cores: Count
    chatty: bool

    @property
    def width(self) -> int:
        """The cores of all the task's instances."""
        return self.instances * self.cores


@dataclass(frozen=True)
class Edge:
    parent: Name
    child: Name
    bytes: Index


@dataclass(frozen=True)
class Workflow:
    id: Name
    release: Tick
    deadline: Tick
    tasks: Sequence[Task]
    edges: Sequence[Edge]

    def __post_init__(self) -> None:
        require(self.release <= self.deadline, "the deadline is before the release")
        require_unique((task.id for task in self.tasks), "tasks")
        pairs = {(edge.parent, edge.child) for edge in self.edges}
        ids = {task.id for task in self.tasks}
        require(len(pairs) == len(self.edges), "an edge appears twice")
        require(all(ids.issuperset(pair) for pair in pairs), "an edge names an unknown task")
        self.parents_first()

    def parents_first(self) -> list[str]:
        """The tasks' ids, in an order in which every edge leads forwards."""
        sorter: TopologicalSorter[str] = TopologicalSorter({task.id: [] for task in self.tasks})
        for edge in self.edges:
            sorter.add(edge.child, edge.parent)
        try:
            return list(sorter.static_order())
        except CycleError:
            raise Rejected("the edges form a cycle") from None


@dataclass(frozen=True)
class Instance(Document):
    tick_s: Positive
    network: Network
    host: Host
    workflows: Sequence[Workflow]

    def __post_init__(self) -> None:
        require_unique((workflow.id for workflow in self.workflows), "workflows")

    def work(self) -> Fraction:
        """The watt-ticks above idle, which are the same in every solution."""
        core_ticks = sum(task.ticks * task.width for workflow in self.workflows for task in workflow.tasks)
        return core_ticks * (self.host.peak_watts - self.host.idle_watts) / self.host.cores


@dataclass(frozen=True)
class Run:
    workflow: Name
    id: Name
    start: Index
    hosts: Sequence[Annotated[int, Range(0, 10**11)]]


@dataclass(frozen=True)
class Solution(Document):
    tasks: Sequence[Run]


@dataclass(frozen=True)
class Certificate(Proof):
    prices: Sequence[Real]
    cuts: Sequence[Annotated[int, Range(0, 10**16)]]
    leads: Sequence[Sequence[Index]]
    paths: Sequence[Sequence[Index]]
    chains: Sequence[Sequence[Index]]

    def __post_init__(self) -> None:
        require_rising(self.cuts, "cuts")
