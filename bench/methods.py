"""Finding a method by name, and running it under the evaluator."""

import shlex
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from wattbound.bench.users import USER, describe, entry_points_of, from_entry_point, from_function, load_function
from wattbound.core.errors import InputError, InvalidAnswer, some, unknown
from wattbound.core.extras import require_extra
from wattbound.core.files import FilePath
from wattbound.core.options import validated
from wattbound.core.problem import Method, Problem, Score, preload
from wattbound.core.schema import Document

MethodSpec = str | Callable[..., Any]


@dataclass(frozen=True)
class Outcome(Score):
    """The evaluator's verdict on a solution, with the solution and the time that its method took."""

    solution: Any = None
    seconds: float | None = None

    def as_dict(self) -> dict[str, Any]:
        figures = {name: getattr(self, name) for name in ("feasible", "objective", "service", "seconds")}
        return figures | {"violations": list(self.violations), "breakdown": dict(self.breakdown), **self.details}


def all_methods(problem: Problem[Any, Any]) -> list[Method[Any, Any]]:
    """The built-in methods, and those that installed packages declare."""
    return [
        *problem.methods,
        *(from_entry_point(problem, name, point) for name, point in entry_points_of(problem).items()),
    ]


def find_method(problem: Problem[Any, Any], spec: MethodSpec, source: str | None = None) -> Method[Any, Any]:
    """A name, `FILE.py:FUNCTION` or a function. `NAME@option=value,...` sets options. `source` stands in for FILE."""
    if callable(spec):
        return from_function(problem, getattr(spec, "__name__", type(spec).__name__), spec)
    name, settings = split_options(spec)
    known = {method.name: method for method in problem.methods}
    if name.lower() in known:
        method = known[name.lower()]
    elif ".py:" in name or name.endswith(".py"):
        method = from_function(problem, name, load_function(name, source))
    elif name in (points := entry_points_of(problem)):
        method = from_entry_point(problem, name, points[name])
    else:
        raise unknown(f"{problem.name} method", name, [*known, *points, "FILE.py:FUNCTION"])
    if not settings:
        return method
    if method.learners:
        require_extra("learn")
    options = validated(method.run, dict(setting.partition("=")[::2] for setting in settings.split(",")), name)
    online = method.online and not any(options[key] == value for key, value in method.offline_options.items())
    return replace(method, name=f"{method.name}@{settings}", run=partial(method.run, **options), online=online)


def split_options(spec: str) -> tuple[str, str]:
    name, at, settings = spec.rpartition("@")
    return (name, settings) if at and "=" in settings else (spec, "")


def load_models(paths: Sequence[FilePath], methods: Sequence[Method[Any, Any]]) -> list[Any]:
    """The trained parts in these files. Each file must serve one of the methods."""
    if not paths:
        return []
    require_extra("learn")
    from wattbound.learners.store import load_model

    parts = []
    for path in paths:
        parts += (found := load_model(path))
        held = {part.learner for part in found}
        if not any(held.intersection(method.learners) for method in methods):
            raise InputError(f"{path}: holds a model for {some(held)}, which no chosen method uses. Check --method.")
    return parts


def run_method(
    problem: Problem[Any, Any],
    instance: Document,
    method: Method[Any, Any],
    seed: int,
    models: Sequence[Any] = (),
    name: str = "INSTANCE",
) -> Outcome:
    """A user's method that raises gives an `InputError`. What it prints goes to standard error."""
    shelf = []
    if method.learners:
        require_extra("learn")
        from wattbound.learners.store import Shelf

        command = f"wattbound train {problem.name} --method {method.name} --like {shlex.quote(name)} -o MODEL"
        shelf = [Shelf(models, command)]
    preload(method.run)
    started = time.perf_counter()
    try:
        with redirect_stdout(sys.stderr):
            solution = method.run(instance, np.random.default_rng(seed), *shelf)
    except (Exception, SystemExit) as error:
        if method.source != USER:
            raise
        raise InputError(f"{method.name} raised {describe(error)}") from error
    outcome = replace(judge(problem, instance, solution, method.name), seconds=time.perf_counter() - started)
    # A built-in method may report on its own work, such as how often it retrained.
    own = (solution.meta or {}) if method.source != USER else {}
    return replace(outcome, details={**outcome.details, **own})


def judge(problem: Problem[Any, Any], instance: Document, solution: Any, origin: str) -> Outcome:
    """Evaluate a solution object, or a dictionary in the shape of a solution file."""
    if isinstance(solution, Document):
        # Validate again: a user's object may have been built past the checks.
        solution = solution.model_dump(warnings=False)
    if not isinstance(solution, Mapping):
        return Outcome(violations=[f"expected a solution or a dictionary, not {type(solution).__name__}"])
    if solution.get("problem", problem.name) != problem.name:
        return Outcome(
            violations=[f"this is for the problem {solution['problem']}, and the instance is {problem.name}"]
        )
    try:
        parsed = problem.solution.parse(
            problem.complete(instance, solution, origin) if problem.complete else solution, origin
        )
    except InvalidAnswer as error:
        return Outcome(violations=[str(error).removeprefix(f"{origin}: ")])
    return Outcome(**vars(problem.evaluate(instance, parsed)), solution=parsed)
