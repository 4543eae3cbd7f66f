"""Constraints that a user might add, for the exhaustive searches to honour."""

from typing import NamedTuple


class Ban(NamedTuple):
    """One `item` may not begin in `ticks`, nor take the `choice` of level, host, server or centre.

    Nothing may begin to boot in `boots`, or to shut down in `shutdowns`.
    """

    item: int = -1
    ticks: range = range(0)
    choice: int = -1
    boots: range = range(0)
    shutdowns: range = range(0)

    def forbids(self, item: int, start: int = -1, choice: int = -2) -> bool:
        return item == self.item and (start in self.ticks or choice == self.choice)

    @property
    def last_tick(self) -> int:
        """From here on, time makes no difference to it."""
        return max(self.ticks.stop, self.boots.stop, self.shutdowns.stop)


NO_BAN = Ban()
