"""The driver that every offline search shares: cooling, penalties on service, and restarts of growing length.

A problem supplies only its kernel, which makes moves at one temperature and one penalty.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from wattbound.core.oracle_run import OracleRun
from wattbound.core.schema import InstanceT, SolutionT
from wattbound.core.timing import Clock, now


class Cooling(NamedTuple):
    """A geometric schedule of temperatures."""

    hot: float
    cold: float

    def temperature(self, done: float) -> float:
        return self.hot * math.pow(self.cold / self.hot, done)

    def scaled(self, factor: float) -> "Cooling":
        return Cooling(self.hot * factor, self.cold * factor)


class Round(NamedTuple):
    """One call of a kernel. `done` is the share of the run that came before it."""

    done: float
    temperature: float
    steps: int
    seed: int


@dataclass
class Penalty:
    """The price of breaking the service limit. It settles where the limit is just met (strategic oscillation)."""

    price: float
    lowest: float
    highest: float

    def adjust(self, *, broken: bool, rise: float, fall: float) -> None:
        self.price = min(self.price * rise, self.highest) if broken else max(self.price / fall, self.lowest)


def paced(steps: int, stride: int, clock: Clock) -> Iterator[float]:
    """The share that is done before each `stride` of steps. A clock that is ahead counts, so a run ends cold."""
    for step in range(0, steps, stride):
        if (done := max(step / steps, clock())) >= 1:
            return
        yield done


def part_of(clock: Clock, begin: float, share: float) -> Clock:
    """The clock of one stage of a run, which ends at `begin + share`. It has what the stages before it left over."""
    end = begin + share
    begin = min(begin, clock())
    return lambda: (clock() - begin) / (end - begin)


def rounds(cooling: Cooling, steps: int, per_round: int, rng: np.random.Generator, clock: Clock) -> Iterator[Round]:
    """One run of simulated annealing, in rounds between which the clock is read. The caller reports their work."""
    for done in paced(steps, per_round, clock):
        yield Round(done, cooling.temperature(done), per_round, int(rng.integers(2**31)))


def restart(
    oracle: OracleRun[InstanceT, SolutionT],
    limit: float,
    seconds: float,
    run: Callable[[int, Clock], None],
    *,
    first: int,
    most: int,
    growth: float = 4,
) -> None:
    """Call `run(steps, clock)` with ever more steps, from `first` to `most`, while time is left and it helps.

    Each run is `growth` times as long as the one before, so that a good solution is in hand early.
    """
    started = now()
    steps = first
    while (left := started + seconds - now()) > 0 and oracle.clock(left, limit)() < 1:
        run(steps, oracle.clock(left, limit))
        if steps >= most or oracle.stalled(limit, started):
            return
        now_left = started + seconds - now()
        next_s = growth * (left - now_left)
        # If the next run would leave too little for a longer one, it is the last, and takes all the time.
        steps = min(math.ceil(growth * steps), most) if now_left > max(growth - 1, 1) * next_s else most


def alongside(
    oracle: OracleRun[InstanceT, SolutionT], bound: Callable[[], None], search: Callable[[np.random.Generator], None]
) -> None:
    """Bound on one thread, and `search(rng)` on each of the others. A core that is done with bounds searches too."""
    searches = max(oracle.threads - 1, 1)

    def bound_and_search() -> None:
        bound()
        if oracle.threads > 1:
            search(oracle.rng(searches))

    oracle.together(bound_and_search, *(partial(search, oracle.rng(stream)) for stream in range(searches)))
