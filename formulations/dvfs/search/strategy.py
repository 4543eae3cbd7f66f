"""The order in which the default oracle makes and improves schedules."""

import numpy as np

from wattbound.core.ledger import Ledger
from wattbound.core.oracle_run import OracleRun
from wattbound.core.schema import Ints, column, in_order
from wattbound.core.timing import Clock, now, spend
from wattbound.formulations.annealing import restart
from wattbound.formulations.dvfs.parameters import Parameters
from wattbound.formulations.dvfs.search.construction import first_plan, guided_plan
from wattbound.formulations.dvfs.search.crossover import best_of
from wattbound.formulations.dvfs.search.routes import Plan, improve, plan
from wattbound.formulations.handover import Handover
from wattbound.problems import dvfs
from wattbound.problems.dvfs.power import schedule

Books = Ledger[dvfs.Instance, dvfs.Solution]
Run = OracleRun[dvfs.Instance, dvfs.Solution]
# A start and a level for each task to aim for.
Guide = Handover[tuple[Ints, Ints]]

# Seconds of work to write a schedule out and evaluate it, and so many more for each task.
_OFFER_S, _OFFER_TASK_S = 3e-4, 7e-6


def offer(ledger: Books, start: Ints, level: Ints) -> None:
    ledger.offer(schedule(ledger.instance, start, level))
    spend(_OFFER_S + _OFFER_TASK_S * len(start))


class _Search:
    """A chain of annealing runs, each from the best plan of the one before."""

    def __init__(self, ledger: Books, start: Plan, limit: float, rng: np.random.Generator) -> None:
        self.ledger = ledger
        self.current = start
        self.limit = limit
        self._rng = rng

    def anneal(self, sweeps: int, clock: Clock, start: Plan | None = None) -> None:
        instance = self.ledger.instance
        best = start or self.current
        late_limit = int(min(self.limit, len(instance.tasks)))
        for candidate in improve(instance, best, late_limit, self._rng, sweeps=sweeps, clock=clock):
            best = best_of(instance, best, candidate, self.limit)
        best = best_of(instance, self.current, best, self.limit)
        # Another thread may have found better parts meanwhile.
        if (known := self.ledger.best(self.limit)) is not None:
            best = best_of(instance, best, plan_of(instance, known.solution), self.limit)
        offer(self.ledger, best.start, best.level)
        self.current = best


def search(oracle: Run, guide: Guide, parameters: Parameters) -> None:
    """A quick plan first, then one from the guide, and then ever longer runs. Each limit starts from the one before."""
    instance = oracle.instance
    started = now()
    state = _Search(oracle.ledger, first_plan(instance), 0, oracle.rng())
    offer(oracle.ledger, state.current.start, state.current.level)
    handing_in_s = now() - started
    for turn, (limit, seconds) in enumerate(oracle.turns(parameters.search_share)):
        end = now() + max(seconds - handing_in_s, seconds / 2)
        state.limit = limit
        known = oracle.ledger.closest(limit)
        if known is not None and known.service < state.current.late > limit:
            state.current = plan_of(instance, known.solution)
        if turn == 0:
            state.anneal(parameters.short_run, oracle.clock(parameters.short_share * seconds, limit))
            if (aims := guide.wait(oracle.clock(parameters.waiting_share * (end - now()), limit))) is not None:
                clock = oracle.clock(parameters.short_share * (end - now()), limit)
                state.anneal(parameters.short_run, clock, guided_plan(instance, *aims))
        longest = max(20 * len(instance.tasks) ** 2, 5000)
        first = 4 * parameters.short_run
        restart(oracle, limit, end - now(), state.anneal, first=first, most=longest, growth=parameters.growth)


def multistart(oracle: Run, parameters: Parameters) -> None:
    """Many shorter runs from the best schedule, as luck varies. This is for a core that has nothing else to do."""
    instance = oracle.instance
    count = len(instance.tasks)
    if count > parameters.multistart_tasks:
        return
    for limit, seconds in oracle.turns(parameters.multistart_share):
        started = now()
        turn = oracle.clock(seconds, limit)
        for stream in range(1, count + 1):
            if turn() >= 1 or oracle.stalled(limit, started) or not (known := oracle.ledger.closest(limit)):
                break
            state = _Search(oracle.ledger, plan_of(instance, known.solution), limit, oracle.rng(stream))
            run_s = max(parameters.multistart_run_s, parameters.multistart_run_share * (now() - started))
            state.anneal(max(2 * count**2, 3000), oracle.clock(min(run_s, seconds * (1 - turn())), limit))


def plan_of(instance: dvfs.Instance, solution: dvfs.Solution) -> Plan:
    runs = in_order(instance.tasks, solution.tasks)
    return plan(instance, column(runs, "start"), column(runs, "level"))
