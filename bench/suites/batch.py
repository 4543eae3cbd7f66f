"""`batch` on weeks of real logs, on a whole log, and against Batsim."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from wattbound import api
from wattbound.bench.suites import plain_easy
from wattbound.bench.suites.lab import Lab, Row, entry, figure, measured, median_seconds, percent
from wattbound.heuristics.batch.methods import simulate
from wattbound.instances.public import located
from wattbound.instances.readers.jobs import read_job_log

_LOGS = ("kth", "nasa-ipsc", "ctc", "hpc2n")
# Where each week starts, as a share of its log's time, and the dates of its carbon and its prices. The oracle and the
# planner were tuned on weeks from the first 55%.
_WEEKS = ((0.6, "2020-02-03", "2024-03-04"), (0.75, "2020-05-04", "2024-10-07"), (0.9, "2020-09-07", "2025-06-02"))
_ENOUGH, _BASELINE, _TIMEOUT_S = 0.005, "easy+timeout", 900


def readme_week(lab: Lab) -> Any:
    return lab.make("batch", trace="kth", start=8_640_000, slack="12h", carbon="gb-carbon", signal_start="2020-04-01")


def _instances(lab: Lab) -> Iterator[tuple[str, Any]]:
    for log in _LOGS:
        submit = read_job_log(Path(located(log))).jobs.submit
        for share, carbon_date, price_date in _WEEKS:
            week = partial(lab.make, "batch", trace=log, start=int(share * submit.max()), tick=60)
            yield "Carbon, 12 h of slack", week(slack="12h", carbon="gb-carbon", signal_start=carbon_date)
            yield "Prices, 24 h of slack", week(slack="24h", price="de-price", signal_start=price_date)
            yield "Joules, no slack", week()


def weeks(lab: Lab) -> Iterator[Row]:
    """Each search stops at 0.5%, or after 30 s."""
    gaps, runs = [], []
    for aim, instance in _instances(lab):
        found, baseline = api.bound(instance, gap=_ENOUGH), lab.run(instance, _BASELINE)
        assert found.objective is not None
        possible = 1 - found.objective / baseline.objective
        gaps.append({"aim": aim, "gap": found.gap, "seconds": found.seconds, "saving": possible})
        for method in (_BASELINE, "green+timeout", "planner") if aim.startswith("Carbon") else ():
            outcome = lab.run(instance, method)
            late, usual = (one.details["lateness_s"] for one in (outcome, baseline))
            saving = 1 - outcome.objective / baseline.objective
            runs.append(
                {"method": method, "saving": saving, "possible": possible, "late": late, "no_later": late <= usual}
            )
    for aim_name, rows in (table := pd.DataFrame(gaps)).groupby("aim", sort=False):
        cells = {"Median gap (%)": percent(rows.gap.median()), "Worst gap (%)": percent(rows.gap.max())}
        saved = {"Saving found (%)": [percent(rows.saving.agg(name)) for name in ("mean", "min", "max")]}
        yield entry("oracle", {"Objective": aim_name, **cells, "Median seconds": rows.seconds.median(), **saved})
    yield figure("worst", percent(table.gap.max()))
    for name, rows in pd.DataFrame(runs).groupby("method", sort=False):
        cells = {"Mean saving (%)": percent(rows.saving.mean())}
        cells |= {"Share of the oracle's (%)": percent(rows.saving.sum() / rows.possible.sum())}
        lateness = {"Lateness in all (h)": rows.late.sum() / 3600, "Weeks no later": int(rows.no_later.sum())}
        yield entry("methods", {"Method": f"`{name}`", **cells, **lateness})


def scale(lab: Lab) -> Iterator[Row]:
    yield from _batsim(lab)
    ctc = lab.make("batch", trace="ctc", window="400d")
    loops = {
        "The compiled simulator": median_seconds(partial(simulate, ctc, "easy", _TIMEOUT_S), 3),
        "`run`, which also builds and scores the solution": median_seconds(partial(lab.run, ctc, _BASELINE), 1),
        "A plain Python loop, which builds no solution": median_seconds(
            partial(plain_easy.simulate, ctc, _TIMEOUT_S), 1
        ),
    }
    for name, seconds in loops.items():
        cells = {"Seconds": seconds, "Ratio": seconds / min(loops.values())}
        yield entry("simulator", {f"`{_BASELINE}` on {len(ctc.jobs):,} jobs": name, **cells})
    yield entry("whole-log", measured(_whole_log, lab))


def _whole_log(lab: Lab) -> Row:
    signal = {"carbon": "gb-carbon", "signal_start": "2019-12-23"}
    instance = lab.make("batch", trace="ctc", window="340d", tick=60, slack="12h", **signal)
    return {"Jobs": len(instance.jobs), **lab.proof(instance, gap=0.03, time_limit=300)}


def _batsim(lab: Lab) -> Iterator[Row]:
    files = {"trace": lab.file("batsim/medium_late.json*"), "hardware": lab.file("batsim/platform.xml*")}
    for run in ("easy", "conservative", "opportunistic_shutdown", "inertial_shutdown"):
        theirs = pd.read_csv(lab.file(f"batsim/{run}/out_schedule.csv*")).iloc[0]
        instance = lab.make("batch", nodes=32, tick=0.01, intensity=0, window=float(theirs.makespan), **files)
        [row] = api.gap(instance, solutions=lab.file(f"batsim/{run}/out_jobs.csv*"), time_limit=4).to_dict("records")
        joules = {"Batsim's joules": round(theirs.consumed_joules), "Ours": round(row["objective"])}
        yield entry(
            "batsim", {"Run": f"`{run}`", **joules, "Gap (%)": [percent(row["gap_min"]), percent(row["gap_max"])]}
        )
        if run == "easy":
            yield figure("easy-wait", lab.run(instance, "easy+always-on").details["mean_wait_s"])
