"""Making instances and models from a seed and options, with a record of both."""

import shlex
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from wattbound.core.errors import InputError, unknown
from wattbound.core.extras import require_extra
from wattbound.core.options import validated
from wattbound.core.problem import Problem
from wattbound.core.progress import progress
from wattbound.core.schema import Document

if TYPE_CHECKING:
    from wattbound.learners.store import Part


def make_instance(problem: Problem[Any, Any], seed: int = 0, **options: Any) -> Any:
    options = validated(problem.generate, options, f"generate {problem.name}")
    instance = problem.generate(np.random.default_rng(seed), **options)
    given = {name: _recorded(value) for name, value in options.items() if value is not None}
    return instance.replace(meta={"generator": problem.name, "seed": seed, "options": given, **(instance.meta or {})})


def make_model(
    problem: Problem[Any, Any],
    name: str | None,
    like: Document | None,
    seed: int,
    episodes: int | None,
    options: Mapping[str, Any],
) -> list["Part"]:
    trainers = {method.name: method.train for method in problem.methods if method.train}
    if not trainers:
        raise InputError(f"{problem.name} has no method that is trained beforehand.")
    if name is None and not problem.trainers:
        raise InputError(f"Give --method, one of: {', '.join(trainers)}.")
    trainer = trainers.get(name or "") or problem.trainers.get(name or "all")
    if trainer is None:
        raise unknown(f"{problem.name} learner", str(name), trainers)
    require_extra("learn")
    from wattbound.learners.training import Brief

    generate = partial(make_instance, problem, seed)
    flags = {"method": name, "seed": seed, "episodes": episodes, "like": like and "INSTANCE", **options}
    words = [f"--{key.replace('_', '-')} {shlex.quote(str(_recorded(v)))}" for key, v in flags.items() if v is not None]
    with progress("Training", 1) as update:
        # A stream of its own, so that no seed of `generate` repeats the training data.
        rng = np.random.default_rng([seed, 1])
        parts = trainer(Brief(like, generate, options, rng, episodes, update))
    command = " ".join(["wattbound train", problem.name, *words])
    return [replace(part, record={"command": command, **part.record}) for part in parts]


def _recorded(value: Any) -> Any:
    """An option as it is recorded. A file goes by its name alone, because its folder is private."""
    if isinstance(value, list):
        return [_recorded(item) for item in value]
    return value.name if isinstance(value, Path) else value
