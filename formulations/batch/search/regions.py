"""Improving a schedule one region of time after another, on any number of threads.

A region's jobs are annealed from hot to cold while the others stay put, and the result is kept if it is better. The
large jobs decide most of the cost, but can hardly move among the small ones. So most runs begin with the small jobs
left out, the scarcity prices standing in for them, and bring them back as the run cools.
"""

import threading
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from wattbound.core.schema import Ints
from wattbound.core.timing import Clock, spend
from wattbound.formulations.annealing import Cooling, rounds
from wattbound.formulations.batch.scales import scales
from wattbound.formulations.batch.search import moves
from wattbound.formulations.batch.search.landscape import GUIDANCE, Landscape
from wattbound.formulations.batch.search.profile import DUE, EARLIEST, NODES, TICKS, add_all, is_overfull
from wattbound.problems import batch

# A run has so many rounds, and about so many moves for each of its jobs.
_ROUNDS, _MOVES_PER_JOB = 20, 25
# Its temperatures, as shares of the mean cost of a job. The first varies by up to this factor.
_COOLING, _HEAT_RANGE = Cooling(hot=0.5, cold=0.0005), 4
# The fewest and the most jobs that a region is centred on, and how many in the first sweep.
_REGION_JOBS, _SWEEP_JOBS = (40, 800), 400
# The shares of its jobs that a run may begin without. All are back, and the guidance is gone, so far into the run.
_ABSENT_SHARES, _ALL_BACK, _UNGUIDED = (0, 0.6, 0.8, 0.9), 0.7, 0.85
# A job's chance to lead a move goes with this power of its size, from a run's start to its end. Late jobs get more.
_SIZE_POWERS, _LATE_ODDS = (0.8, 0.4), 0.3
# A job's size is its width, times its length to the first power here, over its window to the second.
_LENGTH_POWER, _WINDOW_POWER = 0.6, 0.3
# While the limit is broken, a tick of lateness costs as much as so many ticks of the whole cluster.
_LATE_PENALTY = 100


class Board:
    """The best schedule so far, which the threads share."""

    def __init__(self, landscape: Landscape, plan: batch.Plan, service_limit: float) -> None:
        self.landscape, self.plan, self.lock = landscape, plan, threading.Lock()
        self.limit = int(min(service_limit, batch.NEVER // 2))
        modes, first = landscape.modes, batch.mode_table(landscape.instance).first
        tight = (modes[first[:-1], DUE] + self.limit <= modes[first[:-1], EARLIEST]) & (np.diff(first) == 1)
        self.movable = ~tight | (plan.start != modes[plan.mode, EARLIEST])
        self._first_sweep = iter(range(0, len(plan.mode), _SWEEP_JOBS))

    def lateness(self, mode: Ints, start: Ints) -> int:
        return int((start - self.landscape.modes[mode, DUE]).clip(0).sum())

    def next_region(self, rng: np.random.Generator) -> tuple[Ints, bool]:
        """Some jobs that run near one another, and whether this is the first sweep, which takes all in order."""
        plan, count = self.plan, len(self.plan.mode)
        end = plan.start + self.landscape.modes[plan.mode, TICKS]
        with self.lock:
            first, size = next(self._first_sweep, None), _SWEEP_JOBS
        if not (sweeping := first is not None):
            size = int(np.exp(rng.uniform(*np.log(_REGION_JOBS))))
            first = int(rng.integers(count)) - size // 2
        ranks = np.clip([first, (first or 0) + size], 0, count - 1)
        low, high = np.partition(plan.start + end, ranks)[ranks] / 2
        return np.flatnonzero(self.movable & (plan.start <= high) & (end >= low)), sweeping


class _Run(NamedTuple):
    """`late_price` is that of lateness within the limit."""

    hot: float
    absent_share: float
    late_price: float


class Worker:
    """One thread's copy of the profile."""

    def __init__(self, board: Board, seed: int) -> None:
        self._board, self._landscape, self._rng = board, board.landscape, np.random.default_rng(seed)
        self._profile, self._plan, own = board.landscape.empty_profile(), board.plan, scales(board.landscape.instance)
        self._area, self._job_cost = own.area, own.rate * float(own.area.mean())
        self._penalty = _LATE_PENALTY * own.rate * float(self._profile.limits[:-1].sum())
        add_all(self._profile, *self._plan, 1)

    def regions(self, clock: Clock) -> Iterator[bool]:
        """Work on one region after another, and say of each whether it got better."""
        board, rng = self._board, self._rng
        while (done := clock()) < 1 and board.movable.any():
            self._catch_up()
            members, sweeping = board.next_region(rng)
            # Lateness is spent where it gains most while it has its dual price, and what is left of it at the end.
            price = self._landscape.service_price * (1 - done) * rng.uniform(0.5, 1.5)
            hot = _COOLING.hot * _HEAT_RANGE ** rng.uniform(-1, 1)
            run = _Run(hot, 0 if sweeping else float(rng.choice(_ABSENT_SHARES)), price)
            spend(1e-3 + 1.8e-4 * len(members))
            yield bool(len(members)) and self._commit(members, self._anneal(members, run, clock), price)

    def _catch_up(self) -> None:
        old, new = self._plan, self._board.plan
        changed = np.flatnonzero((old.mode != new.mode) | (old.start != new.start))
        add_all(self._profile, old.mode[changed], old.start[changed], -1)
        add_all(self._profile, new.mode[changed], new.start[changed], 1)
        self._plan = new

    def _anneal(self, members: Ints, run: _Run, clock: Clock) -> batch.Plan:
        """A new plan for these jobs. The profile is left as it was."""
        board, modes, first = self._board, self._landscape.modes, batch.mode_table(self._landscape.instance).first
        mode, start, area, count = (
            self._plan.mode[members],
            self._plan.start[members],
            self._area[members],
            len(members),
        )
        allowed = max(board.limit - board.lateness(*self._plan) + board.lateness(mode, start), 0)
        ticks, window = modes[mode, TICKS], np.maximum(modes[mode, DUE], start) - modes[mode, EARLIEST]
        order = np.argsort(-modes[mode, NODES] * ticks**_LENGTH_POWER / (window + ticks) ** _WINDOW_POWER)
        present = fewest = max(int(count * (1 - run.absent_share)), 1)
        odds, least, late = (
            np.zeros(count),
            np.zeros(count),
            np.array([board.lateness(mode[order[:present]], start[order[:present]])]),
        )
        jobs = moves.Schedule(
            first[members], first[members + 1], mode.copy(), start.copy(), start + ticks, odds, least, late
        )
        add_all(self._profile, mode[order[present:]], start[order[present:]], -1)
        jobs.end[order[present:]] = moves.OUT
        cooling, per_round = (
            Cooling(run.hot * self._job_cost, _COOLING.cold * self._job_cost),
            _MOVES_PER_JOB * count // _ROUNDS + 1,
        )
        for done, temperature, steps, seed in rounds(
            cooling, _ROUNDS * per_round, per_round, self._rng, lambda: float(clock() >= 1)
        ):
            guidance = min(int(done / _UNGUIDED * (len(GUIDANCE) - 1)), len(GUIDANCE) - 1)
            profile, least[:] = (
                self._profile._replace(curves=self._landscape.curves[guidance]),
                self._landscape.least[guidance][members],
            )
            wanted = min(round(fewest * (count / fewest) ** (done / _ALL_BACK)), count)
            moves.admit(profile, jobs, moves.Terms(0.0, self._penalty, batch.NEVER), order[present:wanted])
            present, inside, broken = wanted, jobs.end != moves.OUT, late[0] > allowed
            by_size, is_late = (
                area ** np.interp(done, (0, 1), _SIZE_POWERS) * inside,
                inside & (jobs.start > modes[jobs.mode, DUE]) & broken,
            )
            odds[:] = np.cumsum(by_size / by_size.sum() + _LATE_ODDS * is_late / max(is_late.sum(), 1))
            terms = moves.Terms(temperature, self._penalty if broken else run.late_price, max(int(late[0]), allowed))
            moves.improve(profile, jobs, terms, steps, seed)
        add_all(self._profile, jobs.mode[order[:present]], jobs.start[order[:present]], -1)
        add_all(self._profile, mode, start, 1)
        return batch.Plan(jobs.mode, jobs.start) if present == count else batch.Plan(mode, start)

    def _commit(self, members: Ints, found: batch.Plan, late_price: float) -> bool:
        """Keep the new plan if it still fits beside what other threads did meanwhile, and is better."""
        board, profile = self._board, self._profile
        with board.lock:
            self._catch_up()
            old, new = self._plan, batch.Plan(self._plan.mode.copy(), self._plan.start.copy())
            new.mode[members], new.start[members] = found
            change = add_all(profile, old.mode[members], old.start[members], -1) + add_all(profile, *found, 1)
            self._plan, late, was_late = new, board.lateness(*new), board.lateness(*old)
            excess = max(late - board.limit, 0) - max(was_late - board.limit, 0)
            better = (excess, change + late_price * (late - was_late) + 1e-9 * self._job_cost) < (0, 0)
            ends = found.start + profile.modes[found.mode, TICKS]
            if better := not is_overfull(profile, int(found.start.min()), int(ends.max())) and better:
                board.plan = new
            return better
