"""The benchmark suites behind the figures in the docs. Each takes a `Lab`, and yields rows."""

from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

from wattbound.bench.suites.lab import Lab
from wattbound.core.errors import unknown

SUITES = {
    "agreement": "oracles:agreement",
    "dvfs-gaps": "dvfs:gaps",
    "dvfs-raw": "dvfs:raw",
    "dvfs-whole-log": "dvfs:whole_log",
    "dvfs-policies": "policies:policies",
    "dvfs-planner": "policies:planner",
    "library": "library:run",
    "speed": "speed:run",
    "dispatch-speed": "dispatch:speed",
    "dispatch-methods": "dispatch:methods",
    "dispatch-weights": "dispatch:weights",
    "placement-methods": "dispatch:placers",
    "two-stage-methods": "dispatch:stages",
    "workflow-oracle": "workflow:oracle",
    "workflow-methods": "workflow:methods",
    "provisioning-oracle": "provisioning:oracle",
    "provisioning-methods": "provisioning:methods",
    "priority": "priority:run",
}


def run_suite(name: str, data: Path) -> Iterator[dict[str, Any]]:
    if name not in SUITES:
        raise unknown("benchmark", name, SUITES)
    module, function = SUITES[name].split(":")
    return getattr(import_module(f"{__name__}.{module}"), function)(Lab(data))
