"""How the verifier says no: to input that is wrong, and to work that would take too long. See docs/checking.md."""

from collections.abc import Iterator, Sized
from contextlib import contextmanager

# A step is one pass through a short inner loop, which takes about half a microsecond.
MOST_STEPS = 1_200_000_000
# A number that stays in memory is charged as this many steps, so that the budget limits memory too.
STEPS_TO_STORE = 25
LONGEST_QUOTE = 80


class Rejected(Exception):
    """An input is not valid, or a claim does not hold. The message gives the reason."""


class Budget:
    """The work that valuing one certificate may take: about ten minutes, counted so that all machines agree."""

    def __init__(self) -> None:
        self.steps = 0

    def spend(self, steps: int) -> None:
        """Charge for work before doing it."""
        self.steps += steps
        if self.steps > MOST_STEPS:
            raise Rejected(f"it would take too long to check: over {MOST_STEPS:,} steps")


def require(condition: bool, reason: str) -> None:
    """Reject the input unless the condition holds."""
    if not condition:
        raise Rejected(reason)


def require_length(items: Sized, length: int, name: str) -> None:
    """Reject a list that has too few or too many entries."""
    require(len(items) == length, f"{name} has {len(items)} entries, but needs {length}")


@contextmanager
def within(place: str) -> Iterator[None]:
    """Name the place at the front of any rejection."""
    try:
        yield
    except Rejected as error:
        raise Rejected(f"{place}: {error}") from None


def quote(text: str) -> str:
    """Text from a file, made safe to print: short, in quotation marks, and with control characters escaped."""
    return repr(text if len(text) <= LONGEST_QUOTE else text[:LONGEST_QUOTE] + "...")
