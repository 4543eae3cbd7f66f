"""What one search leaves for the next, on an instance that differs by matching alone."""

from typing import TypeVar

T = TypeVar("T")


class WarmStarts:
    """One value of each type. These only steer a search: every bound is valued afresh on its own instance."""

    def __init__(self) -> None:
        self._values: dict[type, object] = {}

    def keep(self, value: object) -> None:
        self._values[type(value)] = value

    def get(self, kind: type[T]) -> T | None:
        value = self._values.get(kind)
        return value if isinstance(value, kind) else None
