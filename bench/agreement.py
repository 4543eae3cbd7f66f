"""Holding every oracle and method against exhaustive search, on tiny random instances."""

import math
from collections.abc import Iterator
from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np

from wattbound.bench.gap import find_bound
from wattbound.bench.methods import run_method
from wattbound.core.errors import BoundError, DoesNotApply
from wattbound.core.problem import Problem

SOLVERS = ("highs", "cpsat", "auto")


def tiny(problem: Problem[Any, Any]) -> ModuleType:
    return import_module(f"wattbound.bench.tiny.{problem.name.replace('-', '_')}")


def disagreements(problem: Problem[Any, Any], seed: int) -> Iterator[str]:
    """Whatever contradicts floor ≤ bound ≤ optimum ≤ every method, or fails to prove the optimum."""
    search = tiny(problem)
    instance, limit = search.draw(np.random.default_rng(seed))
    optimum = search.optimum(instance, limit)
    for solver in SOLVERS:
        try:
            result = find_bound(problem, instance, "tiny", limit, solver, 60, solver == "auto" and bool(problem.verify))
        except BoundError as error:
            yield f"{solver}: {error}"
            continue
        if result.status != ("optimal" if optimum < math.inf else "infeasible"):
            yield f"{solver}: status {result.status}, but the optimum is {optimum}"
        elif result.lower_bound is not None and result.objective is not None:
            if result.lower_bound > optimum or not math.isclose(result.objective, optimum, rel_tol=1e-6):
                yield f"{solver}: {result.lower_bound} to {result.objective}, but the optimum is {optimum}"
            if result.certificate and problem.verify and _over(problem.verify(instance, result.certificate), optimum):
                yield f"the certificate proves more than the optimum, {optimum}"
    if _over(problem.floor(instance, limit), optimum):
        yield f"the floor is above the optimum, {optimum}"

    optima = {limit: optimum}
    for method in problem.methods:
        try:
            outcome = run_method(problem, instance, method, seed)
        except DoesNotApply:
            continue
        if outcome.objective is None or outcome.service is None:
            yield f"{method.name}: {outcome.violations[0]}"
            continue
        if outcome.service not in optima:
            optima[outcome.service] = search.optimum(instance, outcome.service)
        if _over(optima[outcome.service], outcome.objective):
            yield f"{method.name}: {outcome.objective} is below the optimum, {optima[outcome.service]}"


def _over(value: float, ceiling: float) -> bool:
    return value > ceiling * (1 + 1e-10)
