"""The search where jobs share nodes or pause.

It first plans as if no job paused, and as if each partition's resources were one pool. It then packs that plan onto
labels. From there on it has a valid schedule, in which it moves by turns the tenants of shared nodes, the jobs that
have nodes to themselves, and the pauses.
"""

import threading
from typing import NamedTuple

import numpy as np

from wattbound.core.timing import Clock, now, spend, within
from wattbound.formulations.batch.parameters import Parameters
from wattbound.formulations.batch.search.board import Board
from wattbound.formulations.batch.search.landscape import Landscape
from wattbound.formulations.batch.search.layout import Layout
from wattbound.formulations.batch.search.negotiation import Negotiation
from wattbound.formulations.batch.search.packing import Packer, could_share, each_alone
from wattbound.formulations.batch.search.pausing import with_new_pauses
from wattbound.formulations.batch.search.profile import is_overfull
from wattbound.formulations.batch.search.regions import Regions
from wattbound.formulations.batch.search.tasks import tasks_of
from wattbound.formulations.batch.search.ways import Improvement, Ways
from wattbound.problems import batch
from wattbound.problems.batch.schedules import plan_of

# The seconds of work to lay out a schedule, and for each of its stints.
_LAYOUT_S, _STINT_S = 2e-3, 2e-6
# The shares of the scarcity that successive sweeps over the pauses pay: the first time, and later.
_FIRST_GUIDANCE = (1, 1, 1, 0.75, 0.5, 0.25, 0)
_LATER_GUIDANCE = ((1, 0.5, 0), (0.5, 0), (0,))


class _Rated(NamedTuple):
    """A schedule that fits, with its lateness over the limit and its cost on the profile."""

    excess: float
    cost: float
    schedule: batch.Schedule


class Placing:
    """Threads work on copies of the best schedule, and the better result stays."""

    def __init__(
        self, landscape: Landscape, known: batch.Schedule, service_limit: float, parameters: Parameters, first_s: float
    ) -> None:
        self._landscape = landscape
        self._instance = instance = landscape.instance
        self._limit = service_limit
        self._parameters = parameters
        self._lock = threading.Lock()
        self._best: _Rated | None = None
        self._handed_in: _Rated | None = None
        self._keep(known)
        self._handed_in = self._best
        pooled = Board(landscape, tasks_of(instance), plan_of(instance, known), service_limit)
        # Without its pauses, the known schedule may not fit. The first negotiation is then what makes a plan that does.
        pooled.is_valid = len(known.job) == len(instance.jobs)
        self._pooled = Regions(pooled, parameters, first_s)
        self._first_steps: list[Improvement] = [self._pack_the_pooled_plan]
        self._improvements: dict[str, Improvement] = {"jobs that are alone": self._move_the_lone_jobs}
        if could_share(instance).any():
            self._improvements |= {"tenants": self._repack, "the pooled plan": self._improve_the_pooled_plan}
        if (batch.job_table(instance).restart >= 0).any():
            self._first_steps.append(self._pause_first)
            self._improvements["pauses"] = self._pause
        self._ways = Ways(parameters.least_share)
        self._ways_on_a_board = Ways(parameters.least_share)

    @property
    def is_beginning(self) -> bool:
        return bool(self._first_steps)

    def step(self, rng: np.random.Generator, clock: Clock) -> None:
        if self._pooled.is_beginning:
            self._pooled.step(rng, clock)
            return
        with self._lock:
            first = self._first_steps.pop(0) if self._first_steps and not self._pooled.is_at_a_chunk else None
        if first is None:
            self._ways.take_a_turn(self._improvements, rng, clock)
            return
        first(rng, clock)
        if clock() >= 1:
            self._first_steps.insert(0, first)

    def guide(self, landscape: Landscape) -> None:
        self._landscape = self._pooled.board.landscape = landscape

    def borrow(self, schedule: batch.Schedule, rng: np.random.Generator, clock: Clock) -> None:
        if not self._keep(schedule) and len(schedule.job) == len(self._instance.jobs):
            before = self._pooled.board.plan
            self._pooled.borrow(plan_of(self._instance, schedule), rng, clock)
            if self._pooled.board.plan is not before:
                self._pack_the_pooled_plan(rng, clock)

    def skip_the_beginning(self) -> None:
        self._pooled.skip_the_beginning()
        self._first_steps.clear()

    def begin_again(self) -> None:
        self._pooled.begin_again()
        self._first_steps = [self._pack_the_pooled_plan]

    def news(self) -> batch.Schedule | None:
        best = self._best
        if best is None or best is self._handed_in:
            return None
        self._handed_in = best
        return best.schedule

    def _keep(self, schedule: batch.Schedule) -> float:
        """Keep it if it fits and is better. Returns the gain, as a share of the cost."""
        if (in_useful_modes := _in_useful_modes(self._instance, schedule)) is None:
            return 0.0
        layout = self._laid_out(in_useful_modes)
        profile, cost = layout.profile(self._landscape)
        excess = max(layout.fixed_lateness + layout.tasks.lateness(layout.plan) - self._limit, 0)
        with self._lock:
            old = self._best
            if is_overfull(profile) or (old and (excess, cost) >= (old.excess, old.cost)):
                return 0.0
            self._best = _Rated(excess, cost, layout.schedule)
        return 1 - cost / old.cost if old and old.cost > max(cost, 0) else 1.0

    def _laid_out(self, schedule: batch.Schedule) -> Layout:
        spend(_LAYOUT_S + _STINT_S * len(schedule.job))
        return Layout(self._instance, schedule)

    def _board_of(self, layout: Layout) -> Board:
        return Board(self._landscape, layout.tasks, layout.plan, max(self._limit - layout.fixed_lateness, 0))

    def _improve_the_pooled_plan(self, rng: np.random.Generator, clock: Clock) -> float:
        turn = within(self._parameters.layout_s, clock)
        while turn() < 1:
            self._pooled.step(rng, clock)
        return self._pack_the_pooled_plan(rng, clock)

    def _pack_the_pooled_plan(self, rng: np.random.Generator, clock: Clock) -> float:
        """Where that takes too many nodes, tenants and lone jobs make room by turns."""
        schedule = each_alone(self._instance, self._pooled.board.plan)
        for turn in range(self._parameters.packing.rounds):
            if could_share(self._instance).any():
                packer = Packer(self._landscape, schedule, self._parameters.packing, afresh=turn == 0)
                if not packer.settle(rng, clock, afresh=turn == 0):
                    return 0.0
                schedule = packer.schedule()
            layout = self._laid_out(schedule)
            if not is_overfull(layout.profile(self._landscape)[0]):
                break
            most_late = self._board_of(layout).limit
            parameters = self._parameters.negotiating
            negotiation = Negotiation(self._landscape, layout.tasks, layout.plan, most_late, parameters, rng)
            negotiation.mend(layout.plan)
            fits = negotiation.go_on(clock) is not None
            schedule = layout.with_plan(negotiation.plan)
            if fits:
                break
        return self._keep(schedule)

    def _repack(self, rng: np.random.Generator, clock: Clock) -> float:
        if self._best is None:
            return 0.0
        packer = Packer(self._landscape, self._best.schedule, self._parameters.packing, afresh=False)
        packer.improve(rng, within(self._parameters.layout_s, clock))
        return self._keep(packer.schedule())

    def _move_the_lone_jobs(self, rng: np.random.Generator, clock: Clock) -> float:
        if self._best is None:
            spend(_LAYOUT_S)
            return 0.0
        layout = self._laid_out(self._best.schedule)
        regions = Regions(self._board_of(layout), self._parameters, None, self._ways_on_a_board)
        end = now() + self._parameters.layout_s
        while regions.board.is_movable.any() and now() < end and clock() < 1:
            regions.step(rng, clock)
        return self._keep(layout.with_plan(regions.board.plan))

    def _pause_first(self, rng: np.random.Generator, clock: Clock) -> float:
        return self._pause(rng, clock, _FIRST_GUIDANCE)

    def _pause(self, rng: np.random.Generator, clock: Clock, guidance: tuple[float, ...] = ()) -> float:
        if self._best is None:
            return 0.0
        shares = np.array(guidance or _LATER_GUIDANCE[rng.integers(len(_LATER_GUIDANCE))])
        return self._keep(with_new_pauses(self._landscape, self._best.schedule, shares, rng, clock))


def _in_useful_modes(instance: batch.Instance, schedule: batch.Schedule) -> batch.Schedule | None:
    """Each job takes a mode that is no slower and draws no more; or None, if that would cut off a job's last stint."""
    table = batch.mode_table(instance)
    restart = batch.job_table(instance).restart
    mode = plan_of(instance, schedule).mode
    stints = np.bincount(schedule.job)
    running = np.add.reduceat(schedule.end - schedule.begin, np.cumsum(stints) - stints)
    end = schedule.end.copy()
    end[np.cumsum(stints) - 1] -= running - table.ticks[mode] - (stints - 1) * restart
    return schedule._replace(level=table.level[mode], end=end) if (schedule.begin < end).all() else None
