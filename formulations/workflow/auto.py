"""The default oracle: bounds on host time, annealing for schedules, and an exact model where it is small."""

import math
from functools import partial

import numpy as np

from wattbound.core.oracle_run import OracleRun
from wattbound.core.problem import Opening
from wattbound.core.results import Bound
from wattbound.formulations.annealing import alongside
from wattbound.formulations.exact import solve_exactly, solve_milp
from wattbound.formulations.workflow.bounds.cases import Decomposition
from wattbound.formulations.workflow.bounds.certificate import certified_bound
from wattbound.formulations.workflow.bounds.stages import bound_by_shares, prove_by_prices, prove_by_stretches
from wattbound.formulations.workflow.parameters import DEFAULTS, Parameters
from wattbound.formulations.workflow.search.strategy import search
from wattbound.formulations.workflow.units import is_small
from wattbound.heuristics.workflow.methods import earliest_finish
from wattbound.problems import workflow
from wattbound.problems.workflow.graph import assemble, graph
from wattbound.problems.workflow.windows import windows

Run = OracleRun[workflow.Instance, workflow.Solution]


def opening(instance: workflow.Instance, limit: float, parameters: Parameters = DEFAULTS) -> Opening:
    spans = windows(instance, limit)
    ticks = graph(instance).ticks
    if not spans.possible:
        return Opening(None, Bound(math.inf, limit))
    if not len(ticks):
        nothing = Decomposition(np.zeros(0, np.int64), [], [], [])
        return Opening(None, certified_bound(instance, nothing, np.zeros(0), math.inf, 0.0))
    plain = bound_by_shares(instance, limit)
    variables = np.sum(spans.latest - spans.earliest + ticks, dtype=float) * instance.network.hosts
    if variables <= parameters.exact_variables or _is_compact(instance, limit, parameters):
        return Opening("exact", plain)
    return Opening("likely" if len(ticks) <= parameters.likely_tasks else None, plain)


def _is_compact(instance: workflow.Instance, limit: float, parameters: Parameters) -> bool:
    is_few = graph(instance).instances.sum() <= parameters.compact_units
    return bool(is_few) and is_small(instance, windows(instance, limit))


def auto(oracle: Run, parameters: Parameters = DEFAULTS) -> None:
    instance = oracle.instance
    if not len(graph(instance).ticks):
        oracle.ledger.offer(workflow.Solution(tasks=()))
    elif any(map(oracle.needs_proof, oracle.limits)):
        oracle.ledger.offer(assemble(instance, earliest_finish(instance)))
        alongside(oracle, partial(_bounds, oracle, parameters), partial(search, oracle, parameters))


def _bounds(oracle: Run, parameters: Parameters) -> None:
    priced = {
        limit: prove_by_prices(oracle, limit, seconds, parameters)
        for limit, seconds in oracle.turns(parameters.prices_share, proving=True)
    }
    for limit, seconds in oracle.turns():
        if oracle.aim(limit) == "exact" and _is_compact(oracle.instance, limit, parameters):
            solve_exactly(oracle, "cpsat", limit, seconds)
        elif oracle.aim(limit) == "exact":
            solve_milp(oracle, "cpsat", limit, seconds)
        elif limit in priced:
            prove_by_stretches(oracle, limit, seconds, priced[limit], parameters)
