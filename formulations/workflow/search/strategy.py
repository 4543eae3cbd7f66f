"""The offline search: dispatching with hindsight, and then a race between annealing and ruin and recreate.

Annealing shifts whole chains of tasks, and may pass through late schedules, but each move costs a pass over all tasks.
Ruin and recreate takes the same time for a step at any size. A run's length is counted in tasks that are passed over.
"""

import math
from functools import partial
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from wattbound.core.ledger import Ledger
from wattbound.core.oracle_run import OracleRun
from wattbound.core.timing import Clock, spend
from wattbound.formulations.annealing import part_of, restart
from wattbound.formulations.workflow.bounds.exchanges import hosts_for
from wattbound.formulations.workflow.parameters import Parameters
from wattbound.formulations.workflow.search import rebuilding
from wattbound.formulations.workflow.search.annealing import MAX_CORES, Search
from wattbound.heuristics.workflow.methods import earliest_finish
from wattbound.problems import workflow
from wattbound.problems.workflow.graph import Plan, assemble, graph, plan_of
from wattbound.problems.workflow.windows import windows

Books = Ledger[workflow.Instance, workflow.Solution]

# A step of ruin and recreate takes about as long as annealing's pass over so many tasks.
_STEP_LENGTH = 1500
_DISPATCHES_PER_TASK = 20
# Of the time for trying one host, dispatching takes at most this share.
_DISPATCH_SHARE = 0.3
# Seconds of work to write a schedule out and evaluate it, for each task and each edge.
_OFFER_S = 1e-5


class _Shares(NamedTuple):
    """The parts of a run: rebuilding from a fresh start, refining the best schedule, and annealing."""

    afresh: float
    refining: float
    annealing: float


# A last run favours the winner of the one before.
_EVEN = _Shares(0.45, 0.15, 0.4)
_REBUILDING_WON = _Shares(0.75, 0.17, 0.08)
_ANNEALING_WON = _Shares(0.1, 0.05, 0.85)


def search(
    oracle: OracleRun[workflow.Instance, workflow.Solution], parameters: Parameters, rng: np.random.Generator
) -> None:
    instance = oracle.instance
    if instance.network.hosts * instance.host.cores > MAX_CORES:
        return
    count = len(graph(instance).ticks)
    first = min(parameters.first_run * count**2, parameters.most_first_run)
    most = parameters.longest_run * count**3
    for limit, seconds in oracle.turns(parameters.search_share):
        _try_one_host(oracle.ledger, limit, first, rng, oracle.clock(parameters.one_host_share * seconds, limit))
        clock = oracle.clock(parameters.dispatch_share * seconds, limit)
        race = _Race(oracle.ledger, limit, rng, clock, rebuilds=is_rebuilt(instance, parameters))
        restart(oracle, limit, parameters.race_share * seconds, partial(race.run, most), first=first, most=most)


def _try_one_host(ledger: Books, limit: float, length: int, rng: np.random.Generator, clock: Clock) -> None:
    """Dear switches bar the way from several hosts to one, as each step on it would pay for a transfer."""
    instance = ledger.instance
    if instance.network.switch_watts <= instance.host.idle_watts or instance.network.hosts == 1:
        return
    alone = instance.replace(network=dict(instance.network) | {"hosts": 1})
    spans = windows(alone, limit)
    if not spans.possible or hosts_for(instance, spans, np.arange(len(spans.earliest))) > 1:
        return
    books = Ledger(ledger.problem, alone, [limit])
    books.offer(assemble(alone, earliest_finish(alone)))
    race = _Race(books, limit, rng, part_of(clock, 0, _DISPATCH_SHARE), rebuilds=False)
    while clock() < 1 and books.best(limit) is None:
        race.run(length, length, clock)
        length *= 2
    if found := books.best(limit):
        ledger.offer(found.solution)


def is_rebuilt(instance: workflow.Instance, parameters: Parameters) -> bool:
    fits = rebuilding.cells(instance) <= parameters.rebuilding_cells
    return fits and len(graph(instance).ticks) >= parameters.rebuilding_tasks


class _Race:
    """The search at one lateness limit. It begins with the best of as many dispatches as the clock allows."""

    def __init__(self, ledger: Books, limit: float, rng: np.random.Generator, clock: Clock, *, rebuilds: bool) -> None:
        self.ledger = ledger
        self.rebuilds = rebuilds
        self.limit = limit
        self.rng = rng
        self.instance = ledger.instance
        self.lists = Search(self.instance, windows(self.instance, limit), rng)
        self.count = len(graph(self.instance).ticks)
        rivals = islice(self.lists.dispatched(clock), _DISPATCHES_PER_TASK * self.count)
        self.dispatched = min(chain([self._best()], rivals), key=self.lists.cost)
        self._offer(self.dispatched)
        self.rebuilding_won = False
        self.gathering = True

    def run(self, most: int, length: int, clock: Clock) -> None:
        if self.ledger.best(self.limit) is None or not self.rebuilds:
            self._offer(self.lists.anneal(self.dispatched, length // self.count, clock))
            return
        shares = _EVEN if length < most else _REBUILDING_WON if self.rebuilding_won else _ANNEALING_WON
        afresh, refining, annealing = (math.ceil(length * share / _EVEN.annealing) for share in shares)
        part = part_of(clock, 0, shares.afresh)
        fresh = self._offer(self._rebuilding(self.gathering).afresh(afresh // _STEP_LENGTH, part))
        self.gathering = fresh < math.inf or not self.gathering
        part = part_of(clock, shares.afresh, shares.refining)
        self._offer(self._rebuilding(gathering=False).refined(refining // _STEP_LENGTH, part))
        start = self._best() if shares is _REBUILDING_WON else self.dispatched
        part = part_of(clock, 1 - shares.annealing, shares.annealing)
        self.rebuilding_won = fresh < self._offer(self.lists.anneal(start, annealing // self.count, part))

    def _rebuilding(self, gathering: bool) -> rebuilding.Rebuilding:
        return rebuilding.Rebuilding(self.instance, self.lists.spans, self._best(), self.rng, gathering=gathering)

    def _best(self) -> Plan:
        known = self.ledger.closest(self.limit)
        assert known is not None, "the earliest-finish schedule is in the ledger"
        return plan_of(self.instance, known.solution)

    def _offer(self, plan: Plan | None) -> float:
        """The plan's energy, or infinity if it is none or too late."""
        if plan is None:
            return math.inf
        found = self.ledger.offer(assemble(self.instance, plan))
        spend(_OFFER_S * (self.count + len(graph(self.instance).parent)))
        return found.objective if found.service <= self.limit else math.inf
