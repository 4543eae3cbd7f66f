"""Windows of the job logs that the `dvfs` benchmarks use, each chosen by a rule and not by its results."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from wattbound.bench.suites.lab import Lab
from wattbound.instances.readers.jobs import read_window

WINDOW_S = 100_000
LOGS = ("CTC", "HPC2N", "KTH", "LCG", "LPC", "NASA", "OSC", "wagap")


def named(lab: Lab, log: str, **options: Any) -> Any:
    """The short-job window that the docs quote for this log."""
    start = {"NASA": 2_000_000, "LPC": 20_000_000, "LCG": 100_000}[log]
    return lab.make("dvfs", trace=lab.file(f"swf/{log}*"), start=start, max_runtime=600, **options)


def spread(
    lab: Lab, logs: tuple[str, ...], each: int, part: tuple[float, float], max_runtime: int | None = 600, **options: Any
) -> Iterator[tuple[str, Any]]:
    """For each log, `each` evenly spaced windows among those in that `part` of its time with at least 100 jobs."""
    for log in logs:
        trace = lab.file(f"swf/{log}*")
        whole = read_window(trace, None, 10**10, max_runtime)
        first = whole.meta["start"]
        starts = np.arange(
            int(part[0] * (span := whole.meta["last_submit"] - first)), part[1] * span - WINDOW_S, WINDOW_S
        )
        starts = starts[np.diff(np.searchsorted(whole.jobs.submit, [starts, starts + WINDOW_S]), axis=0)[0] >= 100]
        for start in first + starts[np.unique(np.linspace(0, len(starts) - 1, each).astype(int))].astype(int):
            yield f"{log} {start}", lab.make("dvfs", trace=trace, start=int(start), max_runtime=max_runtime, **options)
