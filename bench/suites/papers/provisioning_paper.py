"""Duy et al.: its Tables 2 to 4, and its Figures 9 and 10. A network's seed is its study's."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from wattbound.bench.suites.lab import Lab, Row, entry, figure, percent, with_range
from wattbound.bench.suites.papers.studies import TRAINING_SEEDS, of_methods, studied
from wattbound.instances.public import located
from wattbound.instances.readers.dates import moment
from wattbound.instances.readers.web import read_series

_MODES = {"OP": "clairvoyant", "PT": "tendency", "PR": "neural", "PP20": "neural+20"}
_TABLE_4 = (
    "clairvoyant",
    "neural",
    "neural@spares=1",
    "neural@spares=2",
    "last-value",
    "heath",
    "rajamani-max",
    "rajamani-n",
)


def run(lab: Lab) -> Iterator[Row]:
    table = studied(lab, "provisioning")
    always_on = {
        key: lab.run(case, "always-on").objective
        for key, case in dict(zip(table.instance_sha256, table.case, strict=True)).items()
    }
    table["saving"] = 1 - table.objective / table.instance_sha256.map(always_on)
    table["part"] = table.setting.str.partition(",")[0]
    for trace in ("NASA", "ClarkNet"):
        rows = table[table.part == trace]
        for (servers, cores), setting in rows.groupby(
            [rows.case.map(lambda i: i.servers), rows.case.map(lambda i: i.capacity // 1000)], sort=False
        ):
            modes = dict(zip(_MODES, of_methods(setting, list(_MODES.values())), strict=True))
            place = {"Set-up": f"{trace}, {servers} × {cores}"}
            above = {"OP above the optimum": percent(modes["OP"].gap_max.max())}
            yield entry("savings", place | {mode: with_range(one.saving) for mode, one in modes.items()} | above)
            yield entry(
                "drops", place | {mode: with_range(one.drop_rate) for mode, one in modes.items() if mode != "OP"}
            )
            if servers == 16:
                yield figure(f"{trace}-saving", with_range(modes["PP20"].saving))
                yield figure(f"{trace}-drops", with_range(modes["PP20"].drop_rate))
    for part, name in (("Figure 9", "training"), ("Figure 10", "spares")):
        for method, rows in table[table.part == part].groupby("method", sort=False):
            yield entry(name, _cells(str(method), rows))
    yield from _world_cup(lab)


def _cells(method: str, rows: pd.DataFrame) -> Row:
    return {"Method": f"`{method}`", "Saving (%)": with_range(rows.saving), "Dropped (%)": with_range(rows.drop_rate)}


def _world_cup(lab: Lab) -> Iterator[Row]:
    always_on = lab.run(instance := _section_5_1(lab), "always-on").objective
    for method in _TABLE_4:
        outcomes = [lab.run(instance, method, seed) for seed in TRAINING_SEEDS]
        rows = [{"saving": 1 - one.objective / always_on, "drop_rate": one.details["drop_rate"]} for one in outcomes]
        yield entry("world-cup", _cells(method, pd.DataFrame(rows)))


def _section_5_1(lab: Lab) -> Any:
    """From 23 June 1998, each 20 s of the trace is one second, and 7,500 hold 1,268,444 requests."""
    series = read_series(Path(located("world-cup")), None)
    first = round((moment("1998-06-23") - series.first_s) / series.step_s)
    counts = np.repeat(series.counts[first : first + 2500], 3)
    load = np.diff(np.round(np.cumsum(counts) * 1_268_444 / counts.sum()), prepend=0).astype(np.int64)
    hardware = {"boot": {"ticks": 80, "watts": 94}, "shutdown": {"ticks": 45, "watts": 94}, "idle_watts": 76}
    # The paper's always-on energy is exactly 8 × 76 W × 7,500 s, so load adds no power there.
    return lab.make("provisioning", servers=8, tick=1, window=1).replace(
        load=load, capacity=120, peak_watts=76, initially_on=-(-int(load[:80].max()) // 120), **hardware
    )
