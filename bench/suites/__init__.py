"""The benchmark suites behind the figures in the docs. Each takes a `Lab`, and yields rows."""

from collections.abc import Callable, Iterator
from pathlib import Path

from wattbound.bench.suites import (
    auditing,
    dispatch,
    dvfs,
    library,
    oracles,
    policies,
    priority,
    provisioning,
    speed,
    workflow,
)
from wattbound.bench.suites.lab import Lab, Row
from wattbound.bench.suites.recording import recorded
from wattbound.core.errors import unknown

SUITES: dict[str, Callable[[Lab], Iterator[Row]]] = {
    "agreement": oracles.agreement,
    "audit": auditing.run,
    "dvfs-gaps": dvfs.gaps,
    "dvfs-raw": dvfs.raw,
    "dvfs-whole-log": dvfs.whole_log,
    "dvfs-policies": policies.policies,
    "dvfs-planner": policies.planner,
    "library": library.run,
    "speed": speed.run,
    "dispatch-speed": dispatch.speed,
    "dispatch-methods": dispatch.methods,
    "dispatch-weights": dispatch.weights,
    "placement-methods": dispatch.placers,
    "two-stage-methods": dispatch.stages,
    "workflow-oracle": workflow.oracle,
    "workflow-methods": workflow.methods,
    "provisioning-oracle": provisioning.oracle,
    "provisioning-methods": provisioning.methods,
    "priority": priority.run,
}


def run_suite(name: str, data: Path, output: Path | None = None) -> Iterator[Row]:
    """With `output`, the rows are also saved in that folder, once the suite has finished."""
    if name not in SUITES:
        raise unknown("benchmark", name, SUITES)
    rows = SUITES[name](Lab(data, output))
    return rows if output is None or name == "library" else recorded(rows, output / f"{name}.json")
