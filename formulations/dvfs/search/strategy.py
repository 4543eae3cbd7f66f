"""The order in which the default oracle makes and improves schedules."""

import time

import numpy as np

from wattbound.core.ledger import Clock, Ledger
from wattbound.core.schema import Ints, column, in_order
from wattbound.formulations.annealing import restart
from wattbound.formulations.dvfs.search.construction import first_plan, guided_plan
from wattbound.formulations.dvfs.search.crossover import best_of
from wattbound.formulations.dvfs.search.routes import Plan, improve, plan
from wattbound.formulations.handover import Handover
from wattbound.problems import dvfs
from wattbound.problems.dvfs.power import schedule

Books = Ledger[dvfs.Instance, dvfs.Solution]
# A start and a level for each task to aim for.
Guide = Handover[tuple[Ints, Ints]]

# The length of a short run, in moves for each task.
_SHORT_RUN = 200
# Shares of the time left: for all turns; for a short run; and for waiting on the bound's guide.
_TURNS_SHARE, _SHORT_SHARE, _WAITING_SHARE = 0.97, 0.25, 0.75
# Past this many tasks, luck evens out, and one long run beats many short ones.
_MAX_MULTISTART_TASKS = 5000
_MULTISTART_SHARE, _MULTISTART_RUN_SHARE = 0.9, 0.15


class _Search:
    """A chain of annealing runs, each from the best plan of the one before."""

    def __init__(self, ledger: Books, start: Plan, seed: int) -> None:
        self.ledger, self.current, self.limit = ledger, start, 0.0
        self._rng = np.random.default_rng(seed)

    def anneal(self, sweeps: int, clock: Clock, start: Plan | None = None) -> None:
        instance, best = self.ledger.instance, start or self.current
        late_limit = int(min(self.limit, len(instance.tasks)))
        for candidate in improve(instance, best, late_limit, self._rng, sweeps=sweeps, clock=clock):
            best = best_of(instance, best, candidate, self.limit)
        best = best_of(instance, self.current, best, self.limit)
        # Another thread may have found better parts meanwhile.
        if (known := self.ledger.best(self.limit)) is not None:
            best = best_of(instance, best, plan_of(instance, known.solution), self.limit)
        self.ledger.offer(schedule(instance, best.start, best.level))
        self.current = best


def search(ledger: Books, guide: Guide) -> None:
    """A quick plan first, then one from the guide, and then ever longer runs. Each limit starts from the one before."""
    instance = ledger.instance
    started = time.monotonic()
    state = _Search(ledger, first_plan(instance), seed=0)
    ledger.offer(schedule(instance, state.current.start, state.current.level))
    handing_in_s = time.monotonic() - started
    for turn, (limit, seconds) in enumerate(ledger.turns(_TURNS_SHARE)):
        end, state.limit = time.monotonic() + max(seconds - handing_in_s, seconds / 2), limit
        known = ledger.closest(limit)
        if known is not None and known.service < state.current.late > limit:
            state.current = plan_of(instance, known.solution)
        if turn == 0:
            state.anneal(_SHORT_RUN, ledger.clock(_SHORT_SHARE * seconds, limit))
            if (aims := guide.wait(ledger.clock(_WAITING_SHARE * (end - time.monotonic()), limit))) is not None:
                clock = ledger.clock(_SHORT_SHARE * (end - time.monotonic()), limit)
                state.anneal(_SHORT_RUN, clock, guided_plan(instance, *aims))
        longest = max(20 * len(instance.tasks) ** 2, 5000)
        restart(ledger, limit, end - time.monotonic(), state.anneal, first=4 * _SHORT_RUN, most=longest)


def multistart(ledger: Books) -> None:
    """Many shorter runs from the best schedule, as luck varies. This is for a core that has nothing else to do."""
    instance, count = ledger.instance, len(ledger.instance.tasks)
    if count > _MAX_MULTISTART_TASKS:
        return
    for limit, seconds in ledger.turns(_MULTISTART_SHARE):
        turn = ledger.clock(seconds, limit)
        for seed in range(1, count + 1):
            if turn() < 1 and (known := ledger.closest(limit)):
                state = _Search(ledger, plan_of(instance, known.solution), seed)
                state.limit = limit
                clock = ledger.clock(seconds * min(1 - turn(), _MULTISTART_RUN_SHARE), limit)
                state.anneal(max(2 * count**2, 3000), clock)


def plan_of(instance: dvfs.Instance, solution: dvfs.Solution) -> Plan:
    runs = in_order(instance.tasks, solution.tasks)
    return plan(instance, column(runs, "start"), column(runs, "level"))
