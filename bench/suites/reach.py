"""The largest instances whose optimum each solver proves."""

from collections.abc import Callable, Iterator
from itertools import takewhile

from wattbound import api
from wattbound.bench.agreement import SOLVERS
from wattbound.bench.suites.lab import Lab, Row, entry
from wattbound.core.schema import Document, Fields
from wattbound.formulations.modelling import TooLarge

_SECONDS = 5
# These played no part in tuning.
_SEEDS = (200, 201, 202)
_SIZES = (4, 8, 12, 16, 24, 32, 48, 64, 128, 256, 512, 1024)
_SMALL_CLUSTER = {"nodes": 4, "tick": 3600, "slack": "3h", "daily_carbon": True}
# By problem: what its size counts, and the options of `generate` for a size.
_LADDERS: dict[str, tuple[str, Callable[[int], Fields]]] = {
    "batch": (
        "jobs, one an hour on 4 nodes, for carbon",
        lambda size: {"jobs": size, "window": f"{size}h", **_SMALL_CLUSTER},
    ),
    "dvfs": ("tasks", lambda size: {"tasks": size}),
    "provisioning": ("ticks", lambda size: {"window": 5 * size}),
    "dispatch": ("jobs", lambda size: {"jobs": size}),
    "placement": ("VMs that come and go", lambda size: {"vms": size, "churn": True}),
    "two-stage": ("jobs", lambda size: {"jobs": size}),
    "workflow": ("tasks", lambda size: {"tasks": size}),
    "priority": ("tasks", lambda size: {"tasks": size}),
}


def run(lab: Lab) -> Iterator[Row]:
    for name, (counted, _) in _LADDERS.items():
        cells = {f"`{solver}`": _reach(lab, name, solver) for solver in SOLVERS}
        yield entry("reach", {"Problem": f"`{name}`", "Size": counted, **cells})


def _reach(lab: Lab, name: str, solver: str) -> int:
    def is_proved(size: int) -> bool:
        return all(_proves(lab.make(name, seed=seed, **_LADDERS[name][1](size)), solver) for seed in _SEEDS)

    return max(takewhile(is_proved, _SIZES), default=0)


def _proves(instance: Document, solver: str) -> bool:
    try:
        return api.bound(instance, solver=solver, time_limit=_SECONDS, gap=0).status == "optimal"
    except TooLarge:
        return False
