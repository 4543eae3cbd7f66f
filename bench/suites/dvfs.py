"""The `dvfs` oracle on real job logs and at scale, and `planner` against the paper's best heuristic."""

from collections.abc import Iterator

import pandas as pd

from wattbound import api
from wattbound.bench.suites.lab import Lab, Row, entry, figure, measured, percent
from wattbound.bench.suites.windows import spread

_TARGET = 0.01
_RIVAL = "eta+soft-reactive"


def windows(lab: Lab) -> Iterator[Row]:
    """Each search stops at 1%, or after 30 s."""
    table = pd.DataFrame([lab.proof(instance, gap=_TARGET) for instance in spread(lab, 4, (0.6, 1))])
    yield figure("windows", len(table))
    yield figure("reached", int((table["Gap (%)"] <= 100 * _TARGET).sum()))
    yield figure("median-seconds", table.Seconds.median())
    yield figure("worst", table["Gap (%)"].max())
    yield figure("worst-certified", table["Certified (%)"].max())


def scale(lab: Lab) -> Iterator[Row]:
    for tasks, seconds in ((10_000, 30), (10**6, 180)):
        yield entry("scale", {"Bursty tasks": tasks, **measured(_synthetic, lab, tasks, seconds)})


def _synthetic(lab: Lab, tasks: int, seconds: float) -> Row:
    return lab.proof(lab.make("dvfs", tasks=tasks, arrivals="bursty"), gap=_TARGET, time_limit=seconds)


def planner(lab: Lab) -> Iterator[Row]:
    """On windows from the last fifth of each log. The planner's constants were chosen on the first 60%."""
    instances = list(spread(lab, 4, (0.81, 1)))
    table = api.gap(instances, [_RIVAL, "planner"], time_limit=4, gap=0.02)
    rival, ours = (table[table.method == name].reset_index() for name in (_RIVAL, "planner"))
    yield figure("windows", len(ours))
    yield figure("no-worse", int(((ours.objective <= rival.objective) & (ours.lateness_s <= rival.lateness_s)).sum()))
    for rows in (rival, ours):
        cells = {"Energy (MJ)": rows.objective.sum() / 1e6, "Late tasks": int(rows.service.sum())}
        gap = [percent(rows.gap_min.mean()), percent(rows.gap_max.mean())]
        late = {"Lateness (h)": rows.lateness_s.sum() / 3600}
        yield entry("planner", {"Method": f"`{rows.method[0]}`", **cells, **late, "Mean gap (%)": gap})
