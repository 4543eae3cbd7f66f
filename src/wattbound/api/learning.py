"""Training learners, and environments to train your own in."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain, count, cycle
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from wattbound import catalogue
from wattbound.core.errors import LOG, InputError
from wattbound.core.extras import require_extra
from wattbound.core.files import FilePath
from wattbound.core.options import validated
from wattbound.core.outputs import planned
from wattbound.core.schema import Document
from wattbound.running.limits import seed_of
from wattbound.running.making import make_model
from wattbound.sources import Given, Source, listed, opened

if TYPE_CHECKING:
    from gymnasium import Env


def train(
    problem: str,
    output: FilePath,
    *,
    method: str | None = None,
    like: Source | None = None,
    seed: int = 0,
    episodes: int | None = None,
    **options: object,
) -> list[dict[str, object]]:
    """Train a learner, and write its model.

    After Ctrl-C, it writes the best weights so far and raises `KeyboardInterrupt`. They never replace a file: if
    `output` exists, they go beside it.

    Args:
        problem: The problem's name.
        output: The model file to write.
        method: A learned method. For `dvfs`, by default, all of them.
        like: Train for this instance's set-up, in place of the one that `options` describe.
        seed: The same seed gives the same model.
        episodes: How long to train. By default, as long as the paper does.
        **options: Those of `generate`.

    Returns:
        The learning curve (the mean gap on validation instances, by episode), and then any table of tests.
    """
    with planned(output):
        entry = catalogue.problem(problem)
        template = None if like is None else opened(like).instance
        if template is not None and template.problem != problem:
            raise InputError(f"--like gives an instance of {template.problem}, not of {problem}.")
        if episodes is not None and episodes < 1:
            raise InputError(f"--episodes must be 1 or more, not {episodes}.")
        checked = validated(entry.generator.load(), options, f"train {problem}")
        parts = make_model(
            entry, method, template, seed_of(seed), episodes, {key: checked[key] for key in checked if key in options}
        )
        from wattbound.learners.store import save_model

        if any(part.record["interrupted"] for part in parts):
            unfinished = _unused_name(Path(output))
            save_model(parts, unfinished)
            LOG.warning("Interrupted: %s has the best weights so far.", unfinished)
            raise KeyboardInterrupt
        save_model(parts, output)
    curves = [{"learner": p.learner, "part": k, **point} for k, p in enumerate(parts) for point in p.record["curve"]]
    return curves + [row for part in parts for row in part.record.get("table", ())]


def _unused_name(path: Path) -> Path:
    beside = (path.with_stem(f"{path.stem}-interrupted-{number}") for number in count(1))
    return next(name for name in chain([path], beside) if not name.exists())


def environment(
    instance: Given | Sequence[Given] | Iterator[Given] | Callable[[np.random.Generator], Given], **options: object
) -> "Env[Any, Any]":
    """A Gymnasium environment. It has `instance`, `action_masks()` and, once an episode is over, `solution()`.

    Args:
        instance: An instance, a file, or a name from the library. For a new one at each `reset`, give a list to draw
            from, a generator that yields them, or a function that makes one from a NumPy generator.
        **options: Those of the problem's environment; see docs/learners.md.
    """
    require_extra("learn")
    from wattbound.learners.episodes import AnyOf, Episodes

    make = partial(_environment_of, **options)
    if callable(instance):
        return Episodes(partial(_drawn, instance), make)
    if isinstance(instance, Iterator):
        first = next(instance)
        # The first one also shows the environment's spaces. A generator that ends starts over.
        coming = chain([first], cycle(chain([first], instance)))
        return Episodes(lambda rng: opened(next(coming)).instance, make)
    sources: list[Given] = listed(instance)
    if not (pool := [opened(one).instance for one in sources]):
        raise InputError("An environment needs at least one instance.")
    return make(pool[0]) if len(pool) == 1 else Episodes(AnyOf(pool), make)


def _environment_of(given: Given, /, **options: object) -> "Env[Any, Any]":
    problem, loaded, _ = opened(given)
    return problem.environment(options)(loaded, **options)


def _drawn(draw: Callable[[np.random.Generator], Given], rng: np.random.Generator) -> Document:
    return opened(draw(rng)).instance
