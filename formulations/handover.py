"""Passing one value from the thread that bounds to the thread that searches."""

import threading
from typing import Generic, TypeVar

from wattbound.core.ledger import Clock

T = TypeVar("T")
_POLL_S = 0.01


class Handover(Generic[T]):
    """Only the first value counts. None says that none will come."""

    def __init__(self) -> None:
        self._given = threading.Event()
        self._value: T | None = None

    def give(self, value: T | None) -> None:
        if not self._given.is_set():
            self._value = value
            self._given.set()

    def wait(self, clock: Clock) -> T | None:
        while clock() < 1 and not self._given.wait(_POLL_S):
            pass
        return self._value
