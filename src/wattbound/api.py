"""The Python API. Each command of the command line is one function here."""

import math
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from wattbound import catalogue
from wattbound.bench.gap import COLUMNS, Bounded, Comparison, Entry, attempt, compare, find_bound
from wattbound.bench.making import make_instance, make_model
from wattbound.bench.methods import MethodSpec, Outcome, all_methods, find_method, load_models, run_method
from wattbound.core.errors import LOG, DoesNotApply, InputError, InvalidAnswer
from wattbound.core.extras import require_extra
from wattbound.core.files import FilePath, read_json, require_writable
from wattbound.core.files import save as save
from wattbound.core.options import validated
from wattbound.core.problem import Bound, Formulation, Problem
from wattbound.core.schema import fingerprint
from wattbound.formulations.export import model_format, write_model
from wattbound.instances import library as instance_library
from wattbound.sources import Files, Given, Source, answer_of, judged, listed, opened
from wattbound.sources import load as load

if TYPE_CHECKING:
    import pandas as pd

    from wattbound.bench.study.results import Results


TIME_LIMIT_S = 30.0


def generate(problem: str, *, seed: int = 0, **options: Any) -> Any:
    """A new instance. The options are those of `wattbound generate PROBLEM --help`, with _ for -."""
    return make_instance(catalogue.problem(problem), _seed(seed), **options)


def train(
    problem: str,
    output: FilePath,
    *,
    method: str | None = None,
    like: Source | None = None,
    seed: int = 0,
    episodes: int | None = None,
    **options: Any,
) -> list[dict[str, Any]]:
    """Train a learner for instances `like` one, or for those that `generate` makes from `options`, and write the model.

    Returns the learning curve (the mean gap on validation instances, by episode), and then any table of tests.
    """
    entry, template = catalogue.problem(problem), None if like is None else opened(like).instance
    if template is not None and template.problem != problem:
        raise InputError(f"--like gives an instance of {template.problem}, not of {problem}.")
    if episodes is not None and episodes < 1:
        raise InputError(f"--episodes must be 1 or more, not {episodes}.")
    require_writable([output], inputs=[v for v in (like, *options.values()) if isinstance(v, str | os.PathLike)])
    options = {
        key: value for key, value in validated(entry.generate, options, f"train {problem}").items() if key in options
    }
    parts = make_model(entry, method, template, _seed(seed), episodes, options)
    from wattbound.learners.store import save_model

    save_model(parts, output)
    curves = [{"learner": p.learner, "part": k, **point} for k, p in enumerate(parts) for point in p.record["curve"]]
    return curves + [row for part in parts for row in part.record.get("table", ())]


def environment(instance: Given, **options: Any) -> Any:
    """A Gymnasium environment. It has `action_masks()` and, once an episode is over, `solution()`."""
    problem, loaded, _ = opened(instance)
    if problem.environment is None:
        raise InputError(f"{problem.name} has no Gymnasium environment.")
    require_extra("learn")
    return problem.environment(loaded, **options)


def front(instance: Given, *, seed: int = 0) -> list[dict[str, Any]]:
    """The exact Pareto front of the instance's two aims, and the points that a multi-objective method finds."""
    problem, loaded, _ = opened(instance)
    if problem.front is None:
        raise InputError(f"{problem.name} has one aim, and so no front. Use `bound --service-limit`.")
    return problem.front(loaded, np.random.default_rng(_seed(seed)))


def methods(problem: str | None = None) -> list[dict[str, Any]]:
    """The methods of one problem, or of all."""
    return [
        {"problem": name, "name": m.name, "online": m.online, "source": m.source, "main": m.main}
        for name in ([problem] if problem else catalogue.NAMES)
        for m in all_methods(catalogue.problem(name))
    ]


def run(instance: Given, method: MethodSpec, *, seed: int = 0, model: Files = ()) -> Outcome:
    """Run one method, and evaluate its solution."""
    problem, loaded, name = opened(instance)
    chosen = find_method(problem, method)
    return run_method(problem, loaded, chosen, _seed(seed), load_models(listed(model), [chosen]), name)


def bound(
    instance: Given,
    *,
    service_limit: float | None = None,
    solver: str = "auto",
    time_limit: float = TIME_LIMIT_S,
    certificate: bool = False,
) -> Bounded:
    """A lower bound on every solution within the service limit, and the best such solution found."""
    problem, loaded, name = opened(instance)
    if certificate and problem.verify is None:
        raise InputError(f"{problem.name} has no certificates. Leave out --certificate.")
    if certificate and solver != "auto":
        raise InputError(f"--solver {solver} makes no certificate. Use --solver auto, or leave out --certificate.")
    return find_bound(problem, loaded, name, _limit(problem, service_limit), solver, _seconds(time_limit), certificate)


def check(instance: Given, answer: Source) -> Outcome | Bound:
    """Evaluate a solution, or recompute a certificate's bound. A false certificate raises `InvalidAnswer`."""
    problem, loaded, _ = opened(instance)
    data, origin = answer_of(problem, answer)
    if "instance_sha256" not in data and "lower_bound" not in data:
        return judged(problem, loaded, data, origin)
    if data.get("problem") != problem.name or problem.certificate is None or problem.verify is None:
        raise InvalidAnswer(f"{origin}: this certificate is not for a {problem.name} instance.")
    certificate = problem.certificate.parse(data, origin)
    if certificate.instance_sha256 != fingerprint(loaded):
        raise InvalidAnswer(f"{origin}: this certificate is for another instance. Make one with `bound --certificate`.")
    try:
        proved = problem.verify(loaded, certificate)
    except InvalidAnswer as error:
        raise InvalidAnswer(f"{origin}: {error}.") from None
    if not certificate.lower_bound <= proved + 1e-9 * abs(proved):
        raise InvalidAnswer(f"{origin}: claims {certificate.lower_bound:,.6f}, but its numbers prove {proved:,.6f}.")
    return Bound(proved, certificate.service_limit, certificate).shaved()


def gap(
    instances: Given | Sequence[Given],
    methods: MethodSpec | Sequence[MethodSpec] = (),
    *,
    solutions: Source | Sequence[Source] = (),
    seed: int = 0,
    model: Files = (),
    service_limit: float | None = None,
    time_limit: float = TIME_LIMIT_S,
) -> "pd.DataFrame":
    """One row for each instance and method or solution, with its gap interval. By default, the main methods."""
    import pandas as pd

    found = comparisons(
        instances,
        methods,
        solutions=solutions,
        seed=seed,
        model=model,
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
    service_limit: float | None = None,
    time_limit: float = TIME_LIMIT_S,
) -> Iterator[Comparison]:
    """`gap`, one instance at a time. All input is checked before the first long computation."""
    seconds, seed, specs = _seconds(time_limit), _seed(seed), listed(methods)
    given = listed(solutions)
    planned = []
    for problem, instance, name in map(opened, listed(instances)):
        chosen = [find_method(problem, spec) for spec in specs]
        answers = [answer_of(problem, source) for source in given]
        entries = [Entry(origin, None, judged(problem, instance, data, origin)) for data, origin in answers]
        if not chosen and not given:
            chosen = [find_method(problem, spec) for spec in problem.main_methods(instance)]
        planned.append((problem, instance, name, chosen, entries, _limit(problem, service_limit)))
    models = load_models(listed(model), [method for plan in planned for method in plan[3]])
    for problem, instance, name, chosen, entries, limit in planned:
        ran = []
        for method in chosen:
            try:
                ran.append(attempt(problem, instance, method, seed, models, name))
            except DoesNotApply as reason:
                if specs:
                    raise
                LOG.warning("%s: skipped %s. %s", name, method.name, reason)
        yield (comparison := compare(problem, instance, name, [*ran, *entries], limit, seconds))
        if comparison.oracle.interrupted:
            return


def report(found: "Iterable[Comparison] | Results", path: FilePath, *, title: str = "Gap report") -> None:
    """Write the HTML report of what `comparisons` or `study` returned."""
    from wattbound.bench.report import write_report

    write_report(getattr(found, "name", title), list(found if isinstance(found, Iterable) else found.comparisons), path)


def study(
    path: FilePath,
    output: FilePath | None = None,
    *,
    scheduler: str | None = None,
    workers: int | None = None,
    dashboard: bool = False,
) -> "Results":
    """Run what a study file describes and is not yet in the folder `output`, and write the tables there."""
    from wattbound.bench.study import plan, results, runner, store

    planned, folder = plan.read_plan(path), Path(output or f"{Path(path).stem}-results")
    cases = list(plan.cases(planned, path, catalogue.problem, lambda name: opened(name).instance))
    comparisons = runner.run_study(planned, cases, store.Store(folder), runner.Cluster(scheduler, workers, dashboard))
    (finished := results.Results(planned.name, comparisons)).write(folder)
    return finished


def library() -> list[dict[str, Any]]:
    """The named instances, with the best bound and objective known at the default service limit."""
    best = read_json(instance_library.FOLDER / "best.json")
    return [
        {"name": name, **known, "gap": known["objective"] / known["lower_bound"] - 1} for name, known in best.items()
    ]


def formulate(instance: Given, service_limit: float | None = None) -> Formulation[Any]:
    """The exact Pyomo `model`, and `decode()`, which reads the solution from it once it is solved."""
    problem, loaded, _ = opened(instance)
    return problem.milp(loaded, _limit(problem, service_limit))


def export(instance: Given, path: FilePath, *, service_limit: float | None = None) -> None:
    """Write the exact model as MPS or LP, by the ending of `path`."""
    model_format(path)
    write_model(formulate(instance, service_limit).model, path)


def _limit(problem: Problem[Any, Any], service_limit: float | None) -> float:
    if service_limit is not None and not service_limit >= 0:
        raise InputError(f"--service-limit must be 0 or more, not {service_limit}.")
    return problem.default_service_limit if service_limit is None else service_limit


def _seconds(time_limit: float) -> float:
    if not 0 < time_limit < math.inf:
        raise InputError(f"--time-limit must be a positive number of seconds, not {time_limit}.")
    return time_limit


def _seed(seed: int) -> int:
    if not isinstance(seed, int | np.integer) or seed < 0:
        raise InputError(f"--seed must be a whole number, 0 or more, not {seed}.")
    return int(seed)
