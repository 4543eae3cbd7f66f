"""The set-ups of three other systems as `batch` instances: their figures, ours, and the bound. See docs/peers.md."""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from wattbound import api
from wattbound.bench.suites import plain_easy
from wattbound.bench.suites.lab import Lab, Row, entry, percent
from wattbound.core.files import read_text
from wattbound.problems import batch

_HOUR_S, _DAY_S = 3600, 86_400
_INSTANT = {"ticks": 0, "watts": 0}
_NO_IDLE_POWER = {
    "levels": [{"speed": 1, "watts": 1000}],
    "idle_watts": 0,
    "off_watts": 0,
    "boot": _INSTANT,
    "shutdown": _INSTANT,
}
# More nodes than any of these workloads can use at once.
_UNLIMITED = 256
_NO_WAIT = "easy+always-on"

_GAIA_TICK_S = 5
_GAIA_START = "2022-10-19T16:00Z"
_GAIA_HOURS = 720
_GAIA_SHORT_S = 2 * _HOUR_S
_GAIA_SHORT_SLACK_S = 6 * _HOUR_S
# Its policy, the method here, and the carbon in its Figure 8 as a share of that with no waiting.
_GAIA_POLICIES = (
    ("Carbon-Time", "carbon-time+always-on", 0.7249),
    ("Lowest-Window", "lowest-window+always-on", 0.6837),
    ("Ecovisor, which pauses", "threshold", 0.6391),
    ("Wait Awhile, which pauses", "cheapest", 0.6075),
)
# The jobs use 19 processors on average.
_GAIA_FINITE_NODES = (32, 24)

_LWA_TICK_S = 1800
_LWA_NOISE = 0.05
_LWA_WORKING_HOURS = (9, 17)
# The file of each grid's carbon, and the published savings in percent: unbroken, and with pauses.
_LWA_GRIDS = {
    "Germany": ("lwa_ger_ci", 5.91, 7.93),
    "Great Britain": ("gb_carbon_intensity", 6.56, 9.03),
    "France": ("lwa_fr_ci", 4.77, 5.92),
}
# No job of either workload looks further ahead.
_FAR_DAYS = 8

_SPARS_NODES = 128
_SPARS_TIMEOUTS_S = (300, 900, 1800, 3600)
_SPARS_NODE = {
    "levels": [{"speed": 1, "watts": 190}],
    "idle_watts": 190,
    "off_watts": 9,
    "boot": {"ticks": 2700, "watts": 190},
    "shutdown": {"ticks": 1800, "watts": 9},
}


def run(lab: Lab) -> Iterator[Row]:
    yield from _gaia(lab)
    yield from _gaia_in_practice(lab)
    yield from _lets_wait_awhile(lab)
    yield from _spars(lab)


def _instance(jobs: pd.DataFrame, node: Row, nodes: int, **fields: Any) -> batch.Instance:
    """`jobs` has the columns submit, nodes, requested and slack. Each job runs for just its request."""
    records = jobs.astype(int).to_dict("records")
    listed = [{"id": str(index), "work": {"all": job["requested"]}} | job for index, job in enumerate(records)]
    partition = {"name": "all", "nodes": nodes, "initially_on": nodes} | node
    return batch.Instance.parse({"partitions": [partition], "jobs": listed} | fields, "the benchmark")


def _tariff(step_ticks: int, values: Any, forecast: Any = None) -> Row:
    seen = None if forecast is None else list(forecast)
    return {"unit": "gCO2", "ticks": step_ticks * np.arange(len(values)), "values": list(values), "forecast": seen}


def _pausable(instance: batch.Instance) -> batch.Instance:
    return instance.replace(jobs=[job.replace(restart=0) for job in instance.jobs])


def _far_sighted(instance: batch.Instance) -> batch.Instance:
    """With a shorter tick, the day that online methods see has more ticks. Ratios of costs stay as they are."""
    return instance.replace(tick_s=instance.tick_s / _FAR_DAYS)


def _share(lab: Lab, instance: batch.Instance, method: str, baseline: str = _NO_WAIT) -> float:
    return float(lab.run(instance, method).objective / lab.run(instance, baseline).objective)


def _gaia_instance(lab: Lab, tariff: Row | None = None, nodes: int = _UNLIMITED) -> batch.Instance:
    log = pd.read_csv(lab.file("peers/gaia_pai_1k.csv*"))
    slack = np.where(log.length < _GAIA_SHORT_S, _GAIA_SHORT_SLACK_S, _DAY_S)
    times = pd.DataFrame({"submit": log.arrival_time, "requested": log.length, "slack": slack}) // _GAIA_TICK_S
    if tariff is None:
        carbon = pd.read_csv(lab.file("grid/carbon_hourly_2021_2024.csv*"), index_col="time")["AU-SA"]
        tariff = _tariff(_HOUR_S // _GAIA_TICK_S, carbon[carbon.index >= _GAIA_START][:_GAIA_HOURS])
    fields = {"tick_s": _GAIA_TICK_S, "horizon": 7 * _DAY_S // _GAIA_TICK_S, "tariff": tariff}
    return _instance(times.assign(nodes=log.cpus), _NO_IDLE_POWER, nodes, **fields)


def _gaia(lab: Lab) -> Iterator[Row]:
    unbroken = _gaia_instance(lab)
    queues = pd.DataFrame({"slack": job.slack, "work": job.requested} for job in unbroken.jobs)
    means = queues.groupby("slack").work.mean()
    told_the_means = unbroken.replace(jobs=[job.replace(requested=int(means[job.slack])) for job in unbroken.jobs])
    for policy, method, published in _GAIA_POLICIES:
        instance = _pausable(unbroken) if "pauses" in policy else unbroken
        # Ecovisor's own rule looks just a day ahead.
        as_there = {"threshold": instance, "cheapest": _far_sighted(instance)}.get(method, _far_sighted(told_the_means))
        [row] = api.gap(as_there, method).to_dict("records")
        shares = {"Ours (%)": _share(lab, as_there, method), "Ours, seeing a day (%)": _share(lab, instance, method)}
        cells = {
            "Published (%)": percent(published),
            **{name: percent(share) for name, share in shares.items()},
            "Certified gap (%)": percent(row["certified_gap"]),
        }
        yield entry("gaia", {"Policy": policy, "Method": f"`{method}`", **cells})


def _gaia_in_practice(lab: Lab) -> Iterator[Row]:
    settings = {"South Australia, unlimited": _gaia_instance(lab)}
    settings |= {f"South Australia, {nodes} nodes": _gaia_instance(lab, nodes=nodes) for nodes in _GAIA_FINITE_NODES}
    for grid, name in (("DE", "Germany"), ("CISO", "California")):
        hours = pd.read_csv(lab.file(f"grid/forecast_{grid}.csv*"))
        hours = hours[hours["UTC time"] >= "2021-10-19 16"][:_GAIA_HOURS]
        for kind, forecast in (("perfect", None), ("real", hours.carbon_from_src_forecasts)):
            tariff = _tariff(_HOUR_S // _GAIA_TICK_S, hours.carbon_intensity, forecast)
            settings[f"{name}, unlimited, {kind} forecast"] = _gaia_instance(lab, tariff)
    for name, instance in settings.items():
        found = api.bound(instance)
        baseline = lab.run(instance, _NO_WAIT)
        cells: Row = {"Setting": name}
        for method in ("carbon-time+always-on", "lowest-window+always-on", "planner"):
            outcome = lab.run(instance, method)
            late = f", {outcome.details['lateness_s'] / _HOUR_S:,.0f} h late" if outcome.service else ""
            cells[f"`{method.split('+')[0]}`"] = f"{1 - outcome.objective / baseline.objective:.1%}{late}"
        possible = [percent(1 - value / baseline.objective) for value in (found.objective, found.lower_bound)]
        yield entry("in-practice", cells | {"Best possible (%)": possible})


def _lets_wait_awhile(lab: Lab) -> Iterator[Row]:
    log = pd.read_csv(lab.file("peers/lwa_ml_jobs.csv*"))
    new_year = pd.Timestamp("2020-01-01")
    ends = new_year + pd.to_timedelta(log.arrival_min + log.duration_min, "min")
    slack_s = [(_latest_end(end) - end).total_seconds() for end in ends]
    times = pd.DataFrame({"submit": 60 * log.arrival_min, "requested": 60 * log.duration_min, "slack": slack_s})
    jobs = (times // _LWA_TICK_S).assign(nodes=1)
    for grid, (file, *published) in _LWA_GRIDS.items():
        carbon = pd.read_csv(lab.file(f"grid/{file}.csv*"), index_col=0, parse_dates=True).iloc[:, 0]
        values = carbon[carbon.index >= new_year].resample(f"{_LWA_TICK_S}s").first().ffill().to_numpy()
        noisy = (values + np.random.default_rng(0).normal(0, _LWA_NOISE * values.mean(), len(values))).clip(0)
        fields = {"tick_s": _LWA_TICK_S, "horizon": len(values), "tariff": _tariff(1, values, noisy)}
        unbroken = _instance(jobs, _NO_IDLE_POWER, _UNLIMITED, **fields)
        kinds = ("Unbroken", unbroken, "green+always-on"), ("With pauses", _pausable(unbroken), "cheapest")
        for (kind, instance, method), theirs in zip(kinds, published, strict=True):
            least = api.bound(instance).lower_bound / lab.run(instance, _NO_WAIT).objective
            cells = {
                "Published": theirs,
                "Ours": percent(1 - _share(lab, _far_sighted(instance), method)),
                "Ours, seeing a day": percent(1 - _share(lab, instance, method)),
                "At most": percent(1 - least),
            }
            yield entry("lets-wait-awhile", {"Grid": grid, "Jobs": kind, **cells})


def _latest_end(end: pd.Timestamp) -> pd.Timestamp:
    """Out of working hours, a job may slip until the next morning. From a Saturday it may slip until Monday."""
    opens, closes = (end.normalize() + pd.Timedelta(hours=hour) for hour in _LWA_WORKING_HOURS)
    if end.day_name() in ("Saturday", "Sunday"):
        return opens + pd.offsets.BusinessDay()
    return opens + pd.Timedelta(days=1) if end > closes else max(end, opens)


def _spars(lab: Lab) -> Iterator[Row]:
    log = pd.DataFrame(json.loads(read_text(lab.file("peers/spars_nasa_workload.json*")))["jobs"])
    jobs = pd.DataFrame({"submit": log.subtime, "nodes": log.res, "requested": log.runtime, "slack": 0})
    results = pd.read_csv(lab.file("peers/spars_metrics.csv*"), index_col="run").to_dict("index")
    for seconds in _SPARS_TIMEOUTS_S:
        theirs = results[f"nasa_20_back_timeout_{seconds}_easy"]
        horizon = int(theirs["total_time_all_states"]) // _SPARS_NODES
        instance = _instance(jobs, _SPARS_NODE, _SPARS_NODES, tick_s=1, horizon=horizon)
        method = f"easy+timeout@minutes={seconds / 60}"
        published = {
            "Run": "SPARS's `easy`, as published",
            "Energy (GJ)": theirs["total_energy_consumption"] / 1e9,
            "Mean wait (s)": theirs["mean_waiting_time"],
            "Boots": int(theirs["total_switching_on"]) // instance.partitions[0].boot.ticks,
        }
        yield entry("spars", {"Time-out (s)": seconds, **published})
        runs = {
            "Ours, with SPARS's rule": plain_easy.simulate(instance, seconds, takes_stopping_nodes=False).solution(),
            "`easy+timeout`": lab.run(instance, method).solution,
        }
        for name, solution in runs.items():
            score = batch.evaluate(instance, solution)
            assert score.objective is not None
            cells = {
                "Energy (GJ)": score.objective / 1e9,
                "Mean wait (s)": score.details["mean_wait_s"],
                "Boots": score.details["boots"],
            }
            yield entry("spars", {"Time-out (s)": seconds, "Run": name, **cells})
        [row] = api.gap(instance, method).to_dict("records")
        gap = [percent(row["gap_min"]), percent(row["gap_max"])]
        yield entry("spars-gaps", {"Time-out (s)": seconds, "Gap of `easy+timeout` (%)": gap})
