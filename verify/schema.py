"""Turns JSON values into dataclasses, checking each field's type and range. See docs/files.md.

A dataclass states what its JSON Schema does: the same fields in the same order, with their ranges as annotations. Its
`__post_init__` checks the rules that join several fields. Every number becomes an `int` or a `Fraction` here, so that
nothing later computes in floating point.
"""

import math
import sys
from collections.abc import Sequence
from dataclasses import dataclass, is_dataclass
from fractions import Fraction
from functools import cache, partial
from typing import Annotated, Any, Callable, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

from .guards import Rejected, quote, require

T = TypeVar("T")
Reader = Callable[[Any], Any]


@dataclass(frozen=True)
class Range:
    """The least and the most that a number may be."""

    least: float
    most: float


@dataclass(frozen=True)
class Length:
    """The least and the most entries of a list or an object, or characters of a string."""

    least: int
    most: int = sys.maxsize


@dataclass(frozen=True)
class Default:
    """The JSON value of a field that is left out."""

    value: object


class Added(Default):
    """The default of a field that came after the first release. While it has this, the fingerprint leaves it out."""


LARGEST = 10**20
# A fraction has no sign at zero, but the fingerprint shows one. So -0.0 is read as this very object.
NEGATIVE_ZERO = Fraction(0)

Name = Annotated[str, Length(1)]
Index = Annotated[int, Range(0, 2**62)]
Size = Annotated[int, Range(1, 2**62)]
Count = Annotated[int, Range(1, 10**6)]
Tick = Annotated[int, Range(0, 10**11)]
Duration = Annotated[int, Range(1, 10**11)]
Real = Annotated[Fraction, Range(-LARGEST, LARGEST)]
NonNegative = Annotated[Fraction, Range(0, LARGEST)]
Positive = Annotated[Fraction, Range(math.ulp(0.0), LARGEST)]
Share = Annotated[Fraction, Range(0, 1)]


class _Misfit(Rejected):
    """A rejection that gathers the path to its field, such as `tasks[3].start`, on its way out."""

    def __init__(self, step: str, error: Rejected) -> None:
        self.path: str = step + (error.path if isinstance(error, _Misfit) else "")
        self.reason: str = error.reason if isinstance(error, _Misfit) else str(error)
        super().__init__(f"{self.path.lstrip('.')}: {self.reason}")


def read(kind: Callable[..., T], value: object) -> T:
    """The JSON value as the dataclass `kind`."""
    return _reader(kind)(value)


@cache
def defaults_of(kind: type, marked: type[Default]) -> dict[str, object]:
    """By name, the JSON values of the dataclass's fields that have this mark."""
    hints = get_type_hints(kind, include_extras=True)
    return {name: mark.value for name in hints for mark in get_args(hints[name]) if isinstance(mark, marked)}


@cache
def _reader(hint: Any) -> Reader:
    origin, arguments = get_origin(hint), get_args(hint)
    if origin is Annotated:
        return partial(_limited, _reader(arguments[0]), arguments[1:])
    if origin is Union:
        return partial(_optional, _reader(arguments[0]))
    if origin is Literal:
        return partial(_choice, arguments)
    if origin is Sequence:
        return partial(_list, _reader(arguments[0]))
    if origin is dict:
        return partial(_mapping, _reader(arguments[1]))
    if isinstance(hint, type) and is_dataclass(hint):
        hints = get_type_hints(hint, include_extras=True)
        kind: type = hint
        return partial(_record, kind, {name: _reader(hints[name]) for name in hints}, defaults_of(kind, Default))
    plain: dict[type, Reader] = {int: _integer, Fraction: _number, str: _string, bool: _boolean, object: _anything}
    return plain[hint]


def _limited(reader: Reader, marks: tuple[object, ...], value: Any) -> object:
    result = reader(value)
    for mark in marks:
        if isinstance(mark, Range) and not mark.least <= value <= mark.most:
            raise Rejected(f"must be from {mark.least} to {mark.most}")
        if isinstance(mark, Length) and not mark.least <= len(value) <= mark.most:
            raise Rejected("is empty" if len(value) < mark.least else f"has over {mark.most} entries")
    return result


def _optional(reader: Reader, value: object) -> object:
    return None if value is None else reader(value)


def _choice(choices: tuple[object, ...], value: Any) -> object:
    require(value in choices and not isinstance(value, bool), f"must be {' or '.join(map(repr, choices))}")
    return value


def _list(reader: Reader, value: Any) -> tuple[object, ...]:
    require(isinstance(value, (list, tuple)), "must be a list")
    items: list[object] = []
    try:
        for item in value:
            items.append(reader(item))
    except Rejected as error:
        raise _Misfit(f"[{len(items)}]", error) from None
    return tuple(items)


def _mapping(reader: Reader, value: Any) -> dict[str, object]:
    require(isinstance(value, dict), "must be an object")
    return {_string(key): _field(reader, item, f"[{quote(key)}]") for key, item in value.items()}


def _record(kind: Any, readers: dict[str, Reader], defaults: dict[str, object], value: Any) -> object:
    require(isinstance(value, dict), "must be an object")
    given = {**defaults, **value}
    for name in sorted(map(str, given.keys() ^ readers.keys())):
        raise Rejected(f"the field {quote(name)} is {'missing' if name in readers else 'unknown'}")
    return kind(**{name: _field(reader, given[name], f".{name}") for name, reader in readers.items()})


def _field(reader: Reader, value: object, step: str) -> object:
    try:
        return reader(value)
    except Rejected as error:
        raise _Misfit(step, error) from None


def _integer(value: Any) -> int:
    require(type(value) is int or (isinstance(value, float) and value.is_integer()), "must be a whole number")
    return int(value)


def _number(value: Any) -> Fraction:
    require(type(value) is int or isinstance(value, float), "must be a number")
    require(abs(value) <= sys.float_info.max, "must be finite")
    if value == 0 and math.copysign(1, value) < 0:
        return NEGATIVE_ZERO
    return Fraction(float(value))


def _string(value: Any) -> str:
    require(isinstance(value, str), "must be a string")
    return value


def _boolean(value: Any) -> bool:
    require(isinstance(value, bool), "must be true or false")
    return value


def _anything(value: object) -> object:
    return value
