"""The default `gap` on the problems other than `batch`, for the README."""

from collections.abc import Iterator
from typing import Any

from wattbound import api
from wattbound.bench.suites.commands import default_gap, width_cells
from wattbound.bench.suites.lab import Lab, Row, entry, figure
from wattbound.bench.suites.windows import named, spread

_LAST_FIFTH = (0.8, 1.0)
_SEED = 101


def run(lab: Lab) -> Iterator[Row]:
    for name, instances in _instances(lab).items():
        cells = width_cells([default_gap(instance) for instance in instances])
        yield entry("widths", {"Problem": f"`{name}`", "Instances": len(instances), **cells})
        for title, value in cells.items():
            yield figure(f"{name} {title}", value)


def _instances(lab: Lab) -> dict[str, list[Any]]:
    return {
        "dvfs": [*list(spread(lab, 1, _LAST_FIFTH))[::2], named(lab, "lpc")],
        "workflow": [api.load(lab.file(f"hard/{name}.json*")) for name in ("pegasus-mix", "network-mix")],
        "provisioning": [lab.make("provisioning", trace="nasa-web", window=86_400, servers=512, cores=1)],
        "dispatch": [lab.make("dispatch", jobs=200, centers=8, seed=_SEED)],
        "placement": [lab.make("placement", churn=True, seed=_SEED)],
        "two-stage": [lab.make("two-stage", jobs=100, seed=_SEED)],
        "priority": [lab.make("priority", trace="lpc", start=20_000_000, max_runtime=600, processors=8)],
    }
