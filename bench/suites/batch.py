"""`batch` on a whole log, and against Batsim."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import pandas as pd

from wattbound import api
from wattbound.bench.suites import plain_easy
from wattbound.bench.suites.lab import Lab, Row, entry, figure, measured, median_seconds, percent
from wattbound.heuristics.batch.methods import simulate

_BASELINE, _TIMEOUT_S = "easy+timeout", 900


def readme_week(lab: Lab) -> Any:
    return lab.make("batch", trace="kth", start=8_640_000, slack="12h", carbon="gb-carbon", signal_start="2020-04-01")


def scale(lab: Lab) -> Iterator[Row]:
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


def batsim(lab: Lab) -> Iterator[Row]:
    files = {"trace": lab.file("batsim/medium_late.json*"), "hardware": lab.file("batsim/platform.xml*")}
    for run in ("easy", "conservative", "opportunistic_shutdown", "inertial_shutdown"):
        theirs = pd.read_csv(lab.file(f"batsim/{run}/out_schedule.csv*")).iloc[0]
        instance = lab.make("batch", nodes=32, tick=0.01, intensity=0, window=float(theirs.makespan), **files)
        [row] = api.gap(instance, solutions=lab.file(f"batsim/{run}/out_jobs.csv*")).to_dict("records")
        joules = {"Batsim's joules": round(theirs.consumed_joules), "Ours": round(row["objective"])}
        yield entry(
            "batsim", {"Run": f"`{run}`", **joules, "Gap (%)": [percent(row["gap_min"]), percent(row["gap_max"])]}
        )
        if run == "easy":
            yield figure("easy-wait", lab.run(instance, "easy+always-on").details["mean_wait_s"])
