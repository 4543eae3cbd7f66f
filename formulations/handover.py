"""Passing one value from the thread that bounds to the thread that searches."""

from typing import Generic, TypeVar

from wattbound.core.timing import Clock, pause

T = TypeVar("T")
_POLL_S = 0.005


class Handover(Generic[T]):
    """Only the first value counts. None says that none will come."""

    def __init__(self) -> None:
        self._is_given = False
        self._value: T | None = None

    def give(self, value: T | None) -> None:
        if not self._is_given:
            self._value = value
            self._is_given = True

    def wait(self, clock: Clock) -> T | None:
        while not self._is_given and clock() < 1:
            pause(_POLL_S)
        return self._value
