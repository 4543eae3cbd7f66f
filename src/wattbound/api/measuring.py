"""Running methods, proving bounds, and measuring the one against the other."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, overload

import numpy as np

from wattbound import catalogue
from wattbound.core.errors import InputError, InvalidAnswer
from wattbound.core.files import FilePath
from wattbound.core.results import Bound
from wattbound.core.schema import Answer, Certificate, Document, SolutionT, Solvable
from wattbound.running.bounding import Bounded, find_bound
from wattbound.running.campaign import Assignment, run_campaign
from wattbound.running.checking import check_certificate, is_certificate
from wattbound.running.gaps import COLUMNS, Comparison, Entry
from wattbound.running.limits import seconds_of, seed_of, service_limit_of
from wattbound.running.matching import Match, Target, parse_match, target_of
from wattbound.running.methods import MethodSpec, Outcome, all_methods, find_method, load_models, run_method, summarise
from wattbound.sources import Files, Given, Opened, Source, answer_of, judged, listed, opened

if TYPE_CHECKING:
    import pandas as pd

TIME_LIMIT_S = 30.0


def methods(problem: str | None = None) -> list[dict[str, object]]:
    """List the methods.

    Args:
        problem: The problem's name. By default, all problems.
    """
    return [
        {"problem": name, "name": m.name, "online": m.online, "source": m.source, "main": m.main}
        for name in ([problem] if problem else catalogue.NAMES)
        for m in all_methods(catalogue.problem(name))
    ]


@overload
def run(
    instance: Solvable[SolutionT], method: MethodSpec, *, seed: int = 0, model: Files = ()
) -> Outcome[SolutionT]: ...
@overload
def run(instance: Given, method: MethodSpec, *, seed: int = 0, model: Files = ()) -> Outcome[Answer]: ...
def run(instance: Given, method: MethodSpec, *, seed: int = 0, model: Files = ()) -> object:
    """Run one method, and evaluate its solution.

    Args:
        instance: An instance, a file, or a name from the library.
        method: A name, "FILE.py:FUNCTION" or a function. "NAME@option=value,..." sets options.
        seed: The same seed gives the same result.
        model: Model files from `train`, in place of the shipped ones.
    """
    problem, loaded, name = opened(instance)
    chosen = find_method(problem, method)
    return run_method(problem, loaded, chosen, seed_of(seed), load_models(_files(model), [chosen]), name)


@overload
def bound(
    instance: Solvable[SolutionT],
    *,
    service_limit: float | None = None,
    match: MethodSpec | Source | None = None,
    solver: str = "auto",
    time_limit: float = TIME_LIMIT_S,
    certificate: bool = False,
    seed: int = 0,
    model: Files = (),
) -> Bounded[SolutionT]: ...
@overload
def bound(
    instance: Given,
    *,
    service_limit: float | None = None,
    match: MethodSpec | Source | None = None,
    solver: str = "auto",
    time_limit: float = TIME_LIMIT_S,
    certificate: bool = False,
    seed: int = 0,
    model: Files = (),
) -> Bounded[Answer]: ...
def bound(
    instance: Given,
    *,
    service_limit: float | None = None,
    match: MethodSpec | Source | None = None,
    solver: str = "auto",
    time_limit: float = TIME_LIMIT_S,
    certificate: bool = False,
    seed: int = 0,
    model: Files = (),
) -> object:
    """Prove a lower bound, and find the best solution that time allows.

    Args:
        instance: An instance, a file, or a name from the library.
        service_limit: The worst service allowed. By default, the problem's own.
        match: A method or a solution. Only the solutions that serve no item worse than it then count.
        solver: "auto", or "highs", "cpsat" or "pyomo:NAME" on the exact model alone.
        time_limit: Wall seconds for the search.
        certificate: Whether to make a certificate of the bound.
        seed: The seed of the method in `match`.
        model: Model files for the method in `match`.
    """
    problem, loaded, name = given = opened(instance)
    seconds = seconds_of(time_limit)
    if certificate and problem.oracle.certificates is None:
        raise InputError(f"{problem.name} has no certificates. Leave out --certificate.")
    if certificate and solver != "auto":
        raise InputError(f"--solver {solver} makes no certificate. Use --solver auto, or leave out --certificate.")
    if match is not None and service_limit is not None:
        raise InputError("--match sets the service, so --service-limit does not apply. Leave out one of them.")
    target: Target[Document, Answer] = Target(loaded, service_limit_of(problem, service_limit))
    label = None
    if match is not None:
        label, outcome = _matched(given, match, seed, model)
        target = target_of(problem, loaded, outcome, "items")
    return find_bound(problem, loaded, target, seconds, name=name, match=label, solver=solver, certify=certificate)


def _matched(given: Opened, match: MethodSpec | Source, seed: int, model: Files) -> tuple[str, Outcome[Answer]]:
    if callable(match) or (isinstance(match, str) and not _is_a_solution_file(match)):
        label, outcome = getattr(match, "__name__", str(match)), run(given, match, seed=seed, model=model)
    else:
        data, label = answer_of(given, match)
        outcome = judged(given, data, label)
    if not outcome.feasible:
        raise InvalidAnswer(f"{label}: invalid solution: {summarise(outcome.violations)}")
    return label, outcome


def _is_a_solution_file(name: str) -> bool:
    return Path(name).suffix.lower() in (".json", ".csv", ".tsv", ".gz")


def _files(given: Files) -> list[FilePath]:
    return listed(given)


@overload
def check(instance: Given, answer: Certificate) -> Bound: ...  # type: ignore[overload-overlap]
@overload
def check(instance: Given, answer: SolutionT) -> Outcome[SolutionT]: ...
@overload
def check(instance: Given, answer: Source) -> Outcome[Answer] | Bound: ...
def check(instance: Given, answer: Source) -> object:
    """Evaluate a solution, or recompute a certificate's bound. A false certificate raises `InvalidAnswer`.

    Args:
        instance: An instance, a file, or a name from the library.
        answer: A solution or a certificate, as an object, a dictionary or a file.
    """
    given = opened(instance)
    data, origin = answer_of(given, answer)
    if is_certificate(data):
        return check_certificate(given.problem, given.instance, data, origin)
    return judged(given, data, origin)


def gap(
    instances: Given | Sequence[Given],
    methods: MethodSpec | Sequence[MethodSpec] = (),
    *,
    solutions: Source | Sequence[Source] = (),
    seed: int = 0,
    model: Files = (),
    match: Match = "items",
    service_limit: float | None = None,
    time_limit: float = TIME_LIMIT_S,
) -> "pd.DataFrame":
    """Measure methods against the best solution that serves no worse. Each row has the fields of `GapRow`.

    Args:
        instances: Instances, files, or names from the library.
        methods: Names, "FILE.py:FUNCTION" or functions. By default, the problem's main methods.
        solutions: Solutions that were made elsewhere.
        seed: The methods' seed.
        model: Model files from `train`, in place of the shipped ones.
        match: "items" serves no task, job, workflow or VM worse. "total" matches only the total service.
        service_limit: The common limit, on which `excess` rests. By default, the problem's own.
        time_limit: Wall seconds for all of one instance's bounds.
    """
    import pandas as pd

    found = comparisons(
        instances,
        methods,
        solutions=solutions,
        seed=seed,
        model=model,
        match=match,
        service_limit=service_limit,
        time_limit=time_limit,
    )
    rows = [row for comparison in found for row in comparison.rows]
    return pd.DataFrame(rows) if rows else pd.DataFrame(columns=list(COLUMNS))


def comparisons(
    instances: Given | Sequence[Given],
    methods: MethodSpec | Sequence[MethodSpec] = (),
    *,
    solutions: Source | Sequence[Source] = (),
    seed: int = 0,
    model: Files = (),
    match: Match = "items",
    service_limit: float | None = None,
    time_limit: float = TIME_LIMIT_S,
) -> Iterator[Comparison[Document, Answer]]:
    """`gap`, one instance at a time and with the solutions, for figures and reports. The arguments are the same.

    All input is checked before the first long computation.
    """
    specs: list[MethodSpec] = listed(methods)
    named: list[Given] = listed(instances)
    sources: list[Source] = listed(solutions)
    seconds, seed, assignments = seconds_of(time_limit), seed_of(seed), []
    for given in map(opened, named):
        problem, instance, name = given
        chosen = [find_method(problem, spec) for spec in specs or (() if sources else problem.main_methods())]
        answers = [answer_of(given, source) for source in sources]
        entries = [Entry(origin, None, judged(given, data, origin)) for data, origin in answers]
        common: Target[Document, Answer] = Target(instance, service_limit_of(problem, service_limit))
        assignments.append(Assignment(problem, instance, name, chosen, entries, common, by_default=not specs))
    models = load_models(_files(model), [method for one in assignments for method in one.methods])
    return run_campaign(assignments, seed, models, parse_match(match), seconds)


def front(instance: Given, *, seed: int = 0) -> list[dict[str, object]]:
    """The exact Pareto front of the instance's two aims, and the points that a multi-objective method finds.

    Args:
        instance: A `dispatch` instance, a file, or a name from the library.
        seed: The method's seed.
    """
    problem, loaded, _ = opened(instance)
    if problem.displays.front is None:
        raise InputError(f"{problem.name} has one aim, and so no front. Use `bound --service-limit`.")
    return problem.displays.front(loaded, np.random.default_rng(seed_of(seed)))
