"""The building blocks of instances, solutions and certificates."""

import hashlib
import weakref
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping
from functools import update_wrapper
from typing import Annotated, Any, Generic, Literal, Protocol, Self, TypeVar

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, field_validator
from pydantic_core import to_jsonable_python

from wattbound.core.errors import InputError, InvalidAnswer, some
from wattbound.core.garbage import collector_paused

MAX_TICK = 10**11
MAX_MACHINES = 10**6
MAX_NESTING = 50

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
Flags = NDArray[np.bool_]
# An array with named fields.
Records = NDArray[Any]
# A JSON object as it was read, before it is validated.
Fields = Mapping[str, Any]


def _number(value: object) -> object:
    if isinstance(value, bool | str):
        raise ValueError(f"expected a number, not {value!r}. Write a plain number, with no quotes or unit.")
    return value


def _index(value: object) -> object:
    if isinstance(value, str) and not value.isdigit():
        raise ValueError(f"expected a number, not {value!r}. Give its place in the instance, counted from 0.")
    return _number(value)


def _numbers(values: object) -> object:
    if isinstance(values, list | tuple) and {bool, str} & set(map(type, values)):
        return [_number(value) for value in values]
    return values.tolist() if isinstance(values, np.ndarray) else values


_NUMBER = BeforeValidator(_number)
Tick = Annotated[int, Field(ge=0, le=MAX_TICK), _NUMBER]
Length = Annotated[int, Field(ge=1, le=MAX_TICK), _NUMBER]
Machines = Annotated[int, Field(ge=1, le=MAX_MACHINES), _NUMBER]
Whole = Annotated[int, Field(ge=0, le=2**62), _NUMBER]
# How a solution names a partition, a server, a level or the like.
Index = Annotated[int, Field(ge=0, le=2**62), BeforeValidator(_index)]
Count = Annotated[int, Field(ge=1, le=2**62), _NUMBER]
Amount = Annotated[float, Field(ge=0, le=1e20), _NUMBER]
Positive = Annotated[float, Field(gt=0, le=1e20), _NUMBER]
Real = Annotated[float, Field(ge=-1e20, le=1e20), _NUMBER]
# A long list is checked for quotes and truth values at once, which is far quicker than item by item.
_NUMBERS = BeforeValidator(_numbers)
Wholes = Annotated[tuple[Annotated[int, Field(ge=0, le=MAX_TICK)], ...], _NUMBERS, Field(repr=False)]
RealRow = Annotated[tuple[Annotated[float, Field(ge=-1e20, le=1e20)], ...], _NUMBERS]
Reals = Annotated[RealRow, Field(repr=False)]
Id = Annotated[str, Field(min_length=1)]

_OUT_OF_RANGE = {"int_from_float", "greater_than_equal", "less_than_equal"}


class Record(BaseModel):
    """An immutable JSON object that refuses unknown fields, NaN and infinity."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    def replace(self, **changes: object) -> Self:
        """A validated copy with some fields changed."""
        return self.parse({**dict(self), **changes}, type(self).__name__)

    @classmethod
    def parse(cls, data: Fields, origin: str) -> Self:
        """Validate `data`. An error names `origin` and the place in it."""
        try:
            with collector_paused():
                return cls.model_validate(data)
        except ValidationError as error:
            broken_rule = issubclass(cls, Answer) and all(e["type"] in _OUT_OF_RANGE for e in error.errors())
            raise (InvalidAnswer if broken_rule else InputError)(f"{origin}: {explain(error, data)}") from None


def added(default: object = None, **settings: Any) -> Any:
    """A field that format 1 gained after its release. While it has its default, files and fingerprints leave it out."""
    return Field(default=default, exclude_if=lambda value: value == default, **settings)


def _plain(value: object) -> object:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else str(value)


class Document(Record):
    """The content of one file. `meta` holds provenance, and affects no result."""

    format: Literal[1] = 1
    problem: str
    meta: dict[str, Any] | None = Field(default=None, repr=False)

    @field_validator("meta")
    @classmethod
    def _is_shallow_json(cls, meta: object) -> object:
        level: list[object] = [meta]
        for _ in range(MAX_NESTING):
            nested = (
                part.values() if isinstance(part, dict) else part for part in level if isinstance(part, dict | list)
            )
            if not (level := [value for values in nested for value in values]):
                return to_jsonable_python(meta, fallback=_plain)
        raise ValueError(f"is nested more than the limit of {MAX_NESTING} deep. Flatten it.")


class Answer(Document):
    """A solution or a certificate."""


class Certificate(Answer):
    """Numbers from which arithmetic alone recomputes `lower_bound` for the instance with this fingerprint.

    If it was `matched_to` a solution, the bound and the service limit are those of the matched instance.
    """

    instance_sha256: str
    service_limit: Amount
    lower_bound: Real
    matched_to: dict[str, Any] | None = Field(default=None, repr=False)


InstanceT = TypeVar("InstanceT", bound=Document)
SolutionT = TypeVar("SolutionT", bound=Answer)


class Solvable(Document, Generic[SolutionT]):
    """An instance. The parameter tells type checkers what its solutions are."""

    def __class_getitem__(cls, solution: object) -> type[Self]:
        return cls


def explain(error: ValidationError, data: Any = None) -> str:
    """The first of pydantic's errors, as one line that names the place, the item and the fault."""
    # A misspelt field is both unknown and missing; the unknown name is the more telling.
    first = min(error.errors(), key=lambda e: e["type"] != "extra_forbidden")
    place, item = "", ""
    for key in first["loc"]:
        place += f"[{key}]" if isinstance(key, int) else f".{key}"
        try:
            data = data[key]
        except (LookupError, TypeError):
            data = None
        if isinstance(data, Mapping) and "id" in data:
            item = f' ("{data["id"]}")'
    faults = {
        "missing": "this field is missing. Add it.",
        "extra_forbidden": 'unknown field. Correct its spelling, or move it into "meta".',
        "value_error": first["msg"].removeprefix("Value error, "),
    }
    expected = first["msg"].replace("Input should", "should").replace("tuple", "list").replace("Tuple", "the list")
    fault = faults.get(first["type"], f"{expected}; found {first['input']!r:.60}.")
    return f"{place.lstrip('.')}{item}: {fault}" if place else fault


def require_unique(field: str, ids: Iterable[str]) -> None:
    seen: dict[str, int] = {}
    for index, name in enumerate(ids):
        if seen.setdefault(name, index) != index:
            raise ValueError(f'{field}[{index}]: id "{name}" repeats {field}[{seen[name]}]. Give each its own id.')


def mismatches(kind: str, wanted: Iterable[Hashable], given: Iterable[Hashable]) -> list[str]:
    """Violations of the rule that a solution names each of the instance's items once."""
    expected, counts = dict.fromkeys(wanted), Counter(given)
    if strangers := [name for name in counts if name not in expected]:
        return [f"the instance has no {_named(kind, strangers)}. Is this a solution for another instance?"]
    faults = []
    if repeated := [name for name, count in counts.items() if count > 1]:
        faults.append(f"the solution lists {_named(kind, repeated)} more than once")
    if missing := [name for name in expected if name not in counts]:
        faults.append(f"the solution leaves out {_named(kind, missing)}")
    return faults


def _named(kind: str, names: Collection[Hashable]) -> str:
    return f"{kind if len(names) == 1 else kind + 's'} {some(names)}"


R = TypeVar("R", bound=Record)
T = TypeVar("T")


class Derived(Generic[R, T]):
    """A function that is computed once per record.

    The value lives beside the record, so that a changed copy cannot inherit it.
    """

    def __init__(self, compute: Callable[[R], T]) -> None:
        update_wrapper(self, compute)
        self._compute = compute
        self._values: dict[int, T] = {}

    def __call__(self, record: R) -> T:
        if id(record) not in self._values:
            self.remember(record, self._compute(record))
        return self._values[id(record)]

    def remember(self, record: R, value: T) -> None:
        """Spare the computation, where its value is known."""
        self._values[id(record)] = value
        weakref.finalize(record, self._values.pop, id(record), None)


def derived(compute: Callable[[R], T]) -> Derived[R, T]:
    return Derived(compute)


def column(records: Iterable[Record], field: str) -> Ints:
    return np.array([getattr(record, field) for record in records], np.int64)


def float_column(records: Iterable[Record], field: str) -> Floats:
    return np.array([getattr(record, field) for record in records], np.float64)


def read_only(array: Ints) -> Ints:
    """A window on the array that follows its changes, but through which a policy cannot write."""
    window = array.view()
    window.flags.writeable = False
    return window


@derived
def fingerprint(document: Document) -> str:
    """A hash of everything that can affect a result."""
    return hashlib.sha256(document.model_dump_json(exclude={"meta"}).encode()).hexdigest()


class _Named(Protocol):
    @property
    def id(self) -> str: ...


NamedT = TypeVar("NamedT", bound=_Named)


def in_order(wanted: Iterable[_Named], given: Iterable[NamedT]) -> list[NamedT]:
    """A solution's entries, in the order of the instance's items with the same ids."""
    by_id = {entry.id: entry for entry in given}
    return [by_id[item.id] for item in wanted]
