"""What the API accepts as an instance or an answer: an object, a dictionary, a file or a library name."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from wattbound import catalogue
from wattbound.bench.methods import Outcome, judge
from wattbound.core.errors import InputError
from wattbound.core.files import FilePath, read_document
from wattbound.core.problem import Problem
from wattbound.core.schema import Answer, Document
from wattbound.instances import library as instance_library


class Opened(NamedTuple):
    """An instance, with its catalogue entry and the name that results give it."""

    problem: Problem[Any, Any]
    instance: Document
    name: str


Source = Document | Mapping[str, Any] | FilePath
Given = Source | Opened
Files = FilePath | Sequence[FilePath]


def load(source: Source) -> Any:
    """An instance, a solution or a certificate, from a file or from a dictionary in the same shape."""
    if isinstance(source, Document):
        return source
    data, origin = fields_of(source)
    problem = _problem_of(data, origin)
    kinds: list[type[Document]] = [problem.instance, problem.solution, *filter(None, [problem.certificate])]
    return _likeliest(kinds, data).parse(data, origin)


def opened(source: Given) -> Opened:
    if isinstance(source, Opened):
        return source
    instance = load(source)
    name = os.fspath(source) if isinstance(source, str | os.PathLike) else instance.problem
    if isinstance(instance, Answer):
        raise InputError(f"{name}: this is a solution or a certificate. Give the instance first.")
    return Opened(catalogue.problem(instance.problem), instance, name)


def fields_of(source: Source) -> tuple[Mapping[str, Any], str]:
    if isinstance(source, Document):
        return source.model_dump(warnings=False), type(source).__name__.lower()
    if isinstance(source, Mapping):
        return source, "dictionary"
    named = isinstance(source, str) and source in instance_library.NAMES and not Path(source).exists()
    return read_document(instance_library.path(str(source)) if named else source), os.fspath(source)


def answer_of(problem: Problem[Any, Any], source: Source) -> tuple[Mapping[str, Any], str]:
    if isinstance(source, str | os.PathLike) and {".csv", ".tsv"} & set(Path(os.fspath(source).lower()).suffixes[-2:]):
        if problem.read_table is None:
            raise InputError(f"{source}: solutions of {problem.name} are read from JSON only.")
        return problem.read_table(source), os.fspath(source)
    return fields_of(source)


def _problem_of(data: Mapping[str, Any], origin: str) -> Problem[Any, Any]:
    try:
        return catalogue.problem(data.get("problem", ""))
    except InputError as error:
        raise InputError(f"{origin}: problem: {error}") from None


def _likeliest(kinds: Sequence[type[Document]], data: Mapping[str, Any]) -> type[Document]:
    """The kind of file whose fields differ least from these, so that a faulty file gets the right message."""
    return min(kinds, key=lambda kind: len(kind.model_fields.keys() ^ data.keys()))


def judged(problem: Problem[Any, Any], instance: Document, data: Mapping[str, Any], origin: str) -> Outcome:
    if (
        data.get("problem") == problem.name
        and _likeliest([problem.solution, problem.instance], data) is problem.instance
    ):
        raise InputError(f"{origin}: this is an instance. Give a solution, such as `run -o` writes.")
    return judge(problem, instance, data, origin)


def listed(items: Any) -> list[Any]:
    return (
        [items]
        if isinstance(items, str | os.PathLike | Document | Mapping | Opened) or callable(items)
        else list(items or ())
    )
