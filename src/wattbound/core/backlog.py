"""The items that wait, as a policy sees them."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import TypeVar, overload

T = TypeVar("T")


class Backlog(Sequence[T]):
    """A read-only list that is copied only as far as it is read, so that a long queue costs a policy nothing.

    It follows the simulator, and so holds only until the policy returns.
    """

    def __init__(self, items: Mapping[str, T]) -> None:
        self._items = items

    def __len__(self) -> int:
        return len(self._items)

    def __iter__(self) -> Iterator[T]:
        return iter(self._items.values())

    @overload
    def __getitem__(self, index: int) -> T: ...
    @overload
    def __getitem__(self, index: slice) -> list[T]: ...
    def __getitem__(self, index: int | slice) -> T | list[T]:
        if isinstance(index, slice):
            start, stop, step = index.indices(len(self))
            return list(islice(self, start, stop, step)) if step > 0 else list(self)[index]
        return next(islice(self, range(len(self))[index], None))

    def __reversed__(self) -> Iterator[T]:
        return reversed(list(self))

    def __repr__(self) -> str:
        return repr(list(self))
