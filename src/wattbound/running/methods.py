"""Finding a method by name, and running it under the evaluator."""

import shlex
import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Generic

import numpy as np

from wattbound.core.actions import WrongAction
from wattbound.core.errors import InputError, InvalidAnswer, Stuck, hearing_ctrl_c, some, unknown
from wattbound.core.extras import require_extra
from wattbound.core.files import FilePath
from wattbound.core.garbage import collector_paused
from wattbound.core.methods import USER, Method
from wattbound.core.options import validated
from wattbound.core.problem import Problem
from wattbound.core.results import Score
from wattbound.core.schema import Document, InstanceT, SolutionT
from wattbound.core.streams import output_to_stderr
from wattbound.core.training import Part
from wattbound.instances import library
from wattbound.running.users import describe, entry_points_of, from_entry_point, from_file, from_function

MethodSpec = str | Callable[..., object]


@dataclass(frozen=True)
class Outcome(Score, Generic[SolutionT]):
    """The evaluator's verdict on a solution, with the solution and the time that its method took."""

    solution: SolutionT | None = None
    seconds: float | None = None

    def as_dict(self) -> dict[str, object]:
        figures = {name: getattr(self, name) for name in ("feasible", "objective", "service", "seconds")}
        return figures | {"violations": list(self.violations), "breakdown": dict(self.breakdown), **self.details}

    def serves_as_well_as(self, other: Score) -> bool:
        """In total service and in total lateness, which serving no item worse implies."""
        lateness, other_lateness = (score.details.get("lateness_s", 0) for score in (self, other))
        return (self.service or 0) <= (other.service or 0) and lateness <= other_lateness


def summarise(violations: Sequence[str]) -> str:
    others = len(violations) - 1
    return violations[0] + (f" (and {others:,} more violation{'s' if others > 1 else ''})" if others else "")


def all_methods(problem: Problem[InstanceT, SolutionT]) -> list[Method[SolutionT]]:
    """The built-in methods, and those that installed packages declare."""
    declared = (from_entry_point(problem, name, point) for name, point in entry_points_of(problem).items())
    return [*problem.methods(), *declared]


def find_method(problem: Problem[InstanceT, SolutionT], spec: MethodSpec) -> Method[SolutionT]:
    """A name, `FILE.py:FUNCTION` or a function. `NAME@option=value,...` sets options."""
    if callable(spec):
        return from_function(problem, name_of(spec), spec)
    name, settings = split_options(spec)
    known = {method.name: method for method in problem.methods()}
    if name.lower() in known:
        method = known[name.lower()]
    elif is_file_method(name):
        method = from_file(problem, name)
    elif name in (points := entry_points_of(problem)):
        method = from_entry_point(problem, name, points[name])
    else:
        raise unknown(f"{problem.name} method", name, [*known, *points, "FILE.py:FUNCTION"])
    return with_options(method, settings)


def name_of(function: object) -> str:
    """A `partial` is named as its options would be written: NAME@option=value."""
    if not isinstance(function, partial):
        return str(getattr(function, "__name__", type(function).__name__))
    fixed = [
        *(f"{value!s:.30}" for value in function.args),
        *(f"{key}={value!s:.30}" for key, value in function.keywords.items()),
    ]
    return name_of(function.func) + (f"@{','.join(fixed)}" if fixed else "")


def named_apart(methods: Sequence[Method[SolutionT]]) -> list[Method[SolutionT]]:
    """Rows go by name, so a name that repeats, as that of two lambdas does, gets a number."""
    seen: Counter[str] = Counter()
    renamed = []
    for method in methods:
        seen[method.name] += 1
        renamed.append(
            method if seen[method.name] == 1 else replace(method, name=f"{method.name} #{seen[method.name]}")
        )
    return renamed


def is_file_method(name: str) -> bool:
    return ".py:" in name or name.endswith(".py")


def split_options(spec: str) -> tuple[str, str]:
    name, at, settings = spec.rpartition("@")
    return (name, settings) if at and "=" in settings else (spec, "")


def with_options(method: Method[SolutionT], settings: str) -> Method[SolutionT]:
    if not settings:
        return method
    if method.learners:
        require_extra("learn")
    function = method.function()
    options = validated(function, dict(setting.partition("=")[::2] for setting in settings.split(",")), method.name)
    online = method.online and not any(options[key] == value for key, value in method.offline_options.items())
    return replace(method, name=f"{method.name}@{settings}", run=partial(function, **options), online=online)


def load_models(paths: Sequence[FilePath], methods: Sequence[Method[SolutionT]]) -> list[Part]:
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
    problem: Problem[InstanceT, SolutionT],
    instance: InstanceT,
    method: Method[SolutionT],
    seed: int,
    models: Sequence[Part] = (),
    name: str = "INSTANCE",
    spare_models: Sequence[Part] = (),
) -> Outcome[SolutionT]:
    """A user's method that raises gives an `InputError`. What it prints goes to standard error."""
    shelf = []
    if method.learners:
        require_extra("learn")
        from wattbound.learners.store import Shelf

        shelf = [Shelf(models, _how_to_train(problem.name, split_options(method.name)[0], name), spare_models)]
    function = method.function()
    # A user's code, and torch, may leave cycles behind.
    with nullcontext() if method.source == USER or method.learners else collector_paused():
        started = time.perf_counter()
        try:
            with output_to_stderr(), hearing_ctrl_c():
                solution = function(instance, np.random.default_rng(seed), *shelf)
        except (Exception, SystemExit) as error:
            if method.source != USER:
                raise
            verb = "returned" if isinstance(error, WrongAction) else "is stuck:" if isinstance(error, Stuck) else ""
            verb = verb or ("failed:" if isinstance(error, InputError) else "raised")
            raise InputError(f"{method.name} {verb} {describe(error)}") from error
        if method.source == USER:
            outcome = judge(problem, instance, solution, method.name)
        else:
            outcome = Outcome(**vars(problem.rules.evaluate(instance, solution)), solution=solution)
        outcome = replace(outcome, seconds=time.perf_counter() - started)
    # A built-in method may report on its own work, such as how often it retrained.
    reported = (solution.meta or {}) if method.source != USER else {}
    return replace(outcome, details={**outcome.details, **reported})


def _how_to_train(problem: str, method: str, instance: str) -> str:
    """A command if the instance has a name that one can take, and else the same in Python."""
    if instance in library.NAMES or Path(instance).is_file():
        command = f"wattbound train {problem} --method {method} --like {shlex.quote(instance)} -o MODEL"
        return f"Run `{command}`, and then give --model."
    return f'Call `wattbound.train("{problem}", "MODEL", method="{method}", like=instance)`, and then give the model.'


def judge(
    problem: Problem[InstanceT, SolutionT], instance: InstanceT, solution: object, origin: str
) -> Outcome[SolutionT]:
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
    complete = problem.formats.complete
    try:
        parsed = problem.formats.solution.parse(complete(instance, solution, origin) if complete else solution, origin)
    except InvalidAnswer as error:
        return Outcome(violations=[str(error).removeprefix(f"{origin}: ")])
    return Outcome(**vars(problem.rules.evaluate(instance, parsed)), solution=parsed)
