"""The online methods of `dvfs` against the bound, on unseen windows: those in the last fifth of each log."""

from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from wattbound import api
from wattbound.bench.suites.lab import Lab, Row
from wattbound.bench.suites.windows import spread

_LOGS = ("CTC", "HPC2N", "KTH", "LPC", "NASA")
# A little past the end of the validation part, so that no window touches it.
_UNSEEN = (0.81, 1)
_POLICIES = (
    *("eta+always-on", "bfd+reactive", "eta+reactive", "eta+soft-reactive", "eta+probability"),
    *("eta+a2c", "eta+dqn", "eta+dqn-plus", "planner"),
)


def _table(lab: Lab, instances: Sequence[Any], names: Sequence[str], seconds: float) -> pd.DataFrame:
    rows = []
    for index, instance in enumerate(instances):
        found = api.gap(instance, names, time_limit=seconds).assign(instance=index).to_dict("records")
        rows += [row | {"late_share": row["service"] / len(instance.tasks)} for row in found]
    return pd.DataFrame(rows)


def policies(lab: Lab) -> Iterator[Row]:
    """One window of each log, with three seeds for its deadlines. `cost` is minus the paper's reward."""
    from wattbound.learners.dvfs.env import LATE_JOULES

    for label, max_runtime in (("short jobs", 600), ("raw", None)):
        instances = [i for seed in range(3) for _, i in spread(lab, _LOGS, 1, _UNSEEN, max_runtime, seed=seed)]
        table = _table(lab, instances, _POLICIES, 5)
        table["cost"] = table.objective + LATE_JOULES * table.service
        reference = table[table.method == "eta+soft-reactive"].cost.to_numpy()
        for name, rows in table.groupby("method", sort=False):
            yield {
                "windows": label,
                "method": name,
                "late_share": rows.late_share.mean(),
                "gap_min": rows.gap_min.mean(),
                "gap_max": rows.gap_max.mean(),
                "most_saving": (1 - rows.lower_bound / rows.objective).mean(),
                "cost/soft-reactive": round(rows.cost.sum() / reference.sum(), 3),
                "windows_better": int((rows.cost.to_numpy() < reference).sum()),
            }


def planner(lab: Lab) -> Iterator[Row]:
    instances = [instance for _, instance in spread(lab, _LOGS, 5, _UNSEEN)]
    table = _table(lab, instances, ("eta+soft-reactive", "planner"), 5)
    reference = table[table.method == "eta+soft-reactive"].service.to_numpy()
    for name, rows in table.groupby("method", sort=False):
        yield {
            "method": name,
            "windows": len(rows),
            "late_tasks": int(rows.service.sum()),
            "windows_with_more_late": int((rows.service.to_numpy() > reference).sum()),
            "mean_gap_max": rows.gap_max.mean(),
            "median_gap_max": rows.gap_max.median(),
        }
