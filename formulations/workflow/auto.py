"""The default oracle: priced moments for bounds, annealing for schedules, and the MILP where it is small."""

import math
from itertools import islice

import numpy as np

from wattbound.core.ledger import Ledger
from wattbound.core.problem import Bound
from wattbound.formulations.exact import solve_milp
from wattbound.formulations.workflow.awake import host_ticks
from wattbound.formulations.workflow.moments import moments
from wattbound.formulations.workflow.search import MAX_LANES, Search
from wattbound.formulations.workflow.traffic import least_network
from wattbound.formulations.workflow.windows import windows
from wattbound.heuristics.workflow.graph import assemble, graph, plan_of
from wattbound.heuristics.workflow.methods import earliest_finish
from wattbound.problems import workflow

Books = Ledger[workflow.Instance, workflow.Solution]

_EXACT_SIZE = 5000


def auto(instance: workflow.Instance, ledger: Books) -> None:
    for limit in ledger.limits:
        if not windows(instance, limit).possible:
            ledger.prove(Bound(math.inf, limit))
    if not all(map(ledger.settled, ledger.limits)):
        ledger.offer(assemble(instance, earliest_finish(instance)))
        ledger.together(lambda: _bounds(ledger), lambda: _schedules(ledger, seed=0))


def _bounds(ledger: Books) -> None:
    instance, g = ledger.instance, graph(ledger.instance)
    host, work = instance.host, workflow.work_watt_ticks(instance)
    for limit, seconds in ledger.turns(0.5):
        clock, spans = ledger.clock(seconds, limit), windows(instance, limit)
        network = least_network(instance, spans)
        for awake in host_ticks(instance, moments(instance, spans), 1000 + 100 * len(g.ticks), clock):
            # No solution keeps more hosts awake than it has instances running.
            impossible = awake > 1.001 * float(g.ticks @ g.instances.astype(float))
            ledger.prove(
                Bound(math.inf if impossible else instance.tick_s * (work + host.idle_watts * awake + network), limit)
            )
    for limit, seconds in ledger.turns():
        spans = windows(instance, limit)
        if np.sum(spans.latest - spans.earliest + g.ticks) * instance.network.hosts <= _EXACT_SIZE:
            solve_milp(ledger, "cpsat", limit, seconds)
    _schedules(ledger, seed=1)


def _schedules(ledger: Books, seed: int) -> None:
    instance, rng, count = ledger.instance, np.random.default_rng(seed), len(graph(ledger.instance).ticks)
    if instance.network.hosts * instance.host.cores > MAX_LANES:
        return
    for limit, seconds in ledger.turns(0.95):
        search, clock = Search(instance, windows(instance, limit), rng), ledger.clock(seconds / 10, limit)
        known = ledger.closest(limit)
        assert known is not None, "the earliest-finish schedule is in the ledger"
        plan = plan_of(instance, known.solution)
        least = search.cost(plan)
        for rival in islice(search.dispatched(), 20 * count):
            if (cost := search.cost(rival)) < least:
                plan, least = rival, cost
            if clock() >= 1:
                break
        ledger.offer(assemble(instance, plan))
        for steps, clock in ledger.runs(limit, 0.85 * seconds, 100 * count, most=5000 * count**2):
            ledger.offer(assemble(instance, search.anneal(plan, steps, clock)))
