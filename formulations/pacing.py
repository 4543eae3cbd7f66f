"""Pacing a search that cools as it goes."""

from collections.abc import Callable, Iterator


def paced(steps: int, stride: int, clock: Callable[[], float]) -> Iterator[float]:
    """The share that is done before each `stride` of steps. A clock that is ahead counts, so a search ends cold."""
    for step in range(0, steps, stride):
        if (done := max(step / steps, clock())) >= 1:
            return
        yield done
