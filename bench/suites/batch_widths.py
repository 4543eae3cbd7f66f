"""The default `gap` on real weeks of `batch`. The oracle's constants were chosen on other weeks."""

from collections.abc import Iterator
from pathlib import Path
from statistics import median
from typing import Any

import pandas as pd

from wattbound import api
from wattbound.bench.suites.commands import default_gap, width_cells
from wattbound.bench.suites.lab import Lab, Row, entry, figure, percent
from wattbound.core.outputs import make_folder, write_text
from wattbound.instances.public import located
from wattbound.instances.readers.jobs import read_job_log

# Each week is a log, where it starts as a share of the log's time, and a setting. The oracle was tuned on weeks in the
# first 55% of the logs, and on a week of Lisa in July.
_WHOLE_NODES = [
    ("kth", 0.62, "carbon"),
    ("kth", 0.77, "prices"),
    ("kth", 0.92, "cap"),
    ("ctc", 0.62, "prices"),
    ("ctc", 0.77, "levels"),
    ("ctc", 0.92, "carbon"),
    ("nasa-ipsc", 0.62, "cap"),
    ("nasa-ipsc", 0.77, "prices"),
    ("hpc2n", 0.62, "levels"),
    ("hpc2n", 0.77, "carbon"),
    ("osc", 0.62, "carbon"),
    ("osc", 0.77, "cap"),
    ("lpc", 0.62, "prices"),
    ("lpc", 0.77, "levels"),
    ("lisa", 0, "carbon"),
    ("lisa", 0, "prices"),
]
_GPU_WEEKS = [(log, share) for log in ("venus", "philly") for share in (0.62, 0.74, 0.86)]
_PAUSING = [("kth", 0.62), ("ctc", 0.92), ("nasa-ipsc", 0.77), ("hpc2n", 0.77), ("osc", 0.62), ("venus", 0.74)]
_HARD = ("blue-price", "blue-levels", "blue-cap", "thunder-price")
_SIZES: dict[str, Row] = {
    "osc": {"cores_per_node": 1},
    "lpc": {"cores_per_node": 1},
    "lisa": {"nodes": 277, "cores_per_node": 16, "whole_nodes": True},
    "venus": {"nodes": 135, "gpus_per_node": 8},
    "philly": {"nodes": 312, "gpus_per_node": 8},
}
_BUSY_WATTS = 548
_LEVELS = f"""idle_watts = 101
off_watts = 10
boot = {{ ticks = 180, watts = 250 }}
shutdown = {{ ticks = 30, watts = 150 }}
levels = [{{ mhz = 1500, watts = 290 }}, {{ mhz = 2000, watts = 370 }}, {{ mhz = 2600, watts = {_BUSY_WATTS} }}]
"""
# The node of examples/hardware/v100.toml, and three of its power limits.
_V100 = """gpus = 8
busy_watts = 1924
idle_watts = 421
off_watts = 10
boot = { ticks = 180, watts = 570 }
shutdown = { ticks = 30, watts = 470 }
"""
_V100_LEVELS = """levels = [
    { name = "250 W", speed = 100, gpu_watts = 132 },
    { name = "175 W", speed = 94, gpu_watts = 94 },
    { name = "125 W", speed = 81, gpu_watts = 63 },
]
"""
# The cap is this share of what the cluster draws when every node is busy.
_CAP_SHARE = 0.75
_GRIDS = ("US-CAL-CISO", "DE", "GB")
_LEVER_GAP, _LEVER_S = 0.01, 10


def whole_nodes(lab: Lab) -> Iterator[Row]:
    yield from _sweep({f"`{log}`, {setting}": week(lab, log, share, setting) for log, share, setting in _WHOLE_NODES})


def hard(lab: Lab) -> Iterator[Row]:
    yield from _sweep({f"`{name}`": api.load(lab.file(f"hard/{name}.json*")) for name in _HARD})


def shared_nodes(lab: Lab) -> Iterator[Row]:
    weeks = {f"`{log}` at {share:.0%}": gpu_week(lab, log, share) for log, share in _GPU_WEEKS}
    yield from _sweep(weeks, verify=True)


def sites_and_limits(lab: Lab) -> Iterator[Row]:
    weeks = {}
    for log, share in _GPU_WEEKS[1::3]:
        weeks[f"`{log}`, three sites"] = gpu_week(lab, log, share, **_three_sites(lab, log))
        weeks[f"`{log}`, power limits"] = gpu_week(lab, log, share, **_power_limits(lab))
    yield from _sweep(weeks)


def pauses(lab: Lab) -> Iterator[Row]:
    yield from _sweep({f"`{log}`": week(lab, log, share, "carbon", restart="5m") for log, share in _PAUSING})


def levers(lab: Lab) -> Iterator[Row]:
    """What each lever could save on a baseline, if no job may end later than under it or past its slack."""
    for log, share in _GPU_WEEKS:
        settings = {
            "Packing (%)": (gpu_week(lab, log, share, slack=0), "easy+timeout@place=spread"),
            "Power limits (%)": (gpu_week(lab, log, share, carbon=300, **_power_limits(lab)), "easy+timeout"),
            "Sites (%)": (gpu_week(lab, log, share, slack=0, **_three_sites(lab, log)), "easy+timeout"),
        }
        cells = {}
        for name, (instance, baseline) in settings.items():
            usual = lab.run(instance, baseline).objective
            found = api.bound(instance, match=baseline, gap=_LEVER_GAP, time_limit=_LEVER_S)
            cells[name] = [percent(1 - end / usual) for end in (found.objective, found.lower_bound)]
        yield entry("levers", {"Week": f"`{log}` at {share:.0%}", **cells})


def _sweep(instances: dict[str, Any], *, verify: bool = False) -> Iterator[Row]:
    gaps = []
    for label, instance in instances.items():
        gaps.append(gap := default_gap(instance, verify=verify))
        widths = {"Median width (%)": percent(median(gap["widths"])), "Worst width (%)": percent(max(gap["widths"]))}
        costs = {"Seconds": gap["seconds"], "Peak MB": gap["peak_mb"]}
        costs |= {"Verifier (s)": gap["verifier_s"]} if verify else {}
        yield entry("weeks", {"Week": label, "Jobs": len(instance.jobs), **widths, **costs})
    for name, value in width_cells(gaps).items():
        yield figure(name, value)


def week(lab: Lab, log: str, share: float, setting: str, **options: Any) -> Any:
    options |= {"trace": log, **_SIZES.get(log, {}), **_start(log, share)}
    day = pd.Timedelta(days=round(200 * share))
    if setting == "prices":
        date = str((pd.Timestamp("2024-03-01") + day).date())
        return lab.make("batch", slack="24h", price="de-price", signal_start=date, **options)
    options |= {"slack": "12h", "carbon": "gb-carbon", "signal_start": str((pd.Timestamp("2020-02-01") + day).date())}
    if setting != "carbon":
        options["hardware"] = _site_file(lab, "levels", _LEVELS)
    if setting == "cap":
        options["power_cap"] = _CAP_SHARE * _BUSY_WATTS * lab.make("batch", **options).partitions[0].nodes
    return lab.make("batch", **options)


def gpu_week(lab: Lab, log: str, share: float, **changes: Any) -> Any:
    options = {"trace": log, "slack": "12h", **_SIZES[log], **_start(log, share)}
    if "carbon" not in changes:
        date = pd.Timestamp("2023-01-01") + pd.Timedelta(days=round(200 * share))
        table = lab.file("grid/carbon_hourly_2021_2024.csv*")
        options |= {"carbon": table, "carbon_column": _GRIDS[0], "signal_start": str(date.date())}
    return lab.make("batch", **{name: value for name, value in (options | changes).items() if value is not None})


def _start(log: str, share: float) -> Row:
    if not share:
        return {}
    submit = read_job_log(Path(located(log))).jobs.submit
    return {"start": int(submit.min() + share * (submit.max() - submit.min()))}


def _power_limits(lab: Lab) -> Row:
    return {"hardware": _site_file(lab, "v100", _V100 + _V100_LEVELS), "gpus_per_node": None}


def _three_sites(lab: Lab, log: str) -> Row:
    nodes = _SIZES[log]["nodes"] // len(_GRIDS)
    sites = "".join(f'[[partitions]]\nname = "{grid}"\nnodes = {nodes}\ncarbon_column = "{grid}"\n' for grid in _GRIDS)
    return {
        "hardware": _site_file(lab, f"sites-{log}", _V100 + sites),
        "anywhere": True,
        "nodes": None,
        "gpus_per_node": None,
    }


def _site_file(lab: Lab, name: str, text: str) -> Path:
    write_text(path := make_folder(lab.work) / f"{name}.toml", text)
    return path
