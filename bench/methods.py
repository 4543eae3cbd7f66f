"""Finding a method by name, and running it under the evaluator."""

import importlib.util
import shlex
import sys
import time
import traceback
import uuid
from collections.abc import Callable, Mapping, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from wattbound.core.errors import InputError, InvalidAnswer, some, unknown
from wattbound.core.extras import require_extra
from wattbound.core.files import FilePath, read_text
from wattbound.core.options import validated
from wattbound.core.problem import Method, Problem, Score, preload
from wattbound.core.schema import Document

MethodSpec = str | Callable[..., Any]
USER = "user"


@dataclass(frozen=True)
class Outcome(Score):
    """The evaluator's verdict on a solution, with the solution and the time that its method took."""

    solution: Any = None
    seconds: float | None = None

    def as_dict(self) -> dict[str, Any]:
        figures = {name: getattr(self, name) for name in ("feasible", "objective", "service", "seconds")}
        return figures | {"violations": list(self.violations), "breakdown": dict(self.breakdown), **self.details}


def find_method(problem: Problem[Any, Any], spec: MethodSpec) -> Method[Any, Any]:
    """A built-in name, `FILE.py:FUNCTION` or a function. `NAME@option=value,...` sets a method's options."""
    if callable(spec):
        return _users(getattr(spec, "__name__", type(spec).__name__), spec)
    name, at, settings = spec.rpartition("@")
    if not at or "=" not in settings:
        name, settings = spec, ""
    known = {method.name: method for method in problem.methods}
    if name.lower() in known:
        method = known[name.lower()]
    elif ".py:" in name or name.endswith(".py"):
        method = _users(name, _load_function(name))
    else:
        raise unknown(f"{problem.name} method", name, [*known, "FILE.py:FUNCTION"])
    if not settings:
        return method
    options = dict(setting.partition("=")[::2] for setting in settings.split(","))
    run = partial(method.run, **validated(method.run, options, name))
    return replace(method, name=f"{method.name}@{settings}", run=run)


def _users(name: str, function: Callable[..., Any]) -> Method[Any, Any]:
    return Method(name, function, online=False, source=USER)


def _load_function(spec: str) -> Callable[..., Any]:
    path, _, name = spec.rpartition(":")
    if not path.endswith(".py"):
        raise InputError(f"{spec}: name the function too, as in {spec}:my_function.")
    source = read_text(path)
    module = importlib.util.module_from_spec(importlib.machinery.ModuleSpec(f"_method_{uuid.uuid4().hex}", None))
    module.__file__ = path
    sys.modules[module.__name__] = module
    # Last on the path, so that the file can import its neighbours but shadow nothing.
    if (folder := str(Path(path).resolve().parent)) not in sys.path:
        sys.path.append(folder)
    try:
        with redirect_stdout(sys.stderr):
            exec(compile(source, path, "exec"), module.__dict__)
    except (Exception, SystemExit) as error:
        raise InputError(f"{path}: cannot be imported: {describe(error)}") from None
    if not callable(function := getattr(module, name, None)):
        own = [n for n, value in vars(module).items() if getattr(value, "__module__", None) == module.__name__]
        raise unknown(f"function in {path} named", name, own)
    return function


def describe(error: BaseException) -> str:
    """One line on what a user's code raised, and where."""
    if isinstance(error, InputError | SyntaxError):
        return str(error)
    frames = traceback.extract_tb(error.__traceback__)
    package = {str(Path(__file__).parent), str(Path(sys.modules["wattbound"].__file__ or "").parent)}
    own = [f for f in frames if "site-packages" not in f.filename and not f.filename.startswith(tuple(package))]
    place = f" ({Path(own[-1].filename).name}, line {own[-1].lineno})" if own else ""
    return f"{type(error).__name__}: {error}{place}"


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
        parsed = problem.solution.parse(solution, origin)
    except InvalidAnswer as error:
        return Outcome(violations=[str(error).removeprefix(f"{origin}: ")])
    return Outcome(**vars(problem.evaluate(instance, parsed)), solution=parsed)
