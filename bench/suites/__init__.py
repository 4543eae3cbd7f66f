"""The benchmark suites behind the figures in the docs. Each takes a `Lab`, and yields rows."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

from wattbound.bench.suites import (
    auditing,
    batch,
    batch_planner,
    batch_widths,
    dvfs,
    five_methods,
    growth,
    headline,
    library,
    oracles,
    peers,
    proofs,
    reach,
    speed,
    workflow,
)
from wattbound.bench.suites.lab import Lab, Row
from wattbound.bench.suites.papers import dispatch_paper, dvfs_paper, priority_paper, provisioning_paper, workflow_paper
from wattbound.bench.suites.recording import recorded
from wattbound.core.errors import unknown

SUITES: dict[str, Callable[[Lab], Iterator[Row]]] = {
    "agreement": oracles.agreement,
    "audit": auditing.run,
    "batch": batch_widths.whole_nodes,
    "batch-gpu": batch_widths.shared_nodes,
    "batch-hard": batch_widths.hard,
    "batch-levers": batch_widths.levers,
    "batch-pauses": batch_widths.pauses,
    "batch-sites": batch_widths.sites_and_limits,
    "batch-planner": batch_planner.run,
    "batch-scale": batch.scale,
    "batsim": batch.batsim,
    "dvfs": dvfs.windows,
    "dvfs-planner": dvfs.planner,
    "dvfs-scale": dvfs.scale,
    "five-methods": five_methods.run,
    "growth": growth.run,
    "headline": headline.run,
    "library": library.run,
    "oracles": oracles.at_scale,
    "paper-dispatch": dispatch_paper.run,
    "paper-dvfs": dvfs_paper.run,
    "paper-priority": priority_paper.run,
    "paper-provisioning": provisioning_paper.run,
    "paper-workflow": workflow_paper.run,
    "peers": peers.run,
    "paper-workflow-gaps": workflow_paper.gaps,
    "proofs": proofs.medium,
    "proofs-large": proofs.large,
    "reach": reach.run,
    "speed": speed.run,
    "workflow": workflow.run,
    "worst": oracles.worst,
}


def run_suite(name: str, data: Path | None, work: Path, output: Path | None = None) -> Iterator[Row]:
    """With `output`, the rows are also saved in that folder, once the suite has finished."""
    if name not in SUITES:
        raise unknown("benchmark", name, SUITES)
    if data is not None:
        # The suite's child processes need it too.
        os.environ["WATTBOUND_DATA"] = str(data.absolute())
    rows = SUITES[name](Lab(work.absolute(), output))
    return rows if output is None or name == "library" else recorded(rows, output / f"{name}.json")
