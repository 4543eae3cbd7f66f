"""Sharing time among several ways of improving a schedule, by what each has lately gained in a second."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from wattbound.core.timing import Clock, now

# Does a short piece of work, and returns its gain.
Improvement = Callable[[np.random.Generator, Clock], float]
# What a way has gained counts this much less after each further use. A use counts as at least so many seconds.
_MEMORY, _LEAST_S = 0.9, 0.002


@dataclass
class _Record:
    """A way has had so many `turns`, weighted by their length, and of late has made this `gain` in these `seconds`."""

    turns: float = 0.0
    gain: float = 0.0
    seconds: float = 0.0

    @property
    def rate(self) -> float:
        return self.gain / self.seconds if self.seconds else 0.0


class Ways:
    """Each keeps about `least_share` of the time, however little it gains."""

    def __init__(self, least_share: float) -> None:
        self._least_share = least_share
        self._records: dict[str, _Record] = {}

    def take_a_turn(self, improvements: Mapping[str, Improvement], rng: np.random.Generator, clock: Clock) -> None:
        records = {name: self._records.setdefault(name, _Record()) for name in improvements}
        name, record = min(records.items(), key=lambda item: item[1].turns)
        began = now()
        gain = improvements[name](rng, clock)
        seconds = now() - began + _LEAST_S
        record.gain = _MEMORY * record.gain + gain
        record.seconds = _MEMORY * record.seconds + seconds
        all_rates = sum(one.rate for one in records.values()) or 1.0
        record.turns += seconds / (self._least_share + record.rate / all_rates)
