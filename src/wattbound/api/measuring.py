"""Running methods, proving bounds, and measuring the one against the other."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast, overload

import numpy as np

from wattbound import catalogue
from wattbound.core.compression import CODECS, TABLE_FORMATS
from wattbound.core.errors import InputError, InvalidAnswer
from wattbound.core.files import FilePath
from wattbound.core.results import Bound, Formulation
from wattbound.core.schema import Answer, Certificate, Document, SolutionT, Solvable
from wattbound.core.settings import TIME_LIMIT_S, Settings
from wattbound.formulations.users_models import formulation_of
from wattbound.running.bounding import Bounded, find_bound
from wattbound.running.campaign import Assignment, run_campaign
from wattbound.running.checking import check_certificate, is_certificate
from wattbound.running.gaps import COLUMNS, Comparison, Entry, Terms
from wattbound.running.limits import lateness_price_of, seed_of, settings_of
from wattbound.running.matching import Match, common_target, parse_match, target_of
from wattbound.running.methods import (
    MethodSpec,
    Outcome,
    all_methods,
    find_method,
    load_models,
    name_of,
    named_apart,
    run_method,
    summarise,
)
from wattbound.running.proofs import require_room_for_proofs, write_proofs
from wattbound.running.worst import Worst, find_worst
from wattbound.sources import Files, Given, Opened, Source, answer_of, judged, listed, opened

if TYPE_CHECKING:
    import pandas as pd

_MAX_WORST_SIZE = 200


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
    instance: Solvable[SolutionT] | Formulation[SolutionT],
    *,
    service_limit: float | None = None,
    match: MethodSpec | Source | None = None,
    solver: str = "auto",
    time_limit: float = TIME_LIMIT_S,
    effort: float | None = None,
    gap: float | None = None,
    threads: int | None = None,
    scheduler: str | None = None,
    certificate: bool = False,
    seed: int = 0,
    model: Files = (),
) -> Bounded[SolutionT]: ...
@overload
def bound(
    instance: Given | Formulation[Any],
    *,
    service_limit: float | None = None,
    match: MethodSpec | Source | None = None,
    solver: str = "auto",
    time_limit: float = TIME_LIMIT_S,
    effort: float | None = None,
    gap: float | None = None,
    threads: int | None = None,
    scheduler: str | None = None,
    certificate: bool = False,
    seed: int = 0,
    model: Files = (),
) -> Bounded[Answer]: ...
def bound(
    instance: Given | Formulation[Any],
    *,
    service_limit: float | None = None,
    match: MethodSpec | Source | None = None,
    solver: str = "auto",
    time_limit: float = TIME_LIMIT_S,
    effort: float | None = None,
    gap: float | None = None,
    threads: int | None = None,
    scheduler: str | None = None,
    certificate: bool = False,
    seed: int = 0,
    model: Files = (),
) -> object:
    """Prove a lower bound, and find the best solution that time allows.

    Args:
        instance: An instance, a file, or a name from the library; or what `formulate` returned, or its `model`, with
            constraints or an objective of your own, or with its integers relaxed.
        service_limit: The worst service allowed. By default, the problem's own.
        match: A method or a solution. Only the solutions that serve no item worse than it then count.
        solver: "auto", or "highs", "cpsat" or "pyomo:NAME" on the exact model alone.
        time_limit: Wall seconds for the search.
        effort: Limit the work in place of the time, to about what one core does in so many seconds. The search then
            uses one core, and gives the same result for the same seed.
        gap: Stop once the best solution is within this fraction of the bound. By default 0.001, unless a proof of the
            optimum is in reach. With 0, use all the time.
        threads: How many cores to use. By default, all.
        scheduler: The address of a Dask scheduler, on which the pieces of a long instance then run.
        certificate: Whether to go on improving the certificate once the answer is known.
        seed: The seed of the search, and of the method in `match`.
        model: Model files for the method in `match`.
    """
    settings = settings_of(time_limit, gap, threads, scheduler, effort=effort, seed=seed)
    settings = replace(settings, solver=solver, certify=certificate)
    if formulation := formulation_of(instance):
        if match is not None or service_limit is not None or certificate:
            raise InputError("A model holds its own service limit, and has no certificate. Leave those arguments out.")
        return _bound_of_a_model(formulation, settings)
    problem, loaded, name = given = opened(cast(Given, instance))
    if certificate and solver != "auto":
        raise InputError(f"--solver {solver} makes no certificate. Use --solver auto, or leave out --certificate.")
    if match is None:
        return find_bound(problem, loaded, common_target(problem, loaded, service_limit), settings, name)
    if service_limit is not None:
        raise InputError("--match sets the service, so --service-limit does not apply. Leave out one of them.")
    label, outcome = _matched(given, match, seed, model)
    return find_bound(
        problem, loaded, replace(target_of(problem, loaded, outcome, "items"), label=label), settings, name
    )


def _bound_of_a_model(formulation: Formulation[Answer], settings: Settings) -> Bounded[Answer]:
    from wattbound.running.models import bound_of_model

    assert formulation.instance is not None
    problem, loaded, _ = opened(formulation.instance)
    return bound_of_model(problem, loaded, formulation, settings)


def _matched(given: Opened, match: MethodSpec | Source, seed: int, model: Files) -> tuple[str, Outcome[Answer]]:
    if callable(match) or (isinstance(match, str) and not _is_a_solution_file(match)):
        label = name_of(match) if callable(match) else match
        outcome = run(given, match, seed=seed, model=model)
    else:
        data, label = answer_of(given, match)
        outcome = judged(given, data, label)
    if not outcome.feasible:
        raise InvalidAnswer(f"{label}: invalid solution: {summarise(outcome.violations)}")
    return label, outcome


def _is_a_solution_file(name: str) -> bool:
    return Path(name).suffix.lower() in (".json", *TABLE_FORMATS, *CODECS)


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
    lateness_price: float | None = None,
    time_limit: float = TIME_LIMIT_S,
    effort: float | None = None,
    gap: float | None = None,
    threads: int | None = None,
    proofs: FilePath | None = None,
) -> "pd.DataFrame":
    """Measure methods against the best solution that serves no worse. Each row has the fields of `GapRow`.

    Args:
        instances: Instances, files, or names from the library.
        methods: Names, "FILE.py:FUNCTION" or functions. By default, the problem's main methods.
        solutions: Solutions that were made elsewhere.
        seed: The seed of the methods and of the searches.
        model: Model files from `train`, in place of the shipped ones.
        match: "items" serves no task, job, workflow or VM worse. "total" matches only the total service.
        service_limit: The common limit, on which `excess` rests. By default, the problem's own.
        lateness_price: What a second of lateness costs, in the objective's unit. Rows then get a `total`, by which they
            are ranked, and a `total_bound`.
        time_limit: Wall seconds for all of one instance's bounds.
        effort: Limit the work in place of the time, to about what one core does in so many seconds. The search then
            uses one core, and gives the same result for the same seed.
        gap: Stop once the best solution is within this fraction of the bound. By default 0.001, unless a proof of the
            optimum is in reach. With 0, use all the time.
        threads: How many cores to use. By default, all.
        proofs: A folder to fill with all that a stranger needs to confirm the rows.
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
        lateness_price=lateness_price,
        time_limit=time_limit,
        effort=effort,
        gap=gap,
        threads=threads,
        certificate=proofs is not None,
    )
    if proofs is not None:
        require_room_for_proofs(Path(proofs))
        write_proofs(done := list(found), Path(proofs))
        found = iter(done)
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
    lateness_price: float | None = None,
    time_limit: float = TIME_LIMIT_S,
    effort: float | None = None,
    gap: float | None = None,
    threads: int | None = None,
    certificate: bool = False,
) -> Iterator[Comparison[Document, Answer]]:
    """`gap`, one instance at a time and with the solutions, for figures and reports. The arguments are the same.
    With `certificate`, the certificates are improved for as long as they can be, as they are for `proofs`.

    All input is checked before the first long computation.
    """
    specs: list[MethodSpec] = listed(methods)
    named: list[Given] = listed(instances)
    sources: list[Source] = listed(solutions)
    settings = replace(settings_of(time_limit, gap, threads, effort=effort, seed=seed), certify=certificate)
    terms = Terms(settings, parse_match(match), lateness_price)
    seed = seed_of(seed)
    assignments = []
    for given in map(opened, named):
        problem, instance, name = given
        chosen = named_apart(
            [find_method(problem, spec) for spec in specs or (() if sources else problem.main_methods())]
        )
        answers = [answer_of(given, source) for source in sources]
        entries = [Entry(origin, None, judged(given, data, origin)) for data, origin in answers]
        lateness_price_of(problem, lateness_price)
        common = common_target(problem, instance, service_limit)
        assignments.append(Assignment(problem, instance, name, chosen, entries, common, by_default=not specs))
    models = load_models(_files(model), [method for one in assignments for method in one.methods])
    return run_campaign(assignments, seed, models, terms)


def front(
    instance: Given, *, seed: int = 0, time_limit: float = TIME_LIMIT_S, threads: int | None = None
) -> list[dict[str, object]]:
    """The trade-off between an instance's two aims.

    For `dispatch`, that is the exact front of delay and energy, and the points that MoPSO finds. For `batch`, it is the
    possible saving against the slack.

    Args:
        instance: An instance, a file, or a name from the library.
        seed: MoPSO's seed.
        time_limit: Wall seconds for all the bounds of a `batch` front.
        threads: How many cores to use. By default, all.
    """
    problem, loaded, _ = opened(instance)
    if problem.displays.front is None:
        raise InputError(f"{problem.name} has one aim, and so no front. Use `bound --service-limit`.")
    return problem.displays.front(loaded, np.random.default_rng(seed_of(seed)), settings_of(time_limit, None, threads))


def worst(
    problem: str,
    method: MethodSpec,
    *,
    size: int | None = None,
    time_limit: float = TIME_LIMIT_S,
    seed: int = 0,
    model: Files = (),
    **options: object,
) -> Worst[Document, Answer]:
    """Search small workloads for the one on which a method is furthest above the best solution that serves no worse.

    Args:
        problem: The problem's name.
        method: A name, "FILE.py:FUNCTION" or a function.
        size: The most tasks, jobs, VMs or ticks in a workload. Each problem has a default that is quick to solve.
        time_limit: Wall seconds for the search and the proof.
        seed: The seed of the search and of the method.
        model: Model files from `train`, in place of the shipped ones.
        **options: Those of `generate`, which set the hardware and the ranges of the workload's figures.
    """
    entry = catalogue.problem(problem)
    settings = settings_of(time_limit, None, None)
    if size is not None and not 1 <= size <= _MAX_WORST_SIZE:
        raise InputError(f"--size must be from 1 to {_MAX_WORST_SIZE}, not {size}.")
    if options.get("trace"):
        raise InputError("`worst` makes up its own workloads. Leave out --trace.")
    chosen = find_method(entry, method)
    small = {**entry.workload.options(size or entry.workload.size), **options}
    return find_worst(entry, chosen, small, seed_of(seed), load_models(_files(model), [chosen]), settings)
