"""The files and rules of dvfs; see docs/dvfs.md. Its bounds are in `dvfs_bound`."""

from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Annotated, NamedTuple, Optional

from .documents import Document, Proof, Score, paired, require_rising, require_unique
from .guards import Rejected, quote, require, require_length, within
from .machines import Level, Levels, Transition, run_ticks, top_mhz
from .schema import Count, Default, Duration, Index, Length, Name, NonNegative, Positive, Range, Real, Share, Tick


@dataclass(frozen=True)
class Task:
    id: Name
    arrival: Tick
    work: Duration
    deadline: Tick

    def __post_init__(self) -> None:
        require(self.arrival <= self.deadline, "the deadline is before the arrival")


@dataclass(frozen=True)
class Instance(Document):
    tick_s: Positive
    horizon: Tick
    period: Duration
    servers: Count
    initially_on: Index
    levels: Levels
    idle_watts: NonNegative
    off_watts: NonNegative
    boot: Transition
    shutdown: Transition
    tasks: Sequence[Task]

    def __post_init__(self) -> None:
        require(self.initially_on <= self.servers, "initially_on is more than the servers")
        require_unique((task.id for task in self.tasks), "tasks")


@dataclass(frozen=True)
class Run:
    id: Name
    server: Index
    start: Index
    level: Index


@dataclass(frozen=True)
class Spell:
    server: Index
    boot: Optional[Index]
    shutdown: Index


@dataclass(frozen=True)
class Solution(Document):
    tasks: Sequence[Run]
    power: Sequence[Spell]


@dataclass(frozen=True)
class SpellPrices:
    idle_share: Share
    prices: Sequence[Real]
    grades: Sequence[Annotated[int, Range(0, 4)]]


@dataclass(frozen=True)
class Certificate(Proof):
    ticks: Annotated[Sequence[Annotated[int, Range(0, 10**15)]], Length(1)]
    potential: Sequence[Real]
    spells: Annotated[Optional[SpellPrices], Default(None)]

    def __post_init__(self) -> None:
        require_rising(self.ticks, "ticks")
        require_length(self.potential, len(self.ticks), "potential")


class Placed(NamedTuple):
    """A task as a solution runs it."""

    task: Task
    server: int
    level: Level
    start: int
    end: int


def score(instance: Instance, solution: Solution) -> Score:
    """The joules of a solution, and its late tasks."""
    placed = _placed(instance, solution)
    runs = defaultdict(list)
    spells = defaultdict(list)
    for run in placed:
        runs[run.server].append(run)
    for spell in solution.power:
        spells[spell.server].append(spell)
    used = sorted({*range(instance.initially_on), *runs, *spells})
    watt_ticks = (instance.servers - len(used)) * instance.horizon * instance.off_watts
    for server in used:
        with within(f"server {server}"):
            require(server < instance.servers, "there is no such server")
            needed = 1 if server < instance.initially_on else 0
            null_boots = sum(spell.boot is None for spell in spells[server])
            require(null_boots == needed, f"{null_boots} of its spells have a null boot, but {needed} must")
            watt_ticks += _server_watt_ticks(instance, spells[server], runs[server])
    return Score(instance.tick_s * watt_ticks, sum(run.end > run.task.deadline for run in placed))


def matched(instance: Instance, solution: Solution) -> Instance:
    """The instance in which each deadline is the later of its own and the task's end in the solution."""
    tasks = [replace(run.task, deadline=max(run.task.deadline, run.end)) for run in _placed(instance, solution)]
    return replace(instance, tasks=tasks)


def _placed(instance: Instance, solution: Solution) -> list[Placed]:
    top = top_mhz(instance.levels)
    placed = []
    for task, run in paired(instance.tasks, solution.tasks, "tasks"):
        require(run.level < len(instance.levels), f"task {quote(task.id)} has no such level")
        require(run.start >= task.arrival, f"task {quote(task.id)} starts before it arrives")
        level = instance.levels[run.level]
        placed.append(Placed(task, run.server, level, run.start, run.start + run_ticks(task.work, level, top)))
    return placed


def _server_watt_ticks(instance: Instance, spells: Sequence[Spell], runs: Sequence[Placed]) -> Fraction:
    waiting = deque(sorted(runs, key=lambda run: run.start))
    off_since = 0
    off_ticks = instance.horizon
    watt_ticks = Fraction(0)
    for spell in sorted(spells, key=lambda spell: (spell.boot is not None, spell.boot, spell.shutdown)):
        begin, on = (0, 0) if spell.boot is None else (spell.boot, spell.boot + instance.boot.ticks)
        require(off_since <= begin, f"its spells overlap at {begin}")
        require(on <= spell.shutdown, f"it shuts down at {spell.shutdown}, before its boot ends")
        free = on
        while waiting and waiting[0].end <= spell.shutdown:
            run = waiting.popleft()
            require(free <= run.start, f"task {quote(run.task.id)} starts while it is busy, or not on")
            watt_ticks += (run.end - run.start) * (run.level.watts - instance.idle_watts)
            free = run.end
        watt_ticks += (on - begin) * instance.boot.watts + (spell.shutdown - on) * instance.idle_watts
        watt_ticks += instance.shutdown.ticks * instance.shutdown.watts
        off_since = spell.shutdown + instance.shutdown.ticks
        off_ticks -= min(off_since, instance.horizon) - min(begin, instance.horizon)
    if waiting:
        raise Rejected(f"task {quote(waiting[0].task.id)} ends while it is not on")
    return watt_ticks + off_ticks * instance.off_watts
