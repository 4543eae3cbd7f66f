"""A study file, and the instances and methods that it stands for."""

import hashlib
import json
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from glob import glob
from itertools import product
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from wattbound.bench.making import make_instance
from wattbound.bench.methods import find_method, split_options
from wattbound.core.errors import InputError
from wattbound.core.files import FilePath, read_bytes, read_text, read_toml
from wattbound.core.options import validated
from wattbound.core.problem import Problem
from wattbound.core.schema import Amount, Positive, Record, Whole

MAX_CELLS = 1_000_000
# A count n stands for the seeds 0 to n − 1.
Seeds = Annotated[
    tuple[Whole, ...],
    BeforeValidator(lambda seeds: range(min(seeds, MAX_CELLS + 1)) if type(seeds) is int else seeds),
    Field(min_length=1),
]


class Source(Record):
    """One `[[instances]]` table: a problem's generator with a sweep of its options, or files and library names."""

    problem: str | None = None
    options: dict[str, Any] = Field(default_factory=dict)
    sweep: dict[str, Annotated[list[Any], Field(min_length=1)]] = Field(default_factory=dict)
    files: tuple[str, ...] = ()
    methods: tuple[str, ...] = ()
    seeds: Seeds | None = None

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        if bool(self.problem) == bool(self.files) or (self.files and (self.options or self.sweep)):
            raise ValueError("give either `problem`, with any `options` and `sweep`, or `files`.")
        return self


class Plan(Record):
    name: str = "Study"
    instances: Annotated[tuple[Source, ...], Field(min_length=1)]
    methods: tuple[str, ...] = ()
    models: tuple[str, ...] = ()
    seeds: Seeds = (0,)
    time_limit: Positive = 30
    service_limit: Amount | None = None


@dataclass(frozen=True)
class Portable:
    """A method as it travels to a worker. A user's file goes as its `source`, and model files as their bytes."""

    spec: str
    source: str | None
    models: tuple[bytes, ...]

    @property
    def identity(self) -> list[str]:
        return [self.spec, *(hashlib.sha256(part).hexdigest() for part in ((self.source or "").encode(), *self.models))]


@dataclass(frozen=True)
class Case:
    """One instance, and what to run on it. `labels` are its columns in the results."""

    problem: Problem[Any, Any]
    instance: Any
    labels: dict[str, Any]
    methods: list[Portable]
    seeds: tuple[int, ...]
    by_default: bool


def read_plan(path: FilePath) -> Plan:
    return Plan.parse(read_toml(path), str(path))


def cases(
    plan: Plan, path: FilePath, lookup: Callable[[str], Problem[Any, Any]], load: Callable[[str], Any]
) -> Iterator[Case]:
    """Paths are relative to the study file. A generator's seed is also its methods' seed."""
    folder = Path(path).parent
    models = tuple(read_bytes(folder / name) for name in plan.models)
    for index, source in enumerate(plan.instances):
        try:
            for instance, labels, seeds in _instances(source, source.seeds or plan.seeds, folder, lookup, load):
                problem, specs = lookup(instance.problem), source.methods or plan.methods
                names = dict.fromkeys(specs or problem.main_methods(instance))
                methods = [_portable(problem, name, folder, models) for name in names]
                yield Case(problem, instance, {"problem": problem.name, **labels}, methods, seeds, not specs)
        except InputError as error:
            raise InputError(f"{path}: instances[{index}]: {error}") from None


def _instances(
    source: Source,
    seeds: tuple[int, ...],
    folder: Path,
    lookup: Callable[[str], Problem[Any, Any]],
    load: Callable[[str], Any],
) -> Iterator[tuple[Any, dict[str, Any], tuple[int, ...]]]:
    for pattern in source.files:
        found = sorted(glob(pattern, root_dir=folder))  # noqa: PTH207
        for name in found or [pattern]:
            yield (
                load(str(folder / name) if found else name),
                {"instance": name, "setting": ""},
                tuple(dict.fromkeys(seeds)),
            )
    if source.problem is None:
        return
    problem, count = lookup(source.problem), len(seeds)
    for values in source.sweep.values():
        count *= len(values)
    if count > MAX_CELLS:
        raise InputError(f"the sweep makes {count:,} instances, over the limit of {MAX_CELLS:,}.")
    for values, seed in product(product(*source.sweep.values()), dict.fromkeys(seeds)):
        swept = dict(zip(source.sweep, values, strict=True))
        options = _located(validated(problem.generate, source.options | swept, problem.name), folder)
        setting = ", ".join(f"{key}={value}" for key, value in swept.items())
        fixed = [
            f"{key}={Path(v).name if isinstance(v, str) else v}"
            for key, v in source.options.items()
            if not isinstance(v, list)
        ]
        labels = {
            "instance": " ".join(filter(None, [problem.name, *fixed, setting, f"seed={seed}"])),
            "setting": setting,
        }
        yield (
            make_instance(problem, seed, **options),
            labels | {f"sweep_{k}": _cell(v) for k, v in swept.items()},
            (seed,),
        )


def _cell(value: Any) -> Any:
    return json.dumps(value, default=str) if isinstance(value, list | dict) else value


def _located(options: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    def locate(value: Any) -> Any:
        return (
            [locate(v) for v in value]
            if isinstance(value, list)
            else folder / value
            if isinstance(value, Path)
            else value
        )

    return {key: locate(value) for key, value in options.items()}


def _portable(problem: Problem[Any, Any], spec: str, folder: Path, models: tuple[bytes, ...]) -> Portable:
    file = split_options(spec)[0].rpartition(":")[0]
    source = read_text(folder / file) if file.endswith(".py") else None
    return Portable(spec, source, models if find_method(problem, spec, source).learners else ())
