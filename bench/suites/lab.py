"""What a benchmark works with."""

import multiprocessing
import statistics
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from wattbound import api
from wattbound.core.errors import InputError
from wattbound.instances.public import data_folder
from wattbound.running.bounding import above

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


def with_range(values: Iterable[float], factor: float = 100) -> list[float]:
    """The mean, the least and the most, by default in percent."""
    known = [factor * float(value) for value in values]
    return [statistics.fmean(known), min(known), max(known)]


@dataclass(frozen=True)
class Lab:
    """Results go to `output`. Trained `models` and studies' results are kept in the `work` folder, and used again."""

    work: Path
    output: Path | None = None

    def file(self, pattern: str) -> Path:
        for path in sorted(data_folder().glob(pattern)):
            return path
        raise InputError(f"{data_folder()}: has no {pattern}. Give --data the folder that docs/data.md describes.")

    def make(self, problem: str, **options: Any) -> Any:
        return api.generate(problem, **options)

    def run(self, instance: Any, method: str, seed: int = 0) -> Any:
        return api.run(instance, method, seed=seed)

    def proof(self, instance: Any, **settings: Any) -> Row:
        """The cells that say how well the oracle did."""
        found = api.bound(instance, **settings)
        certified = above(found.objective, found.certified_bound)
        return {"Gap (%)": percent(found.gap), "Certified (%)": percent(certified), "Seconds": found.seconds}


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
