"""A study file, and the instances and methods that it stands for."""

import hashlib
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Annotated

from pydantic import BeforeValidator, Field

from wattbound import catalogue
from wattbound.bench.study import code
from wattbound.bench.study.sources import MAX_CELLS, Seeds, Source, instances, telling_options
from wattbound.core.errors import InputError
from wattbound.core.files import FilePath, read_bytes, read_toml
from wattbound.core.methods import USER
from wattbound.core.problem import AnyProblem
from wattbound.core.schema import Amount, Document, Positive, Record, Whole
from wattbound.core.settings import Settings
from wattbound.running.gaps import Terms
from wattbound.running.limits import MAX_SECONDS, MAX_THREADS, lateness_price_of, service_limit_of
from wattbound.running.matching import Match
from wattbound.running.methods import find_method, split_options
from wattbound.running.users import entry_points_of

Seconds = Annotated[Positive, Field(le=MAX_SECONDS)]


class Plan(Record):
    name: str = "Study"
    instances: Annotated[tuple[Source, ...], Field(min_length=1)]
    methods: tuple[str, ...] = ()
    models: tuple[str, ...] = ()
    episodes: Annotated[Whole, Field(ge=1)] | None = None
    seeds: Seeds = (0,)
    match: Annotated[Match, BeforeValidator(lambda name: str(name).lower())] = "items"
    time_limit: Seconds = 30
    effort: Seconds | None = None
    method_time_limit: Seconds = 3600
    service_limit: Amount | None = None
    lateness_price: Amount | None = None
    gap: Annotated[Amount, Field(lt=1)] | None = None
    threads: Annotated[Whole, Field(ge=1, le=MAX_THREADS)] = 2
    labels: dict[str, str] = Field(default_factory=dict)
    baseline: str | None = None

    def terms(self, certify: bool) -> Terms:
        seconds = self.effort or self.time_limit
        settings = Settings(seconds, self.gap, self.threads, certify=certify, by_effort=self.effort is not None)
        return Terms(settings, self.match, self.lateness_price)

    def label_of(self, spec: str) -> str:
        """By default, a user's method goes by its function's name."""
        return self.labels.get(
            spec, spec.removeprefix(f"{_file_of(spec)}:") if _file_of(spec).endswith(".py") else spec
        )


@dataclass(frozen=True)
class Portable:
    """A method as it travels to a worker, with model files as their bytes.

    A user's file goes as the `sources` of itself and of the modules that it imports from its `folder`. `libraries` are
    the versions of the installed packages that a user's method rests on. A method that `may_train` gets any model that
    it lacks from the study, trained for so many `episodes`.
    """

    spec: str
    is_users: bool
    models: tuple[bytes, ...]
    folder: Path
    sources: Mapping[str, str]
    libraries: Sequence[str]
    may_train: bool = False
    episodes: int | None = None

    @property
    def identity(self) -> list[object]:
        models = [hashlib.sha256(model).hexdigest() for model in self.models]
        return [code.this_build(), self.spec, dict(self.sources), list(self.libraries), models, self.episodes]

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
    folder = Path(path).parent
    cells = sum(_least_cells(plan, source) for source in plan.instances)
    if cells > MAX_CELLS:
        raise InputError(f"{path}: its seeds, sweeps and methods make more cells than the limit of {MAX_CELLS:,}.")
    models = tuple(read_bytes(folder / name) for name in plan.models)
    portable = cache(partial(_portable, folder=folder, models=models, episodes=plan.episodes))
    for index, source in enumerate(plan.instances):
        try:
            telling = telling_options(plan.instances, source.problem)
            for instance, labels, seeds in instances(source, source.seeds or plan.seeds, folder, plan.labels, telling):
                problem = catalogue.problem(instance.problem)
                specs = source.methods or plan.methods
                if plan.baseline is not None and plan.baseline not in (specs or problem.main_methods()):
                    raise InputError(f'the baseline "{plan.baseline}" is not among its methods. Add it to them.')
                service_limit_of(problem, plan.service_limit)
                lateness_price_of(problem, plan.lateness_price)
                names = dict.fromkeys(specs or problem.main_methods())
                methods = [portable(problem.name, name, is_named=bool(specs)) for name in names]
                yield Case(problem, instance, {"problem": problem.name, **labels}, methods, seeds, not specs)
        except InputError as error:
            raise InputError(f"{path}: instances[{index}]: {error}") from None


def _least_cells(plan: Plan, source: Source) -> int:
    drawn = len(source.files) or math.prod(map(len, source.sweep.values())) * (source.windows or 1)
    return drawn * len(source.seeds or plan.seeds) * max(len(source.methods or plan.methods), 1)


def _file_of(spec: str) -> str:
    return split_options(spec)[0].rpartition(":")[0]


def _portable(
    problem_name: str, spec: str, *, folder: Path, models: tuple[bytes, ...], episodes: int | None, is_named: bool
) -> Portable:
    problem = catalogue.problem(problem_name)
    file = _file_of(spec)
    if file.endswith(".py"):
        path = (folder / file).absolute()
        find_method(problem, f"{path}{spec.removeprefix(file)}")
        return Portable(spec, True, (), path.parent, *code.sources_of(path))
    method = find_method(problem, spec)
    point = entry_points_of(problem).get(split_options(spec)[0])
    # An installed package's record lists a hash of each of its files.
    record = (
        [f"{point.dist.name} {point.dist.version}", point.dist.read_text("RECORD") or ""]
        if point and point.dist
        else []
    )
    may_train = is_named and method.trains_on_set_up
    return Portable(
        spec,
        method.source == USER,
        models if method.learners else (),
        folder,
        {},
        record,
        may_train,
        episodes if may_train else None,
    )
