"""What the API accepts as an instance or an answer: an object, a dictionary, a file or a library name."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar, cast, overload

from wattbound import catalogue
from wattbound.core.compression import TABLE_FORMATS, format_of
from wattbound.core.errors import InputError
from wattbound.core.files import FilePath, read_document
from wattbound.core.problem import AnyProblem
from wattbound.core.progress import progress
from wattbound.core.schema import Answer, Document, Fields, fingerprint
from wattbound.instances import library as instance_library
from wattbound.running.methods import Outcome, judge

KindT = TypeVar("KindT", bound=Document)
T = TypeVar("T")


class Opened(NamedTuple):
    """An instance, with its catalogue entry and the name that results give it."""

    problem: AnyProblem
    instance: Document
    name: str


Source = Document | Fields | FilePath
Given = Source | Opened
Files = FilePath | Sequence[FilePath]


@overload
def load(source: Source) -> Document: ...
@overload
def load(source: Source, kind: type[KindT]) -> KindT: ...
@progress("Reading")
def load(source: Source, kind: type[Document] = Document) -> Document:
    """Read an instance, a solution or a certificate.

    Args:
        source: A file, a name from the library, or a dictionary in the shape of a file.
        kind: What it must be, such as `wattbound.dvfs.Instance`. Type checkers then know the result's fields.
    """
    if isinstance(source, Document):
        document = source
    else:
        data, origin = fields_of(source)
        problem = _problem_of(data, origin)
        document = _likeliest(
            [problem.formats.instance, problem.formats.solution, problem.oracle.certificates.kind], data
        ).parse(data, origin)
    if not isinstance(document, kind):
        found = f"{document.problem} {type(document).__name__.lower()}"
        raise InputError(f"{_name_of(source, document)}: this is a {found}, which is not the kind that was asked for.")
    return document


def opened(source: Given) -> Opened:
    if isinstance(source, Opened):
        return source
    instance = load(source)
    if isinstance(instance, Answer):
        raise InputError(f"{_name_of(source, instance)}: this is a solution or a certificate. Give the instance first.")
    # Rows go by name, so an instance that has none gets one that tells it from others.
    is_named = isinstance(source, str | os.PathLike)
    name = _name_of(source, instance) if is_named else f"{instance.problem} {fingerprint(instance)[:8]}"
    return Opened(catalogue.problem(instance.problem), instance, name)


def _name_of(source: Source, document: Document) -> str:
    return os.fspath(source) if isinstance(source, str | os.PathLike) else document.problem


def fields_of(source: Source) -> tuple[Fields, str]:
    if isinstance(source, Document):
        return source.model_dump(warnings=False), type(source).__name__.lower()
    if isinstance(source, Mapping):
        return source, "dictionary"
    named = isinstance(source, str) and source in instance_library.NAMES and not Path(source).exists()
    return read_document(instance_library.path(str(source)) if named else source), os.fspath(source)


def answer_of(given: Opened, source: Source) -> tuple[Fields, str]:
    if isinstance(source, str | os.PathLike) and format_of(Path(source)) in TABLE_FORMATS:
        if given.problem.formats.read_table is None:
            raise InputError(f"{source}: solutions of {given.problem.name} are read from JSON only.")
        return given.problem.formats.read_table(given.instance, source), os.fspath(source)
    return fields_of(source)


def _problem_of(data: Fields, origin: str) -> AnyProblem:
    try:
        return catalogue.problem(data.get("problem", ""))
    except InputError as error:
        raise InputError(f"{origin}: problem: {error}") from None


def _likeliest(kinds: Sequence[type[Document]], data: Fields) -> type[Document]:
    """The kind of file whose fields differ least from these, so that a faulty file gets the right message."""
    return min(kinds, key=lambda kind: len(kind.model_fields.keys() ^ data.keys()))


def judged(given: Opened, data: Fields, origin: str) -> Outcome[Answer]:
    formats = given.problem.formats
    if (
        data.get("problem") == given.problem.name
        and _likeliest([formats.solution, formats.instance], data) is formats.instance
    ):
        raise InputError(f"{origin}: this is an instance. Give a solution, such as `run -o` writes.")
    return judge(given.problem, given.instance, data, origin)


def listed(items: T | Iterable[T] | None) -> list[T]:
    """One item or several, as a list."""
    if isinstance(items, str | os.PathLike | Document | Mapping | Opened) or callable(items):
        return [cast(T, items)]
    return list(cast("Iterable[T]", items or ()))
