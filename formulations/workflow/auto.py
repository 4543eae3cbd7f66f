"""The default oracle: a Lagrangian bound on host time, annealing for schedules, and the MILP where it is small."""

import math

import numpy as np

from wattbound.core.ledger import Ledger
from wattbound.core.results import Bound
from wattbound.formulations.exact import solve_milp
from wattbound.formulations.workflow.bounds.cases import cases_of, decompose
from wattbound.formulations.workflow.bounds.network import least_network
from wattbound.formulations.workflow.bounds.subgradient import find_prices
from wattbound.formulations.workflow.search.annealing import search
from wattbound.heuristics.workflow.methods import earliest_finish
from wattbound.problems import workflow
from wattbound.problems.workflow.graph import assemble, graph
from wattbound.problems.workflow.windows import windows

Books = Ledger[workflow.Instance, workflow.Solution]

EXACT_VARIABLES = 5000
_PRICES_SHARE = 0.5


def auto(ledger: Books) -> None:
    for limit in ledger.limits:
        if not windows(ledger.instance, limit).possible:
            ledger.prove(Bound(math.inf, limit))
    if not all(map(ledger.settled, ledger.limits)):
        ledger.offer(assemble(ledger.instance, earliest_finish(ledger.instance)))
        ledger.together(lambda: _bounds(ledger), lambda: search(ledger, seed=0))


def _bounds(ledger: Books) -> None:
    instance, g = ledger.instance, graph(ledger.instance)
    work = workflow.work_watt_ticks(instance)
    # No solution keeps more hosts awake than it has instances running, let alone twice as many.
    impossible = 2 * float(g.ticks @ g.instances.astype(float))
    for limit, seconds in ledger.turns(_PRICES_SHARE):
        clock, spans = ledger.clock(seconds, limit), windows(instance, limit)
        network, cases = least_network(instance, spans), cases_of(instance, spans, decompose(instance, spans))
        for awake, _ in find_prices(instance, cases, 1000 + 100 * len(g.ticks), clock):
            joules = instance.tick_s * (work + instance.host.idle_watts * max(awake, 0) + network)
            ledger.prove(Bound(math.inf if awake > impossible else joules, limit))
    for limit, seconds in ledger.turns():
        spans = windows(instance, limit)
        if np.sum(spans.latest - spans.earliest + g.ticks, dtype=float) * instance.network.hosts <= EXACT_VARIABLES:
            solve_milp(ledger, "cpsat", limit, seconds)
    search(ledger, seed=1)
