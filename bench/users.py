"""Users' own methods: from a function, a file or an installed package."""

import inspect
import sys
import traceback
import uuid
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import partial
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from wattbound.core.errors import InputError, unknown
from wattbound.core.files import read_text
from wattbound.core.options import parameters
from wattbound.core.problem import Method, Problem, play

USER = "user"
_PROJECT = tuple({str(Path(sys.modules["wattbound"].__file__ or "").parent), str(Path(__file__).parent)})


def from_function(problem: Problem[Any, Any], name: str, function: Callable[..., Any]) -> Method[Any, Any]:
    """A function whose first parameter is `view` is an online policy, and so is a class whose objects are called so."""
    positional = list(inspect.signature(function.__call__ if inspect.isclass(function) else function).parameters)
    if positional[inspect.isclass(function) :][:1] != ["view"]:
        return Method(name, function, online=False, source=USER)
    if problem.simulation is None:
        raise InputError(
            f"{name}: {problem.name} has no online simulator. Take (instance, rng), and return a solution."
        )
    simulation = problem.simulation
    settings, own = parameters(simulation), parameters(function)

    def run(instance: Any, rng: np.random.Generator, **options: Any) -> Any:
        given = {key: options.pop(key) for key in settings.keys() & options.keys()}
        policy: Any = function(**options) if inspect.isclass(function) else partial(function, **options)
        return play(simulation(instance, **given), partial(policy, rng=rng) if "rng" in positional else policy)

    run.__signature__ = inspect.Signature([p for key, p in (own | settings).items() if key != "rng"])  # type: ignore[attr-defined]
    return Method(name, run, online=True, source=USER)


def entry_points_of(problem: Problem[Any, Any]) -> dict[str, EntryPoint]:
    """An entry point of the group `wattbound.methods` is named PROBLEM.NAME."""
    prefix, points = f"{problem.name}.", entry_points(group="wattbound.methods")
    return {point.name.removeprefix(prefix): point for point in points if point.name.startswith(prefix)}


def from_entry_point(problem: Problem[Any, Any], name: str, point: EntryPoint) -> Method[Any, Any]:
    try:
        with redirect_stdout(sys.stderr):
            function = point.load()
    except Exception as error:
        function = partial(_unusable, f"{point.value} cannot be imported: {describe(error)}")
    method = from_function(problem, name, function)
    return Method(name, method.run, method.online, USER, main=False)


def _unusable(reason: str, instance: Any, rng: Any) -> None:
    raise InputError(reason)


def load_function(spec: str, source: str | None = None) -> Callable[..., Any]:
    path, _, name = spec.rpartition(":")
    if not path.endswith(".py"):
        raise InputError(f"{spec}: name the function too, as in {spec}:my_function.")
    # Last on the path, so that the file can import its neighbours but shadow nothing.
    if source is None and (folder := str(Path(path).resolve().parent)) not in sys.path:
        sys.path.append(folder)
    source = read_text(path) if source is None else source
    module = ModuleType(f"_method_{uuid.uuid4().hex}")
    module.__file__ = path
    sys.modules[module.__name__] = module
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
    own = [
        frame for frame in frames if "site-packages" not in frame.filename and not frame.filename.startswith(_PROJECT)
    ]
    place = f" ({Path(own[-1].filename).name}, line {own[-1].lineno})" if own else ""
    return f"{type(error).__name__}: {error}{place}"
