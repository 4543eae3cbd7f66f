"""The online methods of `batch` with real forecasts, on weeks and dates that played no part in tuning."""

from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from wattbound import api
from wattbound.bench.suites.lab import Lab, Row, entry, figure, percent
from wattbound.instances.public import located
from wattbound.instances.readers.jobs import read_job_log

_LOGS = {"kth": "KTH", "nasa-ipsc": "NASA", "ctc": "CTC", "hpc2n": "HPC2N"}
# Where each week starts, as a share of its log's time, and the date of its carbon.
_WEEKS = (
    (0.6, "2021-10-04"),
    (0.65, "2021-10-11"),
    (0.7, "2021-10-18"),
    (0.75, "2021-10-25"),
    (0.8, "2021-11-01"),
    (0.85, "2021-11-08"),
    (0.9, "2021-11-15"),
)
_GRIDS = ("DE", "CISO")
_COLUMNS = {"carbon_column": "carbon_intensity", "forecast_column": "carbon_from_src_forecasts"}
_BASELINE = "easy+timeout"
_GREEN = "green+timeout"
# The planner switches idle nodes off almost at once. This shows how much of its lead is owed to that.
_PROMPT_GREEN = "green+timeout@minutes=1"
_PLANNER = "planner"
_ENOUGH, _SECONDS = 0.01, 10
# The weeks are drawn with replacement so many times, to show how far the ratio of the medians depends on them.
_DRAWS = 2000
_HOUR_S, _DAY_HOURS = 3600, 24


def run(lab: Lab) -> Iterator[Row]:
    weeks = pd.DataFrame(_weeks(lab))
    for (log, method), rows in pd.concat([weeks, weeks.assign(log="All")]).groupby(["log", "method"], sort=False):
        cells = {
            "Median saving (%)": percent(rows.saving.median()),
            "Mean saving (%)": percent(rows.saving.mean()),
            "Share of the oracle's (%)": percent(rows.saving.sum() / rows.possible.sum()),
            "Lateness in all (h)": rows.late_hours.sum(),
        }
        yield entry("savings", {"Log": log, "Method": f"`{method}`", **cells})
    yield figure("oracle-median", percent(weeks.possible[weeks.method == _PLANNER].median()))
    savings = weeks.pivot(index="week", columns="method", values="saving")
    medians = savings.median()
    yield figure("ratio", medians[_PLANNER] / medians[_GREEN])
    yield figure("better-weeks", int((savings[_PLANNER] > savings[_GREEN]).sum()))
    yield figure("better-than-prompt", int((savings[_PLANNER] > savings[_PROMPT_GREEN]).sum()))
    # The runs of one week have the same jobs, and stand side by side in the table. They are drawn together.
    by_week = savings[[_PLANNER, _GREEN]].to_numpy().reshape(-1, len(_GRIDS), 2)
    drawn = np.median(np.random.default_rng(0).choice(by_week, (_DRAWS, len(by_week))), axis=(1, 2))
    yield figure("ratio-range", np.quantile(drawn[:, 0] / drawn[:, 1], [0.05, 0.95]).tolist())
    longest = weeks.pivot(index="week", columns="method", values="longest_hours")
    for name, method in (("prompt-weeks", _PLANNER), ("green-prompt-weeks", _GREEN)):
        yield figure(name, int((longest[method] <= longest[_BASELINE] + _DAY_HOURS).sum()))


def _weeks(lab: Lab) -> Iterator[Row]:
    for log, name in _LOGS.items():
        last_submit = read_job_log(Path(located(log))).jobs.submit.max()
        for (share, date), grid in product(_WEEKS, _GRIDS):
            carbon = {"carbon": lab.file(f"grid/forecast_{grid}.csv*"), "signal_start": date, **_COLUMNS}
            instance = lab.make("batch", trace=log, start=int(share * last_submit), slack="24h", **carbon)
            outcomes = {method: lab.run(instance, method) for method in (_BASELINE, _GREEN, _PROMPT_GREEN, _PLANNER)}
            usual = outcomes[_BASELINE].objective
            best = api.bound(instance, gap=_ENOUGH, time_limit=_SECONDS).objective
            for method, outcome in outcomes.items():
                yield {
                    "log": name,
                    "week": f"{log} {share} {grid}",
                    "method": method,
                    "saving": 1 - outcome.objective / usual,
                    "possible": 1 - best / usual,
                    "late_hours": outcome.details["lateness_s"] / _HOUR_S,
                    "longest_hours": outcome.details["max_lateness_s"] / _HOUR_S,
                }
