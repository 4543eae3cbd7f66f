"""Ma et al.: ETA with DQN against its four rivals, on dense and on sparse windows."""

from collections.abc import Iterator

import pandas as pd

from wattbound.bench.suites.lab import Lab, Row, entry, figure, percent, with_range
from wattbound.bench.suites.papers.studies import studied

_RECIPES = {"dvfs-dense": ("dvfs", {"trace": "lcg", "max_runtime": 600, "episodes": 50})}
# Each seed trains for eight minutes.
_SEEDS = range(3)
_RIVALS = ("bfd+reactive", "eta+soft-reactive", "eta+probability", "eta+a2c")


def run(lab: Lab) -> Iterator[Row]:
    dense = studied(lab, "dvfs-dense", _RECIPES, _SEEDS)
    sparse = studied(lab, "dvfs")
    for name, table in (("dense", dense), *sparse.groupby(sparse.setting.str.partition(",")[0], sort=False)):
        yield from _set_out(str(name), table)


def _set_out(name: str, table: pd.DataFrame) -> Iterator[Row]:
    table = table.assign(tasks=[len(case.tasks) for case in table.case], room=1 - table.lower_bound / table.objective)
    sums = table.groupby(["method", "training"], sort=False)[["objective", "service", "tasks", "lateness_s"]].sum()
    for method, rows in table.groupby("method", sort=False):
        totals = sums.loc[method]
        cells = {
            "Saving on `bfd+reactive` (%)": with_range(1 - totals.objective / sums.loc[_RIVALS[0]].objective),
            "Late tasks (%)": with_range(totals.service / totals.tasks),
            "Lateness (h)": with_range(totals.lateness_s, 1 / 3600),
            "Gap (%)": [percent(rows.gap_min.mean()), percent(rows.gap_max.mean())],
            "Room (%)": percent(rows.room.mean()),
        }
        yield entry(name, {"Method": f"`{method}`", **cells})
    if name == "dense":
        savings = [1 - sums.loc["eta+dqn"].objective / sums.loc[rival].objective for rival in _RIVALS]
        yield figure(f"{name}-saving", with_range(pd.concat(savings, axis=1).mean(axis=1)))
    yield figure(f"{name}-tasks", [int(table.tasks.min()), int(table.tasks.max())])
