"""Speed: how methods grow with their input, the simulators against plain loops, a first run, and the last release."""

import io
import json
import os
import subprocess
import sys
import tarfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import mean, median
from tempfile import TemporaryDirectory

from wattbound import api, catalogue
from wattbound.bench.suites import plain_loop
from wattbound.bench.suites.lab import Lab, Row, entry, figure, median_seconds, percent
from wattbound.bench.suites.windows import named
from wattbound.core.errors import InputError
from wattbound.core.methods import play
from wattbound.core.outputs import make_folder
from wattbound.heuristics.dvfs.policies import soft_reactive
from wattbound.heuristics.dvfs.simulator import Simulator

RELEASE = "ddfd61b"
_ROUNDS = 5
# A method is timed on so many items, and on ten times as many at the same load.
_SIZES = {
    "batch": lambda times: {
        "jobs": 400 * times,
        "window": f"{7 * times}d",
        "tick": 60,
        "slack": "12h",
        "daily_carbon": True,
    },
    "dvfs": lambda times: {"tasks": 2000 * times, "arrivals": "bursty"},
    "provisioning": lambda times: {"window": 50_000 * times},
    "dispatch": lambda times: {"jobs": 200 * times},
    "placement": lambda times: {"churn": True, "vms": 2000 * times},
    "two-stage": lambda times: {"jobs": 50 * times},
    "workflow": lambda times: {"workflows": 40 * times, "tasks": 50},
    "priority": lambda times: {"tasks": 2000 * times},
}


def run(lab: Lab) -> Iterator[Row]:
    for name in catalogue.NAMES:
        sizes = [lab.make(name, **_SIZES[name](times)) for times in (1, 10)]
        methods = [method.name for method in catalogue.problem(name).methods() if method.main and not method.learners]
        growth = {method: _growth(lab, sizes, method) for method in methods if method != "enumerate"}
        steepest = max(growth, key=growth.__getitem__)
        yield entry("growth", {"Problem": f"`{name}`", "Steepest method": f"`{steepest}`", "Ratio": growth[steepest]})
    instance = named(lab, "lcg")
    compiled = median_seconds(lambda: play(Simulator(instance), soft_reactive))
    yield figure("dvfs-simulator", median_seconds(partial(plain_loop.simulate, instance), 3) / compiled)
    with TemporaryDirectory() as folder:
        cold = _command("bound dvfs-medium --time-limit 3 --json", folder, NUMBA_CACHE_DIR=folder)
        yield figure("cold-gap", percent(json.loads(cold)["gap"]))
        yield figure("demo", median_seconds(partial(_command, "demo", folder), 1))


def _growth(lab: Lab, sizes: list[object], method: str) -> float:
    """The small instance runs ten times for each run of the large one, by turns, so that both meet the same noise."""
    small, large = sizes
    lab.run(small, method)
    rounds = [
        (mean(lab.run(small, method).seconds for _ in range(10)), lab.run(large, method).seconds)
        for _ in range(_ROUNDS)
    ]
    return median(slow / quick for quick, slow in rounds)


def _command(words: str, folder: Path | str, **variables: str) -> str:
    command = [sys.executable, "-m", "wattbound", *words.split()]
    return subprocess.run(
        command, cwd=folder, env=os.environ | variables, capture_output=True, text=True, check=True
    ).stdout


def against_the_release(lab: Lab) -> Iterator[Row]:
    """Both run as commands, one after the other, with their kernels compiled. It needs a clone, for the release."""
    work = make_folder(lab.work)
    if not (release := work / RELEASE).exists():
        archive = subprocess.run(["git", "archive", RELEASE], capture_output=True, check=False)
        if archive.returncode:
            raise InputError("This suite needs git's history. Run it in a clone of wattbound.")
        with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
            files.extractall(release, filter="data")
    api.save(named(lab, "lpc"), work / "lpc.json")
    api.save(lab.make("dvfs", trace="lcg", max_runtime=600, window=30_000, servers=20), work / "lcg.json")
    api.save(lab.make("workflow", trace="epigenomics-100", cores=16), work / "epigenomics.json")
    sides: dict[str, dict[str, str]] = {"Release": {"PYTHONPATH": str(release / "src")}, "Now": {}}
    for variables in sides.values():
        for words in ("gap dvfs-small --time-limit 60", "bound dvfs-medium workflow-medium --time-limit 10"):
            _command(words, work, **variables)
    bounds = ("bound lpc.json --json", "bound epigenomics.json --json")
    for words in ("--help", "gap dvfs-small", "run lcg.json --method planner", *bounds):
        cells: Row = {}
        for side, variables in sides.items():
            started = time.perf_counter()
            printed = _command(words, work, **variables)
            cells[f"{side}: seconds"] = time.perf_counter() - started
            cells[f"{side}: gap (%)"] = percent(json.loads(printed)["gap"]) if words in bounds else None
        yield entry("release", {"Command": f"`{words.removesuffix(' --json')}`", **cells})
