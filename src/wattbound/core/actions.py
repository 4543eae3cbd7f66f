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


class Patience:
    """Ends a run in which work waits and nothing else is to happen, while the policy only asks to be woken again."""

    _DECISIONS = 100_000

    def __init__(self) -> None:
        self._idle = 0

    def wait(self, now: int, *, eventful: bool, woken: bool, waiting: Iterable[object]) -> None:
        self._idle = 0 if eventful else self._idle + 1
        if not eventful and not woken:
            raise Stuck(f"at tick {now}, {some(list(waiting))} would wait for ever. Start what waits, or set wake.")
        if self._idle > self._DECISIONS:
            raise Stuck(
                f"{some(list(waiting))} waited through {self._DECISIONS:,} decisions in which nothing ran. Start what "
                "waits, or set a later wake."
            )

    def next_decision(self, now: int, events: Sequence[int], wake: object, waiting: Iterable[object]) -> int:
        """The first of the coming events and the tick at which the policy asked to be woken."""
        ticks = [*events, *([] if wake is None else [whole_number(wake, "wake", now + 1, 10 * MAX_TICK)])]
        self.wait(now, eventful=bool(events), woken=wake is not None, waiting=waiting)
        return min(ticks)
