"""The default oracle: bounds on host time, annealing for schedules, and the MILP where it is small."""

import math
from functools import partial

import numpy as np

from wattbound.core.ledger import Ledger
from wattbound.core.results import Bound
from wattbound.formulations.annealing import alongside
from wattbound.formulations.exact import solve_milp
from wattbound.formulations.workflow.bounds.cases import Decomposition
from wattbound.formulations.workflow.bounds.certificate import certified_bound
from wattbound.formulations.workflow.bounds.stages import prove_by_prices, prove_by_shares, prove_by_stretches
from wattbound.formulations.workflow.search.strategy import search
from wattbound.heuristics.workflow.methods import earliest_finish
from wattbound.problems import workflow
from wattbound.problems.workflow.graph import assemble, graph
from wattbound.problems.workflow.windows import windows

Books = Ledger[workflow.Instance, workflow.Solution]

EXACT_VARIABLES = 5000
# Up to this many tasks, the bounds often meet the best schedule.
_LIKELY_TASKS = 100
_PRICES_SHARE = 0.3


def auto(ledger: Books) -> None:
    for limit in ledger.limits:
        if not windows(ledger.instance, limit).possible:
            ledger.prove(Bound(math.inf, limit))
    if not len(graph(ledger.instance).ticks):
        nothing = Decomposition(np.zeros(0, np.int64), [], [], [])
        ledger.prove(certified_bound(ledger.instance, nothing, np.zeros(0), math.inf, 0.0))
        ledger.offer(workflow.Solution(tasks=()))
    elif any(map(ledger.needs_proof, ledger.limits)):
        ledger.offer(assemble(ledger.instance, earliest_finish(ledger.instance)))
        for limit in ledger.limits:
            if _is_small(ledger.instance, limit) or len(graph(ledger.instance).ticks) <= _LIKELY_TASKS:
                ledger.aim_at_proof(limit, "exact" if _is_small(ledger.instance, limit) else "likely")
        alongside(ledger, partial(_bounds, ledger), partial(search, ledger))


def _is_small(instance: workflow.Instance, limit: float) -> bool:
    spans, ticks = windows(instance, limit), graph(instance).ticks
    return bool(np.sum(spans.latest - spans.earliest + ticks, dtype=float) * instance.network.hosts <= EXACT_VARIABLES)


def _bounds(ledger: Books) -> None:
    for limit in filter(ledger.needs_proof, ledger.limits):
        prove_by_shares(ledger, limit)
    priced = {limit: prove_by_prices(ledger, limit, own) for limit, own in ledger.turns(_PRICES_SHARE, proving=True)}
    for limit, seconds in ledger.turns():
        if _is_small(ledger.instance, limit):
            solve_milp(ledger, "cpsat", limit, seconds)
        elif limit in priced:
            prove_by_stretches(ledger, limit, seconds, priced[limit])
