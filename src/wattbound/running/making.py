"""Making instances and models from a seed and options, with a record of both."""

import shlex
import signal
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from wattbound.core.errors import InputError, unknown
from wattbound.core.extras import require_extra
from wattbound.core.options import validated
from wattbound.core.problem import Problem
from wattbound.core.progress import progress
from wattbound.core.schema import Document, InstanceT, SolutionT
from wattbound.core.training import Brief, Part
from wattbound.instances import public


@progress("Generating")
def make_instance(problem: Problem[InstanceT, SolutionT], seed: int, options: Mapping[str, object]) -> InstanceT:
    options = with_files(validated(generate := problem.generator.load(), options, f"generate {problem.name}"))
    instance = generate(np.random.default_rng(seed), **options)
    given = {name: _recorded(value) for name, value in options.items() if value is not None}
    return instance.replace(meta={"generator": problem.name, "seed": seed, "options": given, **(instance.meta or {})})


def with_files(options: Mapping[str, Any], folder: Path = Path()) -> dict[str, Any]:
    """Each path becomes that of the public trace which it names, or else one from this folder."""

    def locate(value: object) -> object:
        if isinstance(value, list):
            return [locate(part) for part in value]
        return folder / public.located(value, folder) if isinstance(value, Path) else value

    return {key: locate(value) for key, value in options.items()}


def make_model(
    problem: Problem[InstanceT, SolutionT],
    name: str | None,
    like: Document | None,
    seed: int,
    episodes: int | None,
    options: Mapping[str, object],
) -> list[Part]:
    trainers = {method.name: method.train for method in problem.methods() if method.train}
    if not trainers:
        raise InputError(f"{problem.name} has no method that is trained beforehand.")
    if name is None and not problem.online.trainers:
        raise InputError(f"Give --method, one of: {', '.join(trainers)}.")
    trainer = trainers.get(name or "") or problem.online.trainers.get(name or "all")
    if trainer is None:
        raise unknown(f"{problem.name} learner", str(name), trainers)
    require_extra("learn")
    flags = {"method": name, "seed": seed, "episodes": episodes, "like": like and "INSTANCE", **options}
    words = [f"--{key.replace('_', '-')} {shlex.quote(str(_recorded(v)))}" for key, v in flags.items() if v is not None]
    with progress("Training", 1) as update:
        # A stream of its own, so that no seed of `generate` repeats the training data.
        rng = np.random.default_rng([seed, 1])
        brief = Brief(like, lambda **given: make_instance(problem, seed, given), options, rng, episodes, update)
        with _finishing_early(brief):
            parts = trainer(brief)
    command = " ".join(["wattbound train", problem.name, *words])
    return [
        replace(part, record={"command": command, "interrupted": brief.interrupted, **part.record}) for part in parts
    ]


@contextmanager
def _finishing_early(brief: Brief) -> Iterator[None]:
    """The first Ctrl-C or SIGTERM asks the trainer to finish its episode and hand in. A second one stops it."""

    def on_signal(number: int, frame: object) -> None:
        if brief.interrupted:
            raise KeyboardInterrupt
        brief.interrupted = True

    in_main_thread = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if in_main_thread else ()
    earlier = {number: signal.signal(number, on_signal) for number in numbers}
    try:
        yield
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)


def _recorded(value: object) -> object:
    """An option as it is recorded. A file goes by its name alone, because its folder is private."""
    if isinstance(value, list):
        return [_recorded(item) for item in value]
    return value.name if isinstance(value, Path) else value
