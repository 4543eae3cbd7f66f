"""Users' own methods: from a function, a file or an installed package."""

import inspect
import sys
import traceback
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial, wraps
from importlib import invalidate_caches
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from wattbound.core.errors import InputError, unknown
from wattbound.core.files import read_text
from wattbound.core.methods import USER, Method, play
from wattbound.core.options import parameters, validated
from wattbound.core.problem import Problem
from wattbound.core.schema import InstanceT, SolutionT
from wattbound.core.streams import output_to_stderr
from wattbound.running.marks import Mark, mark_of

_PACKAGE = Path(__file__).parent.parent
# In a clone, the top-level folders are links from the package.
_PROJECT = tuple({str(_PACKAGE), *(str(path.resolve()) for path in _PACKAGE.iterdir() if path.is_symlink())})


def from_function(problem: Problem[InstanceT, SolutionT], name: str, function: Callable[..., Any]) -> Method[SolutionT]:
    """What is not marked is an online policy if its first parameter is `view`, and otherwise an offline method."""
    positional = list(inspect.signature(function.__call__ if inspect.isclass(function) else function).parameters)
    mark = mark_of(function)
    if mark is None and positional[inspect.isclass(function) :][:1] != ["view"]:
        return Method(name, function, online=False, source=USER)
    if mark is not None and mark.kind == "agent":
        return _from_agent(problem, name, function, mark)
    simulation = problem.online.simulator.load()
    defaults = mark.settings if mark else {}
    settings = parameters(simulation)
    declared = parameters(function)
    for key, value in validated(simulation, defaults, f"{name}: @wattbound.online").items():
        settings[key] = settings[key].replace(default=value)

    def run(instance: InstanceT, rng: np.random.Generator, **options: object) -> SolutionT:
        given = {key: options.pop(key, setting.default) for key, setting in settings.items()}
        policy: Any = function(**options) if inspect.isclass(function) else partial(function, **options)
        return play(simulation(instance, **given), partial(policy, rng=rng) if "rng" in positional else policy)

    run.__signature__ = inspect.Signature([p for key, p in (declared | settings).items() if key != "rng"])  # type: ignore[attr-defined]
    return Method(name, run, online=True, source=USER)


def _from_agent(
    problem: Problem[InstanceT, SolutionT], name: str, act: Callable[..., Any], mark: Mark
) -> Method[SolutionT]:
    environment = problem.environment(mark.settings)

    def run(instance: InstanceT, rng: np.random.Generator) -> SolutionT:
        env: Any = environment(instance, **mark.settings)
        choose: Any = act() if inspect.isclass(act) else act
        state = env.reset()[0]
        done = False
        while not done:
            state, _, done, _, _ = env.step(choose(state, env.action_masks()))
        return env.solution()

    # A forecaster is handed the whole series, so nothing keeps it from looking ahead.
    return Method(name, run, online="forecaster" not in mark.settings, source=USER)


def entry_points_of(problem: Problem[InstanceT, SolutionT]) -> dict[str, EntryPoint]:
    """An entry point of the group `wattbound.methods` is named PROBLEM.NAME."""
    prefix = f"{problem.name}."
    points = entry_points(group="wattbound.methods")
    return {point.name.removeprefix(prefix): point for point in points if point.name.startswith(prefix)}


def from_entry_point(problem: Problem[InstanceT, SolutionT], name: str, point: EntryPoint) -> Method[SolutionT]:
    try:
        with output_to_stderr():
            function = point.load()
    except Exception as error:
        function = partial(_unusable, f"{point.value} cannot be imported: {describe(error)}")
    method = from_function(problem, name, function)
    return Method(name, method.run, method.online, USER, main=False)


def _unusable(reason: str, instance: object, rng: object) -> None:
    raise InputError(reason)


class _Neighbours:
    """The modules beside one method's file. They are importable only while that file's code runs, so that two methods
    can each have a `helper.py` of their own.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._modules = dict[str, ModuleType]()

    @contextmanager
    def importable(self) -> Iterator[None]:
        before = set(sys.modules)
        place = len(sys.path)
        sys.modules.update(self._modules)
        # Last on the path, so that the file can import its neighbours but shadow nothing.
        sys.path.append(str(self._folder))
        invalidate_caches()
        try:
            yield
        finally:
            with suppress(ValueError):
                del sys.path[sys.path.index(str(self._folder), place)]
            for name in set(sys.modules) - before:
                if self._holds(name):
                    self._modules[name] = sys.modules.pop(name)

    def _holds(self, name: str) -> bool:
        module = sys.modules[name]
        location = self._folder / name.partition(".")[0]
        places = [getattr(module, "__file__", None), *getattr(module, "__dict__", {}).get("__path__", ())]
        return any(p and (Path(p).with_suffix("") == location or Path(p).is_relative_to(location)) for p in places)


def from_file(problem: Problem[InstanceT, SolutionT], spec: str) -> Method[SolutionT]:
    path, _, name = spec.rpartition(":")
    if not path.endswith(".py"):
        raise InputError(f"{spec}: name the function too, as in {spec}:my_function.")
    source = read_text(path)
    neighbours = _Neighbours(Path(path).resolve().parent)
    module = ModuleType(f"_method_{uuid.uuid4().hex}")
    module.__file__ = path
    sys.modules[module.__name__] = module
    try:
        with output_to_stderr(), neighbours.importable():
            exec(compile(source, path, "exec"), module.__dict__)
    except (Exception, SystemExit) as error:
        raise InputError(f"{path}: cannot be imported: {describe(error)}") from None
    if not callable(function := getattr(module, name, None)):
        defined = [n for n, value in vars(module).items() if getattr(value, "__module__", None) == module.__name__]
        raise unknown(f"function in {path} named", name, defined)
    method = from_function(problem, spec, function)
    run = method.function()

    @wraps(run)
    def among_neighbours(*arguments: object, **options: object) -> SolutionT:
        with neighbours.importable():
            return run(*arguments, **options)

    return replace(method, run=among_neighbours)


def describe(error: BaseException) -> str:
    """One line on what a user's code raised, and where."""
    if isinstance(error, InputError | SyntaxError):
        return str(error)
    frames = traceback.extract_tb(error.__traceback__)
    theirs = [
        frame for frame in frames if "site-packages" not in frame.filename and not frame.filename.startswith(_PROJECT)
    ]
    place = f" ({Path(theirs[-1].filename).name}, line {theirs[-1].lineno})" if theirs else ""
    return f"{type(error).__name__}: {error}{place}"
