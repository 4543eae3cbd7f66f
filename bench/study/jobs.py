"""What workers run. Everything arrives in the arguments and leaves in the result, so no file system is shared."""

import os
import platform
from importlib.metadata import version
from typing import Any

from wattbound.bench.gap import finite, summarise
from wattbound.bench.methods import find_method, run_method
from wattbound.bench.study.plan import Portable
from wattbound.bench.users import describe
from wattbound.core.errors import DoesNotApply
from wattbound.core.extras import require_extra
from wattbound.core.ledger import Ledger
from wattbound.core.problem import Problem
from wattbound.formulations.driver import drive

_LIBRARIES = ("numpy", "numba", "highspy", "ortools")


def _provenance() -> dict[str, str]:
    return {
        "version": version("wattbound"),
        "libraries": ", ".join([f"Python {platform.python_version()}", *(f"{n} {version(n)}" for n in _LIBRARIES)]),
        "hardware": f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores",
    }


def run_cell(problem: Problem[Any, Any], instance: Any, portable: Portable, seed: int) -> dict[str, Any]:
    """One method's result. A failure is a result too."""
    record: dict[str, Any] = _provenance()
    try:
        method = find_method(problem, portable.spec, portable.source)
        outcome = run_method(problem, instance, method, seed, _parts(portable))
    except Exception as error:
        return record | {"error": describe(error), "does_not_apply": isinstance(error, DoesNotApply)}
    if not outcome.feasible:
        return record | {"error": summarise(outcome.violations), "online": method.online}
    return (
        record
        | outcome.as_dict()
        | {"online": method.online, "details": dict(outcome.details), "solution": outcome.solution.model_dump()}
    )


def _parts(portable: Portable) -> list[Any]:
    if not portable.models:
        return []
    require_extra("learn")
    from wattbound.learners.store import parse_model

    return [part for content in portable.models for part in parse_model(content, "models")]


def run_bounds(
    problem: Problem[Any, Any], instance: Any, limits: list[float], seconds: float, starts: list[dict[str, Any]]
) -> dict[str, Any]:
    """The bounds at these service limits, and the solutions that no other beats. Infinity is stored as null."""
    ledger = Ledger(problem, instance, limits, seconds)
    for start in starts:
        ledger.offer(problem.solution.model_validate(start))
    drive(ledger)
    best = {id(found): found for limit in limits if (found := ledger.best(limit))}
    return _provenance() | {
        "time_limit": seconds,
        "bounds": [[finite(limit), finite(ledger.lower(limit))] for limit in limits],
        "solutions": [found.solution.model_dump() for found in best.values()],
    }
