"""Making instances, and stating them as exact models."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal, overload

from wattbound import catalogue
from wattbound.core.files import FilePath, read_json
from wattbound.core.progress import progress
from wattbound.core.results import Formulation
from wattbound.core.schema import Answer, Document, SolutionT, Solvable
from wattbound.formulations.export import ModelSize, model_format, write_model
from wattbound.formulations.users_models import for_users
from wattbound.instances import library as instance_library
from wattbound.instances import public
from wattbound.running.limits import seed_of, service_limit_of
from wattbound.running.making import make_instance
from wattbound.sources import Given, opened

if TYPE_CHECKING:
    from wattbound.problems import batch, dispatch, dvfs, placement, priority, provisioning, two_stage, workflow


@overload
def generate(problem: Literal["batch"], *, seed: int = 0, **options: object) -> batch.Instance: ...
@overload
def generate(problem: Literal["dvfs"], *, seed: int = 0, **options: object) -> dvfs.Instance: ...
@overload
def generate(problem: Literal["provisioning"], *, seed: int = 0, **options: object) -> provisioning.Instance: ...
@overload
def generate(problem: Literal["dispatch"], *, seed: int = 0, **options: object) -> dispatch.Instance: ...
@overload
def generate(problem: Literal["placement"], *, seed: int = 0, **options: object) -> placement.Instance: ...
@overload
def generate(problem: Literal["two-stage"], *, seed: int = 0, **options: object) -> two_stage.Instance: ...
@overload
def generate(problem: Literal["workflow"], *, seed: int = 0, **options: object) -> workflow.Instance: ...
@overload
def generate(problem: Literal["priority"], *, seed: int = 0, **options: object) -> priority.Instance: ...
@overload
def generate(problem: str, *, seed: int = 0, **options: object) -> Document: ...
def generate(problem: str, *, seed: int = 0, **options: object) -> Document:
    """Make an instance, from a trace or from a seed.

    Args:
        problem: The problem's name, such as "dvfs".
        seed: The same seed and options give the same instance.
        **options: Those of `wattbound generate PROBLEM --help`, with _ for -.
    """
    instance: Document = make_instance(catalogue.problem(problem), seed_of(seed), options)
    return instance


def fetch(*names: str) -> list[dict[str, object]]:
    """Download public traces, and check their SHA-256. `generate` and `audit` then take their names.

    Args:
        *names: The traces to download. With none, it lists them all, and downloads nothing.

    Returns:
        Each trace's `name`, `what` it is, its `credit` and `terms`, and its `file` if it is here.
    """
    wanted = [public.named(name) for name in names]
    for trace in wanted:
        public.download(trace)
    return [
        {"name": one.name, "what": one.what, "credit": one.credit, "terms": one.terms}
        | {"file": str(path) if (path := one.found()) else None}
        for one in wanted or public.traces().values()
    ]


def library() -> list[dict[str, object]]:
    """The named instances, with the best bound and objective known at the default service limit."""
    best = read_json(instance_library.FOLDER / "best.json")
    return [
        {"name": name, **known, "gap": known["objective"] / known["lower_bound"] - 1} for name, known in best.items()
    ]


@overload
def formulate(instance: Solvable[SolutionT], service_limit: float | None = None) -> Formulation[SolutionT]: ...
@overload
def formulate(instance: Given, service_limit: float | None = None) -> Formulation[Answer]: ...
def formulate(instance: Given, service_limit: float | None = None) -> object:
    """The exact Pyomo `model`, and `decode()`, which reads the solution from it once it is solved.

    Add constraints to the model, and `bound` solves it.

    Args:
        instance: An instance, a file, or a name from the library.
        service_limit: The worst service allowed. By default, the problem's own.
    """
    problem, loaded, _ = opened(instance)
    limit = service_limit_of(problem, service_limit)
    return for_users(problem, loaded, limit)


@progress("Writing the model")
def export(instance: Given, path: FilePath, *, service_limit: float | None = None) -> ModelSize:
    """Write the exact model, for any other solver, and return its `rows`, `columns` and `nonzeros`.

    Args:
        instance: An instance, a file, or a name from the library.
        path: Where to write it. The name must end in .mps or .lp.
        service_limit: The worst service allowed. By default, the problem's own.
    """
    model_format(path)
    return write_model(formulate(instance, service_limit).model, path)
