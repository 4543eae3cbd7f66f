"""The default oracle: bounds and schedules side by side, and the MILP where it is small."""

import math
import time
from collections.abc import Callable
from concurrent.futures import Future, wait

import numpy as np

from wattbound.core.problem import Bound
from wattbound.core.schema import column, in_order
from wattbound.formulations.dvfs import subsets
from wattbound.formulations.dvfs.bounding import Books, prove_bounds
from wattbound.formulations.dvfs.extent import extent
from wattbound.formulations.dvfs.guided import first_plan
from wattbound.formulations.dvfs.routes import Plan, improve, plan
from wattbound.formulations.exact import solve_exactly
from wattbound.heuristics.dvfs.demand import least_late, servers_needed
from wattbound.heuristics.dvfs.power import schedule
from wattbound.problems import dvfs

_EXACT_VARIABLES = 30_000
_FIRST_SWEEPS = 200
_RESTART_TASKS = 5000


def auto(instance: dvfs.Instance, ledger: Books) -> None:
    if not instance.tasks:
        ledger.offer(schedule(instance, *np.zeros((2, 0), np.int64)))
    needed = max(least_late(instance), servers_needed(instance) > instance.servers)
    if needed:
        ledger.prove(Bound(math.inf, needed - 0.5))
    if not needed and _leaves_no_choice(instance):
        only = first_plan(instance)
        ledger.prove(Bound(ledger.offer(schedule(instance, only.start, only.level)).objective, 0.5))
    guide: Future[Plan] = Future()

    def bounds() -> None:
        prove_bounds(ledger, guide)
        guide.cancel()
        _restarts(ledger)

    ledger.together(bounds, lambda: _schedules(ledger, guide), lambda: _exact(ledger))


def _leaves_no_choice(instance: dvfs.Instance) -> bool:
    """Whether each task has one way to be on time, and stacking them is then optimal.

    It is, if a transition draws at least idle power: the k-th server is needed just when k tasks run, and each of its
    gaps is spent in the cheaper way.
    """
    tasks = dvfs.task_arrays(instance)
    ordinary = instance.off_watts <= instance.idle_watts <= min(instance.boot.watts, instance.shutdown.watts)
    warm, inside = instance.initially_on == instance.servers, np.all(tasks.deadline <= instance.horizon)
    tight = len(instance.levels) == 1 and np.all(tasks.arrival + tasks.ticks[:, 0] == tasks.deadline)
    return bool(instance.tasks and ordinary and warm and inside and tight)


def _exact(ledger: Books) -> None:
    count = len(ledger.instance.tasks)
    if 0 < count <= subsets.MAX_TASKS:
        for late, bound in enumerate(subsets.subset_bounds(ledger.instance, int(min(ledger.limits[-1], count)))):
            ledger.prove(Bound(bound, late + 0.5 if late < count else math.inf))
        # The search most often meets that bound sooner than a solver can start.
        pause = ledger.clock(min(0.5, ledger.seconds_left() / 20))
        while pause() < 1 and not all(map(ledger.settled, ledger.limits)):
            time.sleep(0.005)
    for limit, seconds in ledger.turns():
        if extent(ledger.instance, limit).variables <= _EXACT_VARIABLES:
            solve_exactly(ledger, "highs", limit, seconds)


def _schedules(ledger: Books, guide: Future[Plan]) -> None:
    """Each limit starts from the schedule of the one before."""
    instance, rng = ledger.instance, np.random.default_rng(0)
    if not instance.tasks or all(map(ledger.settled, ledger.limits)):
        return
    started = time.monotonic()
    current = first_plan(instance)
    ledger.offer(schedule(instance, current.start, current.level))
    handing_in_s = time.monotonic() - started
    for turn, (limit, seconds) in enumerate(ledger.turns(0.97)):
        end = time.monotonic() + max(seconds - handing_in_s, seconds / 2)
        known = ledger.closest(limit)
        if known is not None and known.service < current.late > limit:
            current = _plan_of(instance, known.solution)
        if turn == 0:
            current = _anneal(ledger, current, limit, rng, _FIRST_SWEEPS, ledger.clock(seconds / 4, limit))
            waiting = ledger.clock(0.75 * (end - time.monotonic()), limit)
            while not guide.done() and waiting() < 1:
                wait([guide], timeout=0.02)
            if guide.done() and not guide.cancelled():
                clock = ledger.clock((end - time.monotonic()) / 4, limit)
                current = _better(limit, current, _anneal(ledger, guide.result(), limit, rng, _FIRST_SWEEPS, clock))
        for sweeps, clock in ledger.runs(
            limit, end - time.monotonic(), 4 * _FIRST_SWEEPS, max(20 * len(instance.tasks) ** 2, 5000)
        ):
            current = _anneal(ledger, current, limit, rng, sweeps, clock)


def _restarts(ledger: Books) -> None:
    """Once the bounds are done, their core makes many shorter runs from the best schedule, as luck varies."""
    instance, rng, count = ledger.instance, np.random.default_rng(1), len(ledger.instance.tasks)
    for limit, seconds in ledger.turns(0.9 * (count <= _RESTART_TASKS)):
        turn = ledger.clock(seconds, limit)
        for _ in range(count):
            if turn() < 1 and (known := ledger.closest(limit)):
                clock = ledger.clock(seconds * min(1 - turn(), 0.15), limit)
                _anneal(ledger, _plan_of(instance, known.solution), limit, rng, max(2 * count**2, 3000), clock)


def _anneal(
    ledger: Books, start: Plan, limit: float, rng: np.random.Generator, sweeps: int, clock: Callable[[], float]
) -> Plan:
    instance, best = ledger.instance, start
    for candidate in improve(instance, start, int(min(limit, len(instance.tasks))), rng, sweeps=sweeps, clock=clock):
        best = _better(limit, best, candidate)
    ledger.offer(schedule(instance, best.start, best.level))
    return best


def _better(limit: float, *plans: Plan) -> Plan:
    return min(plans, key=lambda p: (max(p.late, limit), p.cost))


def _plan_of(instance: dvfs.Instance, solution: dvfs.Solution) -> Plan:
    runs = in_order(instance.tasks, solution.tasks)
    return plan(instance, column(runs, "start"), column(runs, "level"))
