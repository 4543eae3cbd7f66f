"""A study file, and the instances and methods that it stands for."""

import hashlib
import json
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from glob import glob
from itertools import product
from pathlib import Path
from typing import Annotated, Self

from pydantic import BeforeValidator, Field, model_validator

from wattbound import catalogue
from wattbound.bench.study import code
from wattbound.core.errors import InputError
from wattbound.core.files import FilePath, read_bytes, read_toml
from wattbound.core.methods import USER
from wattbound.core.options import validated
from wattbound.core.problem import AnyProblem
from wattbound.core.schema import Amount, Document, Positive, Record, Whole
from wattbound.running.limits import MAX_SECONDS, service_limit_of
from wattbound.running.making import make_instance
from wattbound.running.matching import Match
from wattbound.running.methods import find_method, split_options
from wattbound.running.users import entry_points_of
from wattbound.sources import opened

MAX_CELLS = 200_000
# A count n stands for the seeds 0 to n − 1.
Seeds = Annotated[
    tuple[Whole, ...],
    BeforeValidator(lambda seeds: range(min(seeds, MAX_CELLS + 1)) if type(seeds) is int else seeds),
    Field(min_length=1),
]


Seconds = Annotated[Positive, Field(le=MAX_SECONDS)]


class Source(Record):
    """One `[[instances]]` table: a problem's generator with a sweep of its options, or files and library names."""

    problem: str | None = None
    options: dict[str, object] = Field(default_factory=dict)
    sweep: dict[str, Annotated[list[object], Field(min_length=1)]] = Field(default_factory=dict)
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
    match: Annotated[Match, BeforeValidator(lambda name: str(name).lower())] = "items"
    time_limit: Seconds = 30
    method_time_limit: Seconds = 3600
    service_limit: Amount | None = None


@dataclass(frozen=True)
class Portable:
    """A method as it travels to a worker, with model files as their bytes.

    A user's file goes as the `sources` of itself and of the modules that it imports from its `folder`. `libraries` are
    the versions of the installed packages that a user's method rests on.
    """

    spec: str
    is_users: bool
    models: tuple[bytes, ...]
    folder: Path
    sources: Mapping[str, str]
    libraries: Sequence[str]

    @property
    def identity(self) -> list[object]:
        models = [hashlib.sha256(model).hexdigest() for model in self.models]
        return [code.own_code(), self.spec, dict(self.sources), list(self.libraries), models]

    def located(self, folder: Path) -> str:
        """The spec, with the method's file in this folder."""
        if not self.sources:
            return self.spec
        file = _file_of(self.spec)
        return f"{folder / Path(file).name}{self.spec.removeprefix(file)}"


@dataclass(frozen=True)
class Case:
    """One instance, and what to run on it. `labels` are its columns in the results."""

    problem: AnyProblem
    instance: Document
    labels: dict[str, object]
    methods: list[Portable]
    seeds: tuple[int, ...]
    by_default: bool


def read_plan(path: FilePath) -> Plan:
    return Plan.parse(read_toml(path), str(path))


def cases(plan: Plan, path: FilePath) -> Iterator[Case]:
    """Paths are relative to the study file. A generator's seed is also its methods' seed."""
    folder = Path(path).parent
    cells = sum(_least_cells(plan, source) for source in plan.instances)
    if cells > MAX_CELLS:
        raise InputError(f"{path}: its seeds, sweeps and methods make more cells than the limit of {MAX_CELLS:,}.")
    models = tuple(read_bytes(folder / name) for name in plan.models)
    portable = cache(partial(_portable, folder=folder, models=models))
    for index, source in enumerate(plan.instances):
        try:
            for instance, labels, seeds in _instances(source, source.seeds or plan.seeds, folder):
                problem, specs = catalogue.problem(instance.problem), source.methods or plan.methods
                service_limit_of(problem, plan.service_limit)
                methods = [portable(problem.name, name) for name in dict.fromkeys(specs or problem.main_methods())]
                yield Case(problem, instance, {"problem": problem.name, **labels}, methods, seeds, not specs)
        except InputError as error:
            raise InputError(f"{path}: instances[{index}]: {error}") from None


def _least_cells(plan: Plan, source: Source) -> int:
    instances = len(source.files) or math.prod(map(len, source.sweep.values()))
    return instances * len(source.seeds or plan.seeds) * max(len(source.methods or plan.methods), 1)


def _instances(
    source: Source, seeds: tuple[int, ...], folder: Path
) -> Iterator[tuple[Document, dict[str, object], tuple[int, ...]]]:
    for pattern in source.files:
        found = sorted(glob(pattern, root_dir=folder))  # noqa: PTH207
        for name in found or [pattern]:
            yield (
                opened(str(folder / name) if found else name).instance,
                {"instance": name, "setting": ""},
                tuple(dict.fromkeys(seeds)),
            )
    if source.problem is None:
        return
    problem = catalogue.problem(source.problem)
    for values, seed in product(product(*source.sweep.values()), dict.fromkeys(seeds)):
        swept = dict(zip(source.sweep, values, strict=True))
        options = _located(validated(problem.generator(), source.options | swept, problem.name), folder)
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
            make_instance(problem, seed, options),
            labels | {f"sweep_{k}": _cell(v) for k, v in swept.items()},
            (seed,),
        )


def _cell(value: object) -> object:
    return json.dumps(value, default=str) if isinstance(value, list | dict) else value


def _located(options: Mapping[str, object], folder: Path) -> dict[str, object]:
    def locate(value: object) -> object:
        return (
            [locate(v) for v in value]
            if isinstance(value, list)
            else folder / value
            if isinstance(value, Path)
            else value
        )

    return {key: locate(value) for key, value in options.items()}


def _file_of(spec: str) -> str:
    return split_options(spec)[0].rpartition(":")[0]


def _portable(problem_name: str, spec: str, *, folder: Path, models: tuple[bytes, ...]) -> Portable:
    problem, file = catalogue.problem(problem_name), _file_of(spec)
    if file.endswith(".py"):
        path = (folder / file).absolute()
        find_method(problem, f"{path}{spec.removeprefix(file)}")
        return Portable(spec, True, (), path.parent, *code.sources_of(path))
    method, point = find_method(problem, spec), entry_points_of(problem).get(split_options(spec)[0])
    # An installed package's record lists a hash of each of its files.
    record = (
        [f"{point.dist.name} {point.dist.version}", point.dist.read_text("RECORD") or ""]
        if point and point.dist
        else []
    )
    return Portable(spec, method.source == USER, models if method.learners else (), folder, {}, record)
