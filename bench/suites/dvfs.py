"""How tight the `dvfs` oracle is on real job logs."""

import time
from collections.abc import Iterator
from typing import Any

import numpy as np

from wattbound import api
from wattbound.bench.suites.lab import Lab, Row, measured
from wattbound.bench.suites.windows import LOGS, WINDOW_S, named, spread
from wattbound.instances.readers.jobs import read_window
from wattbound.problems import dvfs
from wattbound.problems.dvfs.demand import peak_overlap


def _proof(lab: Lab, label: str, instance: Any, seconds: float = 30) -> Row:
    """`gap` is that of the certificate, as `check` recomputes it."""
    found: Any = lab.bound(instance, seconds, certify=True)
    started = time.perf_counter()
    proved = api.check(instance, found.certificate).lower_bound
    return {
        "window": label,
        "tasks": len(instance.tasks),
        "bound/floor": round(proved / found.floor, 4),
        "gap": found.objective / proved - 1,
        "seconds": round(found.seconds, 1),
        "check_seconds": round(time.perf_counter() - started, 1),
    }


def _with_servers_enough(instance: dvfs.Instance) -> dvfs.Instance:
    """Twice as many as it takes to start every task on arrival, at top speed."""
    tasks = dvfs.task_arrays(instance)
    return instance.replace(servers=2 * peak_overlap(tasks.arrival, tasks.arrival + tasks.ticks.min(axis=1)))


def gaps(lab: Lab) -> Iterator[Row]:
    lab.bound(lab.make("dvfs", tasks=30), 60)
    for log in ("NASA", "LPC"):
        yield _proof(lab, log, named(lab, log))
    yield _proof(lab, "LCG, 400 servers", named(lab, "LCG", servers=400), 60)
    others = []
    for label, instance in spread(lab, ("CTC", "HPC2N", "KTH", "LPC", "NASA"), 4, (0.6, 1)):
        others.append(_proof(lab, label, instance))
        yield others[-1]
    found = [row["gap"] for row in others]
    yield {"other_windows": len(found), "median_gap": float(np.median(found)), "worst_gap": max(found)}


def raw(lab: Lab) -> Iterator[Row]:
    for log in LOGS:
        whole = read_window(trace := lab.file(f"swf/{log}*"), None, 10**10, None)
        submit = whole.jobs.submit.to_numpy()
        start = whole.meta["start"] + int(
            submit[np.argmax(np.searchsorted(submit, submit + WINDOW_S) - np.arange(len(submit)))]
        )
        yield _proof(lab, f"{log} {start}", _with_servers_enough(lab.make("dvfs", trace=trace, start=start)))


def whole_log(lab: Lab) -> Iterator[Row]:
    yield measured(_whole_log, lab)


def _whole_log(lab: Lab) -> Row:
    return _proof(
        lab, "all of LPC", _with_servers_enough(lab.make("dvfs", trace=lab.file("swf/LPC*"), window=10**8)), 240
    )
