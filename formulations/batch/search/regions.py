"""Improving a plan one region of time after another."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from wattbound.core.schema import Ints
from wattbound.core.timing import Clock, spend
from wattbound.formulations.batch.parameters import Parameters
from wattbound.formulations.batch.scales import scales
from wattbound.formulations.batch.search.annealing import anneal
from wattbound.formulations.batch.search.board import Board, Region
from wattbound.formulations.batch.search.negotiation import Negotiation
from wattbound.formulations.batch.search.ways import Ways
from wattbound.problems import batch

# The seconds of work to cut out a region and hand it in, and for each task on the board.
_REGION_S, _TASK_S = 1.5e-3, 2e-7
# A region holds its first and last tasks whole, so it spans about so many windows more than it was cut to.
_OVERHANG_WINDOWS = 0.5


def negotiates(instance: batch.Instance, parameters: Parameters) -> bool:
    jobs = batch.job_table(instance)
    return len(instance.jobs) >= parameters.least_jobs or bool(jobs.shares.any() or (jobs.restart >= 0).any())


class Regions:
    """The work on one board. Any number of threads may take its `step`s at once."""

    def __init__(self, board: Board, parameters: Parameters, first_s: float | None, ways: Ways | None = None) -> None:
        """The first negotiations take at most `first_s` seconds in all. If that is None, there are none.

        It may go on with the record of other regions' `ways`.
        """
        self.board = board
        self._parameters = parameters
        self._window = scales(board.landscape.instance).window
        self._negotiates = negotiates(board.landscape.instance, parameters)
        count = (
            0 if first_s is None or not self._negotiates else math.ceil(board.is_movable.sum() / parameters.chunk_tasks)
        )
        self._chunks = count
        self.begin_again()
        self._chunk_s = min(parameters.chunk_s, (first_s or 0) / max(count, 1))
        self._ways = ways or Ways(parameters.least_share)
        self._improvements = {
            "cool annealing": partial(self._anneal, is_hot=False),
            "hot annealing": partial(self._anneal, is_hot=True),
        }
        if self._negotiates:
            self._improvements["warm negotiation"] = partial(self._renegotiate, is_warm=True)
            self._improvements["cold negotiation"] = partial(self._renegotiate, is_warm=False)

    @property
    def is_beginning(self) -> bool:
        """Whether some tasks still wait for their first negotiation."""
        return bool(self._waiting)

    @property
    def is_at_a_chunk(self) -> bool:
        """Whether a thread is in one of the first negotiations."""
        return self._chunks_done < self._chunks

    def begin_again(self) -> None:
        self._waiting: list[Callable[[np.random.Generator, Clock], None]] = [
            partial(self._begin, *chunk) for chunk in self._in_chunks(self._chunks)
        ]
        self._chunks_done = 0

    def skip_the_beginning(self) -> None:
        self._waiting.clear()
        self._chunks_done = self._chunks

    def borrow(self, plan: batch.Plan, rng: np.random.Generator, clock: Clock) -> None:
        """Take a plan that was made for other deadlines, if it can be mended and is then better."""
        members = self.board.running_between(0, math.inf)
        if not len(members):
            return
        region = self.board.region(members)
        found: batch.Plan | None = region.with_members_as_in(plan)
        if self._negotiates:
            negotiation = self._negotiation(members, rng)[1]
            negotiation.mend(region.with_members_as_in(plan))
            found = negotiation.go_on(clock)
        if found is not None:
            self.board.commit(region, found)

    def step(self, rng: np.random.Generator, clock: Clock) -> None:
        """Work on one region."""
        spend(_REGION_S + _TASK_S * len(self.board.plan.start))
        if not self.board.is_movable.any():
            return
        try:
            task = self._waiting.pop()
        except IndexError:
            self._ways.take_a_turn(self._improvements, rng, clock)
            return
        task(rng, clock)

    def _begin(self, begin: float, end: float, rng: np.random.Generator, clock: Clock) -> None:
        members = self.board.running_between(begin, end)
        if not len(members):
            self._chunks_done += 1
            return
        region, negotiation = self._negotiation(members, rng)
        seconds = min(self._parameters.task_s * len(members), self._chunk_s)
        negotiation.begin(seconds, self._parameters.negotiating.retries)
        self._go_on(region, negotiation, rng, clock)

    def _go_on(self, region: Region, negotiation: Negotiation, rng: np.random.Generator, clock: Clock) -> None:
        """Work on a chunk. If the clock cuts that short, the rest is the first thing to be done."""
        found = negotiation.go_on(clock)
        if not negotiation.is_over:
            self._waiting.append(partial(self._go_on, region, negotiation))
            return
        if found is not None:
            self.board.commit(region, found)
        self._chunks_done += 1

    def _in_chunks(self, count: int) -> list[tuple[float, float]]:
        """Stretches of time that hold about as many tasks each, the first last."""
        if not count:
            return []
        starts = self.board.plan.start[self.board.is_movable]
        edges = [0.0, *np.quantile(starts, np.arange(1, count) / count).tolist(), math.inf]
        return [(edges[index] - self._window, edges[index + 1]) for index in reversed(range(count))]

    def _negotiation(
        self, members: Ints, rng: np.random.Generator, margin: float | None = None
    ) -> tuple[Region, Negotiation]:
        region = self.board.region(members)
        terms = self._parameters.negotiating
        if margin is not None:
            terms = replace(terms, margin=margin)
        return region, Negotiation(self.board.landscape, region.tasks, region.plan, region.most_late, terms, rng)

    def _renegotiate(self, rng: np.random.Generator, clock: Clock, *, is_warm: bool) -> float:
        board, parameters = self.board, self._parameters
        area = board.tasks.area * board.is_movable
        middle = board.plan.start[rng.choice(len(area), p=area / area.sum())]
        windows = rng.uniform(*parameters.region_windows)
        half = windows * self._window / 2
        members = board.running_between(middle - half, middle + half)
        seconds = min(parameters.window_s * (windows + _OVERHANG_WINDOWS), parameters.task_s * len(members))
        region, negotiation = self._negotiation(members, rng, rng.uniform(*parameters.region_margins))
        negotiation.begin(seconds, 0, region.plan if is_warm else None)
        found = negotiation.go_on(clock)
        return 0.0 if found is None else board.commit(region, found)

    def _anneal(self, rng: np.random.Generator, clock: Clock, *, is_hot: bool) -> float:
        board, parameters = self.board, self._parameters.annealing
        middles = (board.plan.start + board.tasks.ends(board.plan)) / 2
        size = int(np.exp(rng.uniform(*np.log(parameters.tasks))))
        first = int(rng.integers(len(middles))) - size // 2
        ranks = np.clip([first, first + size], 0, len(middles) - 1)
        members = board.running_between(*np.partition(middles, ranks)[ranks])
        if not len(members):
            return 0.0
        # Lateness is spent where it gains most while it has its dual price, and what is left of it at the end.
        late_price = board.landscape.service_price * max(1 - clock(), 0) * rng.uniform(0.5, 1.5)
        region = board.region(members)
        found = anneal(board, region, parameters, rng, clock, is_hot=is_hot, late_price=late_price)
        return 0.0 if found is None else board.commit(region, found, late_price)
