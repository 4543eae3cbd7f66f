"""Holding every oracle and method against exhaustive search, on tiny random instances."""

import math
from collections.abc import Iterator
from dataclasses import replace
from importlib import import_module
from types import ModuleType

from wattbound import catalogue
from wattbound.core.errors import BoundError, DoesNotApply
from wattbound.core.problem import AnyProblem
from wattbound.core.schema import Document
from wattbound.core.settings import Settings
from wattbound.running.bounding import find_bound
from wattbound.running.matching import Target
from wattbound.running.methods import run_method

SOLVERS = ("highs", "cpsat", "auto")


def tiny(problem: AnyProblem) -> ModuleType:
    return import_module(f"wattbound.bench.tiny.{problem.name.replace('-', '_')}")


def without_a_start(problem: AnyProblem) -> AnyProblem:
    """Its solvers must find the optimum themselves, which shows that their models hold it."""
    return replace(problem, oracle=replace(problem.oracle, start_s=0))


def disagreements(instance: Document, limit: float, seed: int = 0) -> Iterator[str]:
    """Whatever contradicts floor ≤ bound ≤ optimum ≤ every method, or fails to prove the optimum."""
    problem = catalogue.problem(instance.problem)
    search = tiny(problem)
    certificates = problem.oracle.certificates
    optimum = search.optimum(instance, limit)
    for solver in SOLVERS:
        try:
            result = find_bound(
                without_a_start(problem), instance, Target(instance, limit), Settings(60, solver=solver)
            )
        except BoundError as error:
            yield f"{solver}: {error}"
            continue
        if result.status != ("optimal" if optimum < math.inf else "infeasible"):
            yield f"{solver}: status {result.status}, but the optimum is {optimum}"
        elif result.lower_bound is not None and result.objective is not None:
            if result.lower_bound > optimum or not math.isclose(result.objective, optimum, rel_tol=1e-6):
                yield f"{solver}: {result.lower_bound} to {result.objective}, but the optimum is {optimum}"
            if result.certificate and _over(certificates.value(instance, result.certificate), optimum):
                yield f"the certificate proves more than the optimum, {optimum}"
    if _over(problem.rules.floor(instance, limit), optimum):
        yield f"the floor is above the optimum, {optimum}"

    if problem.rules.floor(instance, math.inf) == math.inf:
        return
    optima = {limit: optimum}
    for method in problem.methods():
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
