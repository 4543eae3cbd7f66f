"""Server provisioning: the oracle's speed, and the paper's Tables 2 to 4."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from wattbound.bench.suites.lab import Lab, Row, measured
from wattbound.instances.readers.dates import moment
from wattbound.instances.readers.web import read_series

_NASA, _CLARKNET, _WORLD_CUP = "web/nasa_requests*", "web/clarknet*", "web/worldcup98*"
_CLUSTERS = ((64, 1), (512, 1), (16, 4), (128, 4))
_TABLE_4 = (
    *("clairvoyant", "neural", "neural@spares=1", "neural@spares=2", "heath"),
    *("rajamani-max", "rajamani-max@spares=1", "rajamani-n", "rajamani-n@spares=1", "rajamani-t"),
)


def oracle(lab: Lab) -> Iterator[Row]:
    lab.bound(lab.make("provisioning"), limit=100)
    for share in (0, 1e-5, 1e-3, 0.02, 0.2, 0.9):
        yield measured(_nasa, lab, share)
    nasa = lab.make("provisioning", trace=lab.file(_NASA), servers=512, cores=1)
    yield {"method": "neural+20", "ticks": len(nasa.load), "seconds": round(lab.run(nasa, "neural+20").seconds, 1)}


def _nasa(lab: Lab, share: float) -> Row:
    nasa = lab.make("provisioning", trace=lab.file(_NASA), servers=512, cores=1)
    return lab.proof(f"NASA, 512 servers, drop limit {share:.3%}", nasa, limit=round(share * sum(nasa.load)))


def methods(lab: Lab) -> Iterator[Row]:
    for name, pattern in (("NASA", _NASA), ("ClarkNet", _CLARKNET)):
        for servers, cores in _CLUSTERS:
            instance = lab.make("provisioning", trace=lab.file(pattern), servers=servers, cores=cores)
            names = ["clairvoyant", "neural", "tendency", "neural+20"]
            names += ["neural+20@adjust=literal", "neural+20@adjust=never"] * (servers == 16)
            yield from _compared(lab, f"{name}, {servers} × {cores}", instance, names)
    yield from _compared(lab, "World Cup", _world_cup(lab), _TABLE_4)


def _world_cup(lab: Lab) -> Any:
    """Section 5.1: from 23 June 1998, each 20 s of the trace is one second, and 7,500 hold 1,268,444 requests."""
    series = read_series(lab.file(_WORLD_CUP), None)
    first = round((moment("1998-06-23") - series.first_s) / series.step_s)
    counts = np.repeat(series.counts[first : first + 2500], 3)
    load = np.diff(np.round(np.cumsum(counts) * 1_268_444 / counts.sum()), prepend=0).astype(np.int64)
    hardware = {"boot": {"ticks": 80, "watts": 94}, "shutdown": {"ticks": 45, "watts": 94}, "idle_watts": 76}
    # The paper's always-on energy is exactly 8 × 76 W × 7,500 s, so load adds no power there.
    return lab.make("provisioning", servers=8, tick=1, window=1).replace(
        load=load, capacity=120, peak_watts=76, initially_on=-(-int(load[:80].max()) // 120), **hardware
    )


def _compared(lab: Lab, label: str, instance: Any, names: Any) -> Iterator[Row]:
    always_on = lab.run(instance, "always-on")
    for name in ("optimum", *names):
        found: Any = lab.bound(instance, limit=always_on.service) if name == "optimum" else lab.run(instance, name)
        details = getattr(found, "details", {})
        yield {
            "set-up": label,
            "method": name,
            "saving": 1 - found.objective / always_on.objective,
            "drop_rate": found.service / sum(instance.load),
            "gap": found.objective / lab.bound(instance, limit=found.service).lower_bound - 1,
            "on_off_minutes": details.get("on_off_period_minutes"),
            "retraining_minutes": details.get("retraining_period_minutes"),
        }
