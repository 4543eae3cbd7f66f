"""Windows of the job logs that the `dvfs` benchmarks use, each chosen by a rule and not by its results."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from wattbound.bench.suites.lab import Lab
from wattbound.instances.public import located
from wattbound.instances.readers.jobs import read_window

WINDOW_S, SHORT_S = 100_000, 600
LOGS = ("ctc", "hpc2n", "kth", "lpc", "nasa-ipsc")


def named(lab: Lab, log: str, **options: Any) -> Any:
    """The short-job window that the docs quote for this log."""
    return lab.make("dvfs", trace=log, start={"lpc": 20_000_000, "lcg": 100_000}[log], max_runtime=SHORT_S, **options)


def spread(lab: Lab, each: int, part: tuple[float, float]) -> Iterator[Any]:
    """For each log, `each` evenly spaced windows in that `part` of its time with 100 or more short jobs."""
    for log in LOGS:
        whole = read_window(Path(located(log)), None, 10**10, SHORT_S)
        first = whole.meta["start"]
        span = whole.meta["last_submit"] - whole.meta["start"]
        starts = np.arange(int(part[0] * span), part[1] * span - WINDOW_S, WINDOW_S)
        starts = starts[np.diff(np.searchsorted(whole.jobs.submit, [starts, starts + WINDOW_S]), axis=0)[0] >= 100]
        for start in first + starts[np.unique(np.linspace(0, len(starts) - 1, each).astype(int))].astype(int):
            yield lab.make("dvfs", trace=log, start=int(start), max_runtime=SHORT_S)
