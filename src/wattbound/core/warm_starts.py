"""What one search leaves for the next, on an instance that differs by matching alone."""

from typing import TypeVar

T = TypeVar("T")
_MOST_KEPT = 8


class WarmStarts:
    """The latest few values of each type. These only steer a search: every bound is valued afresh on its instance.

    Duals that suit one instance may harm another, so a search should value them all, and start from the best.
    """

    def __init__(self) -> None:
        self._values: dict[type, list[object]] = {}

    def keep(self, value: object) -> None:
        self._values[type(value)] = [value, *self._values.get(type(value), ())][:_MOST_KEPT]

    def every(self, kind: type[T]) -> list[T]:
        """The latest first."""
        return [value for value in self._values.get(kind, ()) if isinstance(value, kind)]

    def get(self, kind: type[T]) -> T | None:
        return next(iter(self.every(kind)), None)
