"""Lin et al. (2020): its Figures 7 and 9, and its Table 3."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from wattbound.bench.suites.lab import Lab, Row, entry, figure, median_seconds, percent, with_range
from wattbound.bench.suites.papers.studies import Recipes, by_training, median_seed, studied
from wattbound.core.errors import InputError
from wattbound.formulations.dispatch.bounds.exact import exact_dispatch

_WEIGHTS = (0.1, 0.3, 0.7, 0.9)
RECIPES: Recipes = {
    "dispatch-hddl": ("dispatch", {"method": "hddl"}),
    "dispatch-hddl-taught": ("dispatch", {"method": "hddl-taught", "episodes": 200}),
    "placement-dqn": ("placement", {"method": "dqn"}),
    "two-stage-dqn": ("two-stage", {"method": "random+dqn"}),
    **{f"dispatch-hddl-at-{w}": ("dispatch", {"method": "hddl", "delay_weight": w, "episodes": 30}) for w in _WEIGHTS},
}


def run(lab: Lab) -> Iterator[Row]:
    table = studied(lab, "dispatch", RECIPES)
    if (unproved := table.status.ne("optimal").sum()) > 0:
        raise InputError(f"The tables give exact gaps, but {unproved} rows have no proved optimum. Raise time_limit.")
    jobs, vms, both = (table[table.problem == name] for name in ("dispatch", "placement", "two-stage"))
    plain = jobs[jobs.sweep_delay_weight.isna()]
    for method, rows in plain.groupby("method", sort=False):
        choices = rows.outcome.map(lambda outcome: tuple(job.center for job in outcome.solution.jobs))
        cells = {"Mean gap (%)": _gaps(rows), "Worst gap (%)": percent(rows.gap_max.max())}
        distinct = choices.groupby(rows.training).nunique()
        yield entry(
            "dispatch",
            {"Method": f"`{method}`", **cells, "Distinct assignments": [int(distinct.min()), int(distinct.max())]},
        )
    yield from _across(
        "weights",
        jobs.fillna({"sweep_delay_weight": 0.5}),
        "sweep_delay_weight",
        "Delay weight",
        jobs.method.isin(("round-robin", "mopso", "hddl")),
    )
    yield from _across("placement", vms, "sweep_load", "Load", vms.method.notna())
    yield from _across("two-stage", both, "method", "Method", both.method.notna(), by="setting")
    yield figure("hddl", _gaps(plain[plain.method == "hddl"]))
    yield figure("mopso", _gaps(plain[plain.method == "mopso"]))
    shipped = {"dispatch-hddl": (plain, "hddl"), "dispatch-hddl-taught": (plain, "hddl-taught")}
    shipped |= {"placement-dqn": (vms, "dqn"), "two-stage-dqn": (both, "mopso+dqn")}
    for model, (rows, method) in shipped.items():
        yield figure(f"median-{model}", median_seed(by_training(rows[rows.method == method], "gap_max")))
    yield figure("oracle-speed", _speed(lab))


def _gaps(rows: pd.DataFrame) -> list[float]:
    return with_range(by_training(rows, "gap_max"))


def _across(
    name: str, table: pd.DataFrame, down: str, header: str, kept: pd.Series, by: str = "method"
) -> Iterator[Row]:
    for step, rows in table[kept].groupby(down, sort=down != "method"):
        cells = {
            f"`{key}`" if by == "method" else str(key): _gaps(group) for key, group in rows.groupby(by, sort=False)
        }
        yield entry(name, {header: f"`{step}`" if down == "method" else f"{step:g}", **cells})


def _speed(lab: Lab) -> float:
    """How many times as long HDDL's inference takes as the exact optimum."""
    from wattbound.learners.hddl import dispatcher
    from wattbound.learners.store import Shelf

    instance = lab.make("dispatch")
    infer = partial(dispatcher, instance, np.random.default_rng(0), learner="hddl", shelf=Shelf((), ""))
    return median_seconds(infer, 51) / median_seconds(partial(exact_dispatch, instance), 51)
