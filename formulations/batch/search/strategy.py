"""The search for a schedule at one service limit."""

from typing import Protocol

import numpy as np

from wattbound.core.timing import Clock
from wattbound.formulations.batch.parameters import Parameters
from wattbound.formulations.batch.search.board import Board
from wattbound.formulations.batch.search.landscape import Landscape
from wattbound.formulations.batch.search.regions import Regions
from wattbound.formulations.batch.search.tasks import tasks_of
from wattbound.problems import batch
from wattbound.problems.batch.schedules import plan_of


class Search(Protocol):
    """Any number of threads may take its `step`s at once."""

    @property
    def is_beginning(self) -> bool:
        """Whether some jobs have yet to leave the places that they had at first."""

    def step(self, rng: np.random.Generator, clock: Clock) -> None:
        """Do a short piece of work."""

    def guide(self, landscape: Landscape) -> None:
        """Go by other multipliers."""

    def borrow(self, schedule: batch.Schedule, rng: np.random.Generator, clock: Clock) -> None:
        """Try to go on from a cheaper schedule, which is valid but may be late."""

    def skip_the_beginning(self) -> None:
        """The schedule is good already."""

    def begin_again(self) -> None:
        """Let all jobs leave their places once more. The schedule stays, unless that finds a better one."""

    def news(self) -> batch.Schedule | None:
        """A valid schedule, if there is one that has not been handed in."""


class WholeNodes:
    """Each job is a task."""

    def __init__(
        self,
        landscape: Landscape,
        known: batch.Schedule,
        service_limit: float,
        parameters: Parameters,
        first_s: float,
    ) -> None:
        self._instance = instance = landscape.instance
        self._board = Board(landscape, tasks_of(instance), plan_of(instance, known), service_limit)
        self._regions = Regions(self._board, parameters, first_s)
        self._handed_in = self._board.plan

    @property
    def is_beginning(self) -> bool:
        return self._regions.is_at_a_chunk

    def step(self, rng: np.random.Generator, clock: Clock) -> None:
        self._regions.step(rng, clock)

    def guide(self, landscape: Landscape) -> None:
        self._board.landscape = landscape

    def borrow(self, schedule: batch.Schedule, rng: np.random.Generator, clock: Clock) -> None:
        self._regions.borrow(plan_of(self._instance, schedule), rng, clock)

    def skip_the_beginning(self) -> None:
        self._regions.skip_the_beginning()

    def begin_again(self) -> None:
        self._regions.begin_again()

    def news(self) -> batch.Schedule | None:
        plan = self._board.plan
        if plan is self._handed_in:
            return None
        self._handed_in = plan
        return plan.schedule(batch.mode_table(self._instance))
