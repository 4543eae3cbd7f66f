"""What workers run. Everything arrives in the arguments and leaves in the result, so no file system need be shared."""

import platform
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

from wattbound import catalogue
from wattbound.bench.study import code
from wattbound.bench.study.plan import Portable
from wattbound.core.errors import DoesNotApply, InputError, NoModel, Stuck
from wattbound.core.extras import require_extra
from wattbound.core.files import read_text
from wattbound.core.ledger import Ledger
from wattbound.core.oracle_run import OracleRun
from wattbound.core.schema import Answer, Document, Fields
from wattbound.core.settings import Settings, cores
from wattbound.core.timing import counting_work
from wattbound.core.training import Part
from wattbound.core.warm_starts import WarmStarts
from wattbound.core.watching import watching_reads
from wattbound.formulations.solvers.child import ChildDied, in_child
from wattbound.running.bounding import finite
from wattbound.running.compiling import prepare
from wattbound.running.gaps import Terms, total_bound
from wattbound.running.making import make_model
from wattbound.running.methods import find_method, run_method, summarise
from wattbound.running.turns import search_in_turn
from wattbound.running.users import describe

_LIBRARIES = ("numpy", "numba", "highspy", "ortools")
_STARTED = "started"


class Wanted(NamedTuple):
    """Bounds on one instance at these service limits, and solutions to start from."""

    instance: Document
    limits: list[float]
    starts: list[Answer]


def _provenance(client_code: str) -> dict[str, str]:
    if code.this_build() != client_code:
        raise InputError("a worker has another build of wattbound than this command. Install the same on both.")
    return {
        "version": version("wattbound"),
        "code": client_code,
        "libraries": ", ".join([f"Python {platform.python_version()}", *(f"{n} {version(n)}" for n in _LIBRARIES)]),
        "hardware": f"{platform.system()} {platform.machine()}, {cores()} cores",
    }


def run_cell(
    client_code: str, instance: Document, method: Portable, seed: int, seconds: float, trained: Sequence[bytes] = ()
) -> Fields:
    """One method's result; a failure is a result too. It runs in a child, which may die or be stopped harmlessly.

    `trained` are the study's own models. If a further one would help, the result says which it `lacks`.
    """
    record = _provenance(client_code)
    end = float("inf")
    outcome: Fields = {"error": f"The method was stopped at the method_time_limit of {seconds:g} s."}

    def overdue() -> bool:
        return time.monotonic() > end

    try:
        for message in in_child(_cell, (instance, method, seed, trained), overdue):
            if message == _STARTED:
                end = time.monotonic() + seconds
            else:
                outcome = message
    except ChildDied:
        outcome = {"error": "The method's process died, by its own doing or for lack of memory."}
    return {**record, **outcome}


def _cell(
    emit: Callable[[object], None], instance: Document, portable: Portable, seed: int, trained: Sequence[bytes]
) -> None:
    problem = catalogue.problem(instance.problem)
    problem.methods()
    emit(_STARTED)
    with _users_files(portable) as (spec, reads):
        try:
            method = find_method(problem, spec)
            outcome = run_method(problem, instance, method, seed, _parts(portable.models), spare_models=_parts(trained))
        except Exception as error:
            skipped = isinstance(error, DoesNotApply) and not isinstance(error, Stuck)
            lacks = {"lacks": [error.learner, error.fits]} if isinstance(error, NoModel) and portable.may_train else {}
            emit({"error": describe(error).replace(spec, portable.spec), "does_not_apply": skipped, **lacks})
            return
    if outcome.solution is None or not outcome.feasible:
        emit({"error": summarise(outcome.violations), "online": method.online})
        return
    solution = outcome.solution.model_dump(mode="json")
    details = {"online": method.online, "details": dict(outcome.details), "reads": reads}
    emit(outcome.as_dict() | details | {"solution": solution})


@contextmanager
def _users_files(method: Portable) -> Iterator[tuple[str, dict[str, str | None]]]:
    """The method's name on this worker, and afterwards a hash of each further file of the user's that it read.

    A method runs in its own folder if that holds the same code here, and else in a copy of the code that was sent.
    """
    reads: dict[str, str | None] = {}
    if not method.is_users:
        yield method.spec, reads
        return
    with tempfile.TemporaryDirectory() as scratch:
        folder = method.folder
        if not all(_holds(folder / name, text) for name, text in method.sources.items()):
            folder = Path(scratch)
            for name, text in method.sources.items():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_text(text, encoding="utf-8")
        opened = set[str]()
        before = set(sys.modules)
        try:
            with watching_reads(opened.add):
                yield method.located(folder), reads
        finally:
            # The user's modules are imported afresh for each cell, as they may have changed.
            for name in set(sys.modules) - before:
                if (file := getattr(sys.modules[name], "__file__", None)) and code.is_users(Path(file)):
                    opened.add(file)
                    del sys.modules[name]
        sent = {(folder / name).resolve() for name in method.sources}
        files = {_source_of(Path(name)).resolve() for name in opened} - sent
        reads.update({str(path): code.file_hash(str(path)) for path in sorted(files) if code.is_users(path)})


def _source_of(path: Path) -> Path:
    """The source of cached byte code; any other file itself."""
    if path.parent.name == "__pycache__" and path.suffix == ".pyc":
        return path.parent.with_name(f"{path.name.partition('.')[0]}.py")
    return path


def _holds(path: Path, text: str) -> bool:
    try:
        return read_text(path) == text
    except InputError:
        return False


def _parts(models: Sequence[bytes]) -> list[Part]:
    if not models:
        return []
    require_extra("learn")
    from wattbound.learners.store import parse_model

    return [part for content in models for part in parse_model(content, "models")]


def run_training(client_code: str, instance: Document, learner: str, episodes: int | None) -> bytes:
    """The model file for this instance's set-up. It is trained in a child, with the seed 0."""
    _provenance(client_code)
    [content] = in_child(_train, (instance, learner, episodes), lambda: False)
    return bytes(content)


def _train(emit: Callable[[bytes], None], instance: Document, learner: str, episodes: int | None) -> None:
    from wattbound.learners.store import model_bytes

    problem = catalogue.problem(instance.problem)
    method = next(one for one in problem.methods() if tuple(one.learners) == (learner,))
    emit(model_bytes(make_model(problem, method.name, instance, 0, episodes, {})))


def run_bounds(client_code: str, wanted: list[Wanted], settings: Settings) -> list[Fields]:
    """For each instance, the bounds, their certificates, and the solutions that no other beats."""
    provenance = _provenance(client_code)
    ledgers = [Ledger(catalogue.problem(one.instance.problem), one.instance, one.limits) for one in wanted]
    for ledger, one in zip(ledgers, wanted, strict=True):
        for start in one.starts:
            ledger.offer(start)
    prepare([(ledger.problem, ledger.instance) for ledger in ledgers])
    warm_starts = WarmStarts()
    with counting_work(settings.by_effort):
        search_in_turn([OracleRun(ledger, settings, warm_starts) for ledger in ledgers], settings.seconds)
    records: list[Fields] = []
    for ledger in ledgers:
        best = {id(found): found for limit in ledger.limits if (found := ledger.best(limit))}
        solutions = [found.solution.model_dump(mode="json") for found in best.values()]
        bounds = [_stored(ledger, limit) for limit in ledger.limits]
        terms = {
            "time_limit": settings.seconds,
            "effort": settings.effort,
            "gap": settings.gap,
            "certify": settings.certify,
        }
        records.append({**provenance, **terms, "bounds": bounds, "solutions": solutions})
    return records


def _stored(ledger: Ledger[Document, Answer], limit: float) -> Fields:
    """Infinity is stored as null."""
    certificate = bound.certificate if (bound := ledger.certified(limit)) else None
    return {
        "service_limit": finite(limit),
        "lower_bound": finite(ledger.lower(limit)),
        "proved_by": ledger.strongest(limit).proved_by,
        "certificate": certificate and certificate.model_dump(mode="json"),
    }


def run_total_bound(client_code: str, instance: Document, terms: Terms) -> Fields:
    provenance = _provenance(client_code)
    problem = catalogue.problem(instance.problem)
    prepare([(problem, instance)])
    return {
        **provenance,
        "total_bound": total_bound(problem, instance, terms.lateness_price or 0, terms.settings),
    }
