"""What one search leaves for the next, on an instance that differs by matching alone."""

from typing import TypeVar

T = TypeVar("T")
_MOST_KEPT = 10


class WarmStarts:
    """The latest few values of each type. These only steer a search: every bound is valued afresh on its instance.

    Duals that suit one instance may harm another, so a search should value them all, and start from the best.
    """

    def __init__(self) -> None:
        self._values: dict[type, list[tuple[object, object]]] = {}

    def keep(self, value: object, by: object = None) -> None:
        """It takes the place of any value of its type that was kept `by` the same search."""
        others = [kept for kept in self._values.get(type(value), ()) if by is None or kept[1] is not by]
        self._values[type(value)] = [(value, by), *others][:_MOST_KEPT]

    def every(self, kind: type[T]) -> list[T]:
        """The latest first."""
        return [value for value, _ in self._values.get(kind, ()) if isinstance(value, kind)]

    def get(self, kind: type[T]) -> T | None:
        return next(iter(self.every(kind)), None)
