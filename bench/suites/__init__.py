"""The benchmark suites behind the figures in the docs. Each takes a `Lab`, and yields rows."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from wattbound.bench.suites.lab import Lab
from wattbound.core.errors import unknown
from wattbound.core.problem import Lazy, Problem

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


def run_suite(name: str, problems: Mapping[str, Problem[Any, Any]], data: Path) -> Iterator[dict[str, Any]]:
    if name not in SUITES:
        raise unknown("benchmark", name, SUITES)
    return Lazy(f"bench.suites.{SUITES[name]}")(Lab(problems, data))
