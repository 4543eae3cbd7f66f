"""The offline search: dispatching with hindsight, and then a race between annealing and ruin and recreate.

Annealing shifts whole chains of tasks, and may pass through late schedules, but each move costs a pass over all tasks.
Ruin and recreate takes the same time for a step at any size.
"""

import math
from functools import partial
from itertools import chain, islice

import numpy as np

from wattbound.core.ledger import Clock, Ledger
from wattbound.formulations.annealing import part_of, restart
from wattbound.formulations.workflow.search import rebuilding
from wattbound.formulations.workflow.search.annealing import MAX_CORES, Search
from wattbound.problems import workflow
from wattbound.problems.workflow.graph import Plan, assemble, graph, plan_of
from wattbound.problems.workflow.windows import windows

Books = Ledger[workflow.Instance, workflow.Solution]

# Shares of the time left for all turns, and of a turn for dispatching and for the race.
_TURNS_SHARE, _DISPATCH_SHARE, _RACE_SHARE = 0.97, 0.04, 0.95
# Effort is counted in tasks that annealing passes over. A step of ruin and recreate takes about as long as so many.
_STEP_EFFORT, _MOST_FIRST_EFFORT = 1500, 15_000_000
# The parts of a run: a fresh start, a refinement of the best schedule, and annealing. A last run favours the winner.
_EVEN, _REBUILDING_WON, _ANNEALING_WON = (0.45, 0.15, 0.4), (0.75, 0.17, 0.08), (0.1, 0.05, 0.85)


def search(ledger: Books, seed: int) -> None:
    instance, rng, count = ledger.instance, np.random.default_rng(seed), len(graph(ledger.instance).ticks)
    if instance.network.hosts * instance.host.cores > MAX_CORES:
        return
    for limit, seconds in ledger.turns(_TURNS_SHARE):
        race = _Race(ledger, limit, rng, ledger.clock(_DISPATCH_SHARE * seconds, limit))
        most = 5000 * count**3
        first = min(100 * count**2, _MOST_FIRST_EFFORT)
        restart(ledger, limit, _RACE_SHARE * seconds, partial(race.run, most), first=first, most=most)


class _Race:
    """The search at one lateness limit. It begins with the best of as many dispatches as the clock allows."""

    def __init__(self, ledger: Books, limit: float, rng: np.random.Generator, clock: Clock) -> None:
        self.ledger, self.limit, self.rng, self.instance = ledger, limit, rng, ledger.instance
        self.lists, self.count = (
            Search(self.instance, windows(self.instance, limit), rng),
            len(graph(self.instance).ticks),
        )
        rivals = islice(self.lists.dispatched(clock), 20 * self.count)
        self.dispatched = min(chain([self._best()], rivals), key=self.lists.cost)
        self._offer(self.dispatched)
        self.rebuilding_won, self.gathering = False, True

    def run(self, most: int, effort: int, clock: Clock) -> None:
        if self.ledger.best(self.limit) is None or rebuilding.cells(self.instance) > rebuilding.MAX_CELLS:
            self._offer(self.lists.anneal(self.dispatched, effort // self.count, clock))
            return
        shares = _EVEN if effort < most else _REBUILDING_WON if self.rebuilding_won else _ANNEALING_WON
        afresh, refining, annealing = (math.ceil(effort * share / _EVEN[-1]) for share in shares)
        fresh = self._offer(
            self._rebuilding(self.gathering).afresh(afresh // _STEP_EFFORT, part_of(clock, 0, shares[0]))
        )
        self.gathering = fresh < math.inf or not self.gathering
        self._offer(
            self._rebuilding(gathering=False).refined(refining // _STEP_EFFORT, part_of(clock, shares[0], shares[1]))
        )
        start = self._best() if shares is _REBUILDING_WON else self.dispatched
        annealed = self.lists.anneal(start, annealing // self.count, part_of(clock, 1 - shares[2], shares[2]))
        self.rebuilding_won = fresh < self._offer(annealed)

    def _rebuilding(self, gathering: bool) -> rebuilding.Rebuilding:
        return rebuilding.Rebuilding(self.instance, self.lists.spans, self._best(), self.rng, gathering=gathering)

    def _best(self) -> Plan:
        known = self.ledger.closest(self.limit)
        assert known is not None, "the earliest-finish schedule is in the ledger"
        return plan_of(self.instance, known.solution)

    def _offer(self, plan: Plan | None) -> float:
        """The plan's energy, or infinity if it is none or too late."""
        found = self.ledger.offer(assemble(self.instance, plan)) if plan else None
        return found.objective if found and found.service <= self.limit else math.inf
