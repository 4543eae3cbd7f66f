"""What the files of all problems have in common, and an instance's fingerprint. See docs/checking.md."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, is_dataclass
from decimal import Decimal
from fractions import Fraction
from typing import Annotated, Literal, NamedTuple, Optional, Protocol, TypeVar

from .guards import Rejected, quote, require
from .schema import LARGEST, NEGATIVE_ZERO, Added, Default, NonNegative, Real, defaults_of

NO_LIMIT = LARGEST
# The powers of ten at which the fingerprint writes a number with no exponent.
PLAIN_EXPONENTS = range(-5, 16)

JsonObject = Annotated[Optional[dict[str, object]], Default(None)]


@dataclass(frozen=True)
class Document:
    """An instance, a solution or a certificate."""

    format: Literal[1]
    problem: str
    meta: JsonObject


@dataclass(frozen=True)
class Proof(Document):
    """The fields of every certificate."""

    instance_sha256: str
    service_limit: NonNegative
    lower_bound: Real
    matched_to: JsonObject

    @property
    def limit(self) -> int:
        """The service limit, rounded down."""
        return int(self.service_limit)

    def allows(self, service: int) -> bool:
        """Whether the bound covers solutions with this service."""
        return self.limit == NO_LIMIT or service <= self.limit


class Score(NamedTuple):
    """What a valid solution costs, and how badly it serves."""

    objective: Fraction
    service: int


class Identified(Protocol):
    """A task, job, VM or workflow, or a solution's entry for one."""

    @property
    def id(self) -> str: ...


Item = TypeVar("Item", bound=Identified)
Entry = TypeVar("Entry", bound=Identified)


def require_unique(ids: Iterable[str], name: str) -> None:
    """Reject a list in which an id repeats."""
    seen = set()
    for each in ids:
        if each in seen:
            raise Rejected(f"{name}: {quote(each)} appears twice")
        seen.add(each)


def require_rising(ticks: Sequence[int], name: str) -> None:
    """Reject ticks that fall or repeat."""
    require(all(earlier < later for earlier, later in zip(ticks, ticks[1:])), f"{name} must rise")


def paired(items: Sequence[Item], entries: Sequence[Entry], name: str) -> list[tuple[Item, Entry]]:
    """Each of an instance's items, in order, with the solution's one entry for it."""
    require_unique((entry.id for entry in entries), name)
    by_id = {entry.id: entry for entry in entries}
    for odd in sorted(by_id.keys() ^ {item.id for item in items}):
        raise Rejected(f"{name}: {quote(odd)} is {'not in the instance' if odd in by_id else 'missing'}")
    return [(item, by_id[item.id]) for item in items]


def fingerprint(instance: Document) -> str:
    """The SHA-256 of the instance in its one fixed form."""
    try:
        return hashlib.sha256(_fixed_form(instance).encode()).hexdigest()
    except UnicodeEncodeError:
        raise Rejected("a string is not valid Unicode") from None


def _fixed_form(value: object) -> str:
    if type(value) is int:
        return str(value)
    if isinstance(value, Fraction):
        return _fixed_number(value)
    if isinstance(value, tuple):
        return "[" + ",".join(map(_fixed_form, value)) + "]"
    if isinstance(value, dict):
        return "{" + ",".join(f"{_fixed_form(key)}:{_fixed_form(item)}" for key, item in value.items()) + "}"
    if is_dataclass(value):
        given = {field.name: getattr(value, field.name) for field in fields(value) if field.name != "meta"}
        kind: type = type(value)
        unused = [name for name, default in defaults_of(kind, Added).items() if given[name] == default]
        return _fixed_form({name: item for name, item in given.items() if name not in unused})
    return json.dumps(value, ensure_ascii=False)


def _fixed_number(value: Fraction) -> str:
    if value is NEGATIVE_ZERO:
        return "-0.0"
    shortest = Decimal(repr(float(value))).normalize()
    if shortest.adjusted() not in PLAIN_EXPONENTS:
        return f"{shortest:e}"
    plain = f"{shortest:f}"
    return plain if "." in plain else plain + ".0"
