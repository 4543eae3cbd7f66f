"""What a solution holds over time. The rules of most problems limit this, or charge for it."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple


class Stretch(NamedTuple):
    """The ticks [begin, end), in which some amount stays the same."""

    begin: int
    end: int
    amount: int


class Usage:
    """How much of something is held at each tick: cores, slots, milliwatts or a switch."""

    def __init__(self) -> None:
        self._changes: Counter[int] = Counter()

    def hold(self, begin: int, end: int, amount: int = 1) -> None:
        """Add to what is held during [begin, end)."""
        self._changes[begin] += amount
        self._changes[end] -= amount

    def stretches(self) -> Iterator[Stretch]:
        """The amounts, in order of time, from the first tick that was named to the last."""
        ticks = sorted(self._changes)
        amount = 0
        for begin, end in zip(ticks, ticks[1:]):
            amount += self._changes[begin]
            yield Stretch(begin, end, amount)

    def peak(self) -> int:
        """The most that is held at once."""
        return max((stretch.amount for stretch in self.stretches()), default=0)

    def busy_ticks(self) -> int:
        """The ticks in which anything is held."""
        return sum(stretch.end - stretch.begin for stretch in self.stretches() if stretch.amount)
