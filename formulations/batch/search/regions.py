"""Improving a plan one region of time after another. Each way of doing so gets time as it has lately gained."""

from collections.abc import Iterator

import numpy as np

from wattbound.core.schema import Ints
from wattbound.core.timing import Clock, now, spend
from wattbound.formulations.batch.parameters import Parameters
from wattbound.formulations.batch.scales import scales
from wattbound.formulations.batch.search.annealing import anneal
from wattbound.formulations.batch.search.board import Board
from wattbound.formulations.batch.search.negotiation import Negotiation
from wattbound.problems import batch

# The seconds of work to cut out a region and hand it in, and for each task on the board.
_REGION_S, _TASK_S = 1e-3, 1e-7


class Worker:
    """One thread's work on a board."""

    def __init__(self, board: Board, parameters: Parameters, rng: np.random.Generator) -> None:
        self._board = board
        self._parameters = parameters
        self._rng = rng
        self._window = scales(board.landscape.instance).window

    def negotiate(self, members: Ints, seconds: float, clock: Clock, start: batch.Plan | None = None) -> float:
        """Returns the gain. A `start` is a plan for the whole board."""
        board = self._board
        region = board.region(members)
        if start is not None:
            given = start
            start = batch.Plan(region.plan.mode.copy(), region.plan.start.copy())
            start.mode[: len(members)] += given.mode[members] - region.modes[start.mode[: len(members)]]
            start.start[: len(members)] = given.start[members]
        run = Negotiation(board.landscape, region.tasks, region.plan, region.most_late, self._parameters.negotiating, self._rng)
        found = run.run(seconds, clock, start)
        return 0.0 if found is None else board.commit(region, found)

    def anneal(self, clock: Clock, *, is_hot: bool) -> float:
        board, rng, parameters = self._board, self._rng, self._parameters.annealing
        middles = board.plan.start + board.tasks.ends(board.plan)
        size = int(np.exp(rng.uniform(*np.log(parameters.tasks))))
        first = int(rng.integers(len(middles))) - size // 2
        ranks = np.clip([first, first + size], 0, len(middles) - 1)
        members = board.running_between(*np.partition(middles, ranks)[ranks] / 2)
        if not len(members):
            return 0.0
        # Lateness is spent where it gains most while it has its dual price, and what is left of it at the end.
        late_price = board.landscape.service_price * max(1 - clock(), 0) * rng.uniform(0.5, 1.5)
        region = board.region(members)
        found = anneal(board, region, parameters, rng, clock, is_hot=is_hot, late_price=late_price)
        return 0.0 if found is None else board.commit(region, found, late_price)

    def renegotiate(self, clock: Clock, per: float, windows, warm) -> float:
        board, rng = self._board, self._rng
        area = board.tasks.area * board.is_movable
        middle = board.plan.start[rng.choice(len(area), p=area / area.sum())]
        length = rng.uniform(*windows)
        members = board.running_between(middle - length * self._window / 2, middle + length * self._window / 2)
        return self.negotiate(members, per * (length + .5), clock, board.plan if warm else None)
