"""Checks on what an online policy returns."""

from collections.abc import Iterable, Sequence
from typing import TypeVar

import numpy as np

from wattbound.core.errors import InputError, Stuck, some
from wattbound.core.schema import MAX_TICK

T = TypeVar("T")


class WrongAction(InputError):
    """A policy returned something that its simulator cannot carry out."""

    def __init__(self, expected: str, found: object) -> None:
        super().__init__(f"a wrong action: expected {expected}, but got {found!r:.120}.")


def whole_number(value: object, name: str, lowest: int, highest: int) -> int:
    if isinstance(value, np.ndarray | np.generic) and value.ndim == 0:
        value = value.item()
    if isinstance(value, bool) or not isinstance(value, int | float) or not lowest <= value <= highest or value % 1:
        limits = (
            f" from {lowest:,} to {highest:,}" if highest < 10**10 else f" of {lowest:,} or more" if lowest >= 0 else ""
        )
        raise WrongAction(f"{name} to be a whole number{limits}", value)
    return int(value)


def listed(value: object, name: str, kind: type[T]) -> list[T]:
    """The items of a list that a policy returned, each of which must be of this kind."""
    items = list(value) if isinstance(value, Iterable) and not isinstance(value, kind) else None
    if items is None or not all(isinstance(item, kind) for item in items):
        raise WrongAction(f"{name} to be a list of {kind.__name__} objects", value)
    return items


def whole_numbers(value: object, name: str, highest: int) -> list[int]:
    """A list of indices from 0."""
    if not isinstance(value, Iterable):
        raise WrongAction(f"{name} to be a list of whole numbers", value)
    return [whole_number(item, f"each of {name}", 0, highest) for item in value]


def next_decision(now: int, events: Sequence[int], wake: object, waiting: Iterable[object]) -> int:
    """The first of the coming events and the tick at which the policy asked to be woken."""
    ticks = [*events, *([] if wake is None else [whole_number(wake, "wake", now + 1, 10 * MAX_TICK)])]
    if not ticks:
        raise Stuck(f"at tick {now}, {some(list(waiting))} would wait for ever. Place what waits, or set wake.")
    return min(ticks)
