"""Jayanetti and Buyya: what J-OPT saves, against the network's share of the energy."""

from collections.abc import Iterator

import pandas as pd

from wattbound import api, figures
from wattbound.bench.study.plan import cases, read_plan
from wattbound.bench.suites.lab import Lab, Row, entry, percent, with_range
from wattbound.bench.suites.papers.studies import STUDIES, of_methods, studied
from wattbound.reporting.canvas import PERCENT, add_legend, canvas

_RIVALS = ("heros-dag", "enreal", "heros-dag@ties=first")
_EFFORT = 15


def run(lab: Lab) -> Iterator[Row]:
    table = studied(lab, "workflow")
    table["network"] = [one.breakdown["switches"] + one.breakdown["ports"] for one in table.outcome]
    table["workload"] = table.setting.str.partition(",")[0]
    points = []
    for (workload, load, watts), rows in table.groupby(["workload", "sweep_load", "sweep_switch_watts"], sort=False):
        ours, *rivals = of_methods(rows, ("j-opt", *_RIVALS))
        savings = {name: 1 - ours.objective / theirs.objective for name, theirs in zip(_RIVALS, rivals, strict=True)}
        share = (rivals[0].network / rivals[0].objective).mean()
        cells = {"Workload": workload, "Load": f"{load:g}", "Switch (W)": watts, "Network (%)": percent(share)}
        hosts = 1 - (ours.objective - ours.network) / (rivals[0].objective - rivals[0].network)
        cells["Hosts saved (%)"] = percent(hosts.mean())
        yield entry("j-opt", cells | {f"On `{name}` (%)": with_range(values) for name, values in savings.items()})
        points.append({"curve": f"{workload}, load {load:g}", "share": share, "saving": savings[_RIVALS[0]].mean()})
    if lab.output:
        drawn, axes = canvas()
        for name, curve in pd.DataFrame(points).groupby("curve", sort=False):
            axes.plot(curve.share, curve.saving, marker="o", markersize=4, label=name)
        axes.set(xlabel="the network's share of HEROS-DAG's energy", ylabel="J-OPT's saving on HEROS-DAG")
        axes.xaxis.set_major_formatter(PERCENT)
        axes.yaxis.set_major_formatter(PERCENT)
        add_legend(drawn, axes, 2)
        figures.save(drawn, lab.output / "j-opt.png")


def gaps(lab: Lab) -> Iterator[Row]:
    """J-OPT against the oracle, on the first workload of each of the study's settings."""
    path = STUDIES / "workflow.toml"
    for case in cases(read_plan(path).model_copy(update={"seeds": (0,)}), path):
        [row] = api.gap(case.instance, "j-opt", effort=_EFFORT).to_dict("records")
        cells = {
            "Workload": str(case.labels["setting"]).partition(",")[0],
            "Load": f"{case.labels['sweep_load']:g}",
            "Switch (W)": case.labels["sweep_switch_watts"],
            "Gap (%)": [percent(row["gap_min"]), percent(row["gap_max"])],
            "Certified (%)": percent(row["certified_gap"]),
        }
        yield entry("gaps", cells)
