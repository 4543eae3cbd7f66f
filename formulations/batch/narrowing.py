"""Narrowing the interval at one service limit, by turns of the ascent and of the search."""

import math
from functools import partial
from operator import itemgetter
from statistics import median
from typing import NamedTuple

import numpy as np

from wattbound.core.oracle_run import OracleRun
from wattbound.core.results import Bound
from wattbound.core.timing import Clock, now, spend, within
from wattbound.formulations.batch.bounds import pieces
from wattbound.formulations.batch.bounds.certificate import certified_bound
from wattbound.formulations.batch.bounds.iterate import Iterate
from wattbound.formulations.batch.bounds.stages import STAGES, Climb, Priced, first_iterate
from wattbound.formulations.batch.parameters import Parameters
from wattbound.formulations.batch.search.landscape import Landscape
from wattbound.formulations.batch.search.placing import Placing
from wattbound.formulations.batch.search.strategy import Search, WholeNodes
from wattbound.formulations.pieces import on_pieces
from wattbound.problems import batch
from wattbound.problems.batch.switching import with_ideal_switching

Run = OracleRun[batch.Instance, batch.Solution]

# The search waits for so many stages of the ascent.
_GUIDING_STAGES = 2
# A later stage is worth its time if it may close this share of the gap. It may gain as much as the one before it. The
# first few are always worth theirs.
_PROMISING_GAIN = 0.05
_SURE_STAGES = 3
# Another row's schedule is tried if it could close this share of the gap, and for up to this share of the turn.
_WORTH_BORROWING = 0.1
_BORROWING_SHARE = 0.2
# Once one has failed, another must have less than this share of its lateness here.
_LESS_LATE = 0.5
# If the gap is then at most so many times the lender's, there is no need to begin afresh.
_ABOUT_AS_NARROW = 1.3
# A row begins afresh, up to so often, if its gap is over this and so many times that of the median row.
_MOST_FRESH_STARTS = 2
_WIDE_GAP = 0.035
_FAR_BEHIND = 1.4
# Handing in a schedule takes a while, so the search works for so many times as long between two.
_WORK_PER_OFFER = 15
# The seconds of work to hand in a schedule, and for each of its jobs.
_OFFER_S, _OFFERED_JOB_S = 2e-3, 8e-6


class Shared(NamedTuple):
    """A schedule that one row of a table leaves for the others. Its objective is the same under any deadlines."""

    schedule: batch.Schedule
    objective: float
    gap: float


class Narrowing:
    """It takes up the multipliers and the schedules of other rows wherever those are better here."""

    def __init__(self, oracle: Run, limit: float, parameters: Parameters) -> None:
        self._oracle = oracle
        self._instance = oracle.instance
        self._limit = limit
        self._parameters = parameters
        self._climb: Climb | None = None
        self._search: Search | None = None
        self._proved: Priced | None = None
        self._fresh_starts = 0
        self._too_late = math.inf
        self._borrowed: set[float] = set()
        self._turns_s = self._climbing_s = self._searching_s = 0.0
        self._offer_s = self._next_offer = 0.0

    def go_on(self, seconds: float) -> None:
        oracle, limit = self._oracle, self._limit
        began = now()
        clock = oracle.clock(seconds - self._offer_s, limit)
        proving = oracle.clock(seconds, limit, proving=True)
        climb = self._climb = self._climb or self._first_climb(self._parameters.guiding_share * seconds)
        climb.consider(oracle.warm_starts.every(Iterate))
        self._prove(climb.best)
        if oracle.ledger.status(limit) != "infeasible":
            self._search = self._search or self._first_search(climb.best.iterate, seconds)
        if search := self._search:
            self._borrow(search, within(_BORROWING_SHARE * seconds, clock))
            self._begin_again_if_far_behind(search)
            work = partial(self._work, climb, search, clock, began - self._turns_s)
            oracle.together(*(partial(work, stream) for stream in range(oracle.threads)))
            self._offer(search)
        while (search is None or oracle.finished(limit)) and not climb.is_done and proving() < 1:
            self._climb_a_stage(climb, proving)
        if oracle.ledger.status(limit) != "infeasible":
            oracle.warm_starts.keep(climb.best.iterate, by=self)
        if search and not search.is_beginning and (best := oracle.ledger.best(limit)):
            schedule = batch.schedule_of(self._instance, best.solution)
            oracle.warm_starts.keep(Shared(schedule, best.objective, oracle.ledger.gap(limit)), by=self)
        self._turns_s += now() - began

    def _first_climb(self, seconds: float) -> Climb:
        oracle = self._oracle
        instance = self._instance
        limit = self._limit
        parts = pieces.split(instance, self._parameters) if limit == 0 else []
        starts = [first_iterate(instance, limit), *oracle.warm_starts.every(Iterate)]
        if len(parts) > 1:
            starts.append(pieces.joined(parts, on_pieces(oracle, pieces.solve, parts, seconds)))
        climb = Climb(instance, limit, starts)
        if len(parts) > 1:
            climb.stage = len(STAGES)
        clock = oracle.clock(seconds, limit, proving=True)
        while climb.stage < _GUIDING_STAGES and clock() < 1:
            self._climb_a_stage(climb, clock)
        return climb

    def _first_search(self, duals: Iterate, seconds: float) -> Search | None:
        instance = self._instance
        known = self._oracle.ledger.closest(self._limit)
        jobs = batch.job_table(instance)
        if known is None:
            return None
        first_s = self._parameters.chunk_share * seconds * self._oracle.threads
        schedule = batch.schedule_of(instance, known.solution)
        kind = Placing if jobs.shares.any() or (jobs.restart >= 0).any() else WholeNodes
        return kind(self._landscape(duals), schedule, self._limit, self._parameters, first_s)

    def _landscape(self, duals: Iterate) -> Landscape:
        return Landscape(self._instance, duals, self._limit, self._parameters.cells)

    def _lateness(self, shared: Shared) -> int:
        return int((shared.schedule.finish - batch.job_table(self._instance).deadline).clip(0).sum())

    def _borrow(self, search: Search, clock: Clock) -> None:
        """Other rows' schedules that are cheaper, and have not been tried, in order of how late they are here."""
        ledger, limit = self._oracle.ledger, self._limit
        rng = self._oracle.rng(self._oracle.threads)
        others = [one for one in self._oracle.warm_starts.every(Shared) if one.objective not in self._borrowed]
        for lateness, lender in sorted(((self._lateness(one), one) for one in others), key=itemgetter(0)):
            best = ledger.best(limit)
            could_gain = (
                (best.objective - lender.objective) / (best.objective - ledger.lower(limit) or 1) if best else 1
            )
            if could_gain < _WORTH_BORROWING or lateness >= self._too_late or clock() >= 1:
                continue
            self._borrowed.add(lender.objective)
            search.borrow(lender.schedule, rng, clock)
            self._offer(search)
            if ledger.best(limit) is best:
                self._too_late = _LESS_LATE * lateness
            if ledger.gap(limit) <= _ABOUT_AS_NARROW * lender.gap:
                search.skip_the_beginning()

    def _begin_again_if_far_behind(self, search: Search) -> None:
        """A first negotiation that pinned the wrong jobs leaves a gap that work on single regions seldom closes."""
        gaps = [other.gap for other in self._oracle.warm_starts.every(Shared)]
        is_far_behind = gaps and self._oracle.ledger.gap(self._limit) > max(_FAR_BEHIND * median(gaps), _WIDE_GAP)
        if is_far_behind and not search.is_beginning and self._fresh_starts < _MOST_FRESH_STARTS:
            self._fresh_starts += 1
            search.begin_again()

    def _work(self, climb: Climb, search: Search, clock: Clock, since: float, stream: int) -> None:
        """One thread's share. The first hands in the schedules, and the last also improves the multipliers."""
        oracle = self._oracle
        rng = oracle.rng(stream)
        while clock() < 1:
            if stream == oracle.threads - 1 and self._is_the_bounds_turn(climb, search):
                self._climb_a_stage(climb, clock)
                search.guide(self._landscape(climb.best.iterate))
                continue
            began = now()
            was_beginning = search.is_beginning
            search.step(rng, clock)
            self._searching_s += now() - began
            is_due = was_beginning or (stream == 0 and now() >= self._next_offer)
            if is_due and not search.is_beginning:
                self._offer(search)
            if not (search.is_beginning or self._is_promising(climb)) and oracle.stalled(self._limit, since):
                return

    def _is_promising(self, climb: Climb) -> bool:
        if climb.is_done:
            return False
        if climb.is_tight or climb.stage < _SURE_STAGES:
            return True
        return climb.last_gain >= _PROMISING_GAIN * self._oracle.ledger.gap(self._limit)

    def _is_the_bounds_turn(self, climb: Climb, search: Search) -> bool:
        has_other_threads = self._oracle.threads > 1
        if climb.is_done or (search.is_beginning and not has_other_threads):
            return False
        if not self._is_promising(climb):
            return self._climbing_s < self._parameters.spent_bound_share * (self._climbing_s + self._searching_s)
        return has_other_threads or self._climbing_s < self._parameters.bound_share * (
            self._climbing_s + self._searching_s
        )

    def _climb_a_stage(self, climb: Climb, clock: Clock) -> None:
        began = now()
        climb.advance(clock)
        self._prove(climb.best)
        self._climbing_s += now() - began

    def _prove(self, priced: Priced) -> None:
        if priced is self._proved:
            return
        self._proved = priced
        instance = self._instance
        limit = self._limit
        ledger = self._oracle.ledger
        ledger.prove(certified_bound(instance, priced.iterate.multipliers(instance), limit, priced.value))
        if priced.value > _dearest_optimum(instance):
            ledger.prove(Bound(math.inf, limit))

    def _offer(self, search: Search) -> None:
        began = now()
        schedule = search.news()
        if schedule is None:
            return
        self._oracle.ledger.offer(with_ideal_switching(self._instance, schedule))
        spend(_OFFER_S + _OFFERED_JOB_S * len(self._instance.jobs))
        self._offer_s = now() - began
        self._next_offer = now() + _WORK_PER_OFFER * self._offer_s


def _dearest_optimum(instance: batch.Instance) -> float:
    """Twice the most that any schedule costs with every node on from the start."""
    jobs = batch.job_table(instance)
    modes = batch.mode_table(instance)
    partitions = instance.partitions
    node_watts = np.array([max(one.idle_watts, one.boot.watts) for one in partitions])
    watts = jobs.nodes[modes.job] * node_watts[modes.partition] + modes.extra_watts
    # Restarts could make a job run for any length of time.
    ticks = np.where(jobs.restart[modes.job] > 0, math.inf, modes.ticks)
    dearest = np.zeros(len(jobs.nodes))
    np.maximum.at(dearest, modes.job, np.where(watts > 0, ticks, 0) * watts)
    all_on = sum(one.nodes * most for one, most in zip(partitions, node_watts, strict=True)) * instance.horizon
    highest_tariff = max(float(tariff.values.max()) for tariff in batch.resource_table(instance).tariffs)
    return 2 * instance.scale * highest_tariff * (float(dearest.sum()) + all_on) if highest_tariff else 0.0
