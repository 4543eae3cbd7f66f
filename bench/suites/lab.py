"""What a benchmark works with."""

import multiprocessing
import statistics
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from wattbound import api, catalogue
from wattbound.core.errors import InputError
from wattbound.running.methods import find_method, run_method

Row = dict[str, Any]
# The table that holds a suite's single figures.
FIGURES = "figures"


def entry(table: str, cells: Row) -> Row:
    """One row of a table. A cell may be an interval [low, high], or a mean with its range [mean, low, high]."""
    return {"table": table, **cells}


def figure(name: str, value: object) -> Row:
    return entry(FIGURES, {"name": name, "value": value})


def percent(share: float | None) -> float | None:
    return None if share is None else round(100 * float(share), 6) + 0.0


@dataclass(frozen=True)
class Lab:
    data: Path
    output: Path | None = None

    def file(self, pattern: str) -> Path:
        for path in sorted(self.data.glob(pattern)):
            return path
        raise InputError(f"{self.data}: has no {pattern}. Give --data the folder that docs/data.md describes.")

    def make(self, problem: str, seed: int = 0, **options: Any) -> Any:
        return api.generate(problem, seed=seed, **options)

    def bound(self, instance: Any, seconds: float = 30, limit: float = 0, certify: bool = False) -> Any:
        return api.bound(instance, time_limit=seconds, service_limit=limit, certificate=certify)

    def run(self, instance: Any, method: str, seed: int = 0, models: Sequence[Any] = ()) -> Any:
        problem = catalogue.problem(instance.problem)
        return run_method(problem, instance, find_method(problem, method), seed, models)

    def proof(self, label: str, instance: Any, seconds: float = 30, limit: float = 0) -> Row:
        found = self.bound(instance, seconds, limit)
        return {"instance": label, "status": found.status, "gap": found.gap, "seconds": round(found.seconds, 2)}


def median_seconds(work: Callable[[], object], repeats: int = 7) -> float:
    """The median of several runs, after one that warms up."""
    work()
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return statistics.median(times)


def measured(work: Callable[..., Row], *arguments: Any) -> Row:
    """The row that `work` makes in a fresh process, with the peak memory of that process."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_with_memory, work, *arguments).result()


def _with_memory(work: Callable[..., Row], *arguments: Any) -> Row:
    row = work(*arguments)
    # This counter starts afresh in a new program, which the one in `resource` does not.
    kilobytes = Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]
    return row | {"Peak MB": int(kilobytes) // 1024}
