"""A workflow as a reader finds it, before it meets a cluster."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from wattbound.core.errors import InputError
from wattbound.problems.workflow import parents_first


class Step(NamedTuple):
    seconds: float
    instances: int = 1
    cores: int = 1


@dataclass
class Dag:
    """`edges` maps (parent, child) to bytes, or to None where the trace has no sizes."""

    name: str
    steps: dict[str, Step] = field(default_factory=dict)
    edges: dict[tuple[str, str], int | None] = field(default_factory=dict)
    submit_s: float = 0

    def add(self, name: str, step: Step, origin: str) -> None:
        if name in self.steps:
            raise InputError(f'{origin}: two tasks of "{self.name}" have the id "{name}". Give each its own.')
        self.steps[name] = step

    def checked(self, origin: str) -> "Dag":
        if not self.steps:
            raise InputError(f"{origin}: holds no task. Is it a workflow?")
        try:
            parents_first(self.steps, self.edges)
        except ValueError as error:
            raise InputError(f'{origin}: in "{self.name}", {error}') from None
        return self


class Use(NamedTuple):
    task: str
    file: str
    size: float
    writes: bool


def number(value: object, what: str, origin: str) -> float:
    try:
        if abs(result := float(str(value))) < 1e15:
            return result
    except ValueError:
        pass
    raise InputError(f"{origin}: {what} is {value!r:.40}, which is not a number. Correct it.")


def add_files(dag: Dag, declared: list[tuple[str, str]], uses: list[Use], oddities: Counter[str]) -> None:
    """Make the edges. Each carries the files that its parent writes and its child reads, at the writer's sizes."""
    oddities["repeated edge, kept once"] += len(declared) - len(set(declared))
    dag.edges = dict.fromkeys(declared, 0)
    oddities["negative file size, taken as 0"] += sum(use.size < 0 for use in uses)
    writers: dict[str, dict[str, float]] = defaultdict(dict)
    for use in uses:
        if use.writes:
            writers[use.file][use.task] = use.size
    oddities["file with several writers, sent along declared edges only"] += sum(len(w) > 1 for w in writers.values())
    for use in {(use.task, use.file): use for use in uses if not use.writes}.values():
        for writer, size in writers.get(use.file, {}).items():
            edge = (writer, use.task)
            if edge not in dag.edges and len(writers[use.file]) == 1 and writer != use.task:
                oddities["edge implied only by a file, added"] += 1
                dag.edges[edge] = 0
            if edge in dag.edges:
                oddities["reader and writer differ on a size, writer's taken"] += size != use.size
                dag.edges[edge] = (dag.edges[edge] or 0) + max(round(size), 0)
    oddities["edge with no data, kept as an order"] += sum(size == 0 for size in dag.edges.values())
