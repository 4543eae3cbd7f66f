"""The files and rules of priority; see docs/priority.md. Its bound is in `priority_bound`."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Annotated, Literal

from .curves import require_cells
from .documents import Document, Proof, Score, paired, require_rising, require_unique
from .exact import divide_up
from .guards import quote, require, require_length, within
from .schema import Default, Index, Length, Name, NonNegative, Positive, Range, Real, Size, Tick
from .usage import Usage

WEIGHTS = {"high": 3, "medium": 2, "low": 1}


@dataclass(frozen=True)
class Processor:
    cores: Annotated[int, Range(1, 10_000)]
    speed: Size
    busy_watts: NonNegative
    idle_watts: NonNegative
    price_per_s: NonNegative
    site: Annotated[Index, Default(0)]


@dataclass(frozen=True)
class Task:
    id: Name
    arrival: Tick
    length: Size
    priority: Literal["high", "medium", "low"]

    def ticks(self, processor: Processor) -> int:
        """How long the task runs on the processor."""
        return divide_up(self.length, processor.speed)


@dataclass(frozen=True)
class Instance(Document):
    tick_s: Positive
    objective: Literal["energy", "cost"]
    processors: Annotated[Sequence[Processor], Length(1, 1000)]
    tasks: Sequence[Task]

    def __post_init__(self) -> None:
        require_unique((task.id for task in self.tasks), "tasks")

    def busy_cost(self, processor: Processor) -> Fraction:
        """What a tick of work on the processor adds to the objective."""
        if self.objective == "cost":
            return self.tick_s * processor.price_per_s
        return self.tick_s * (processor.busy_watts - processor.idle_watts)

    def waiting_cost(self) -> Fraction:
        """What each tick until the last end adds to the objective."""
        if self.objective == "cost":
            return Fraction(0)
        return self.tick_s * sum(processor.cores * processor.idle_watts for processor in self.processors)


@dataclass(frozen=True)
class Run:
    id: Name
    processor: Index
    core: Index
    start: Index


@dataclass(frozen=True)
class Solution(Document):
    tasks: Sequence[Run]


@dataclass(frozen=True)
class Certificate(Proof):
    cuts: Sequence[Tick]
    by_cut: Sequence[Sequence[Real]]
    by_task: Sequence[Real]
    service_price: NonNegative
    ticks: Annotated[Sequence[Annotated[int, Range(0, 10**15)]], Length(1)]
    core_prices: Sequence[Sequence[Real]]

    def __post_init__(self) -> None:
        require_rising(self.cuts, "cuts")
        require_length(self.by_cut, len(self.cuts), "by_cut")
        require_cells(self.ticks, self.core_prices, "core_prices")


def score(instance: Instance, solution: Solution) -> Score:
    """The energy or cost of a solution, and its weighted response time."""
    cores: dict[tuple[int, int], Usage] = defaultdict(Usage)
    objective = Fraction(0)
    service = 0
    last_end = 0
    for task, run in paired(instance.tasks, solution.tasks, "tasks"):
        with within(f"task {quote(task.id)}"):
            require(run.processor < len(instance.processors), "there is no such processor")
            processor = instance.processors[run.processor]
            require(run.core < processor.cores, "there is no such core")
            require(run.start >= task.arrival, "it starts before it arrives")
        end = run.start + task.ticks(processor)
        cores[run.processor, run.core].hold(run.start, end)
        objective += (end - run.start) * instance.busy_cost(processor)
        service += WEIGHTS[task.priority] * (end - task.arrival)
        last_end = max(last_end, end)
    for (index, core), usage in cores.items():
        require(usage.peak() <= 1, f"core {core} of processor {index} runs two tasks at once")
    return Score(objective + last_end * instance.waiting_cost(), service)
