"""The default oracle: multipliers first, then a search that they guide, and HiGHS where the instance is small."""

import math
from functools import partial

import numpy as np

from wattbound.core.errors import Stuck
from wattbound.core.problem import Opening
from wattbound.core.results import Bound
from wattbound.core.timing import now
from wattbound.formulations.batch.bounds import relaxation
from wattbound.formulations.batch.bounds.certificate import certified_bound
from wattbound.formulations.batch.bounds.multipliers import Multipliers
from wattbound.formulations.batch.extent import extent
from wattbound.formulations.batch.narrowing import Narrowing, Run
from wattbound.formulations.batch.parameters import DEFAULTS, Parameters
from wattbound.formulations.exact import solve_exactly
from wattbound.heuristics.batch.methods import simulate
from wattbound.problems import batch
from wattbound.problems.batch.switching import with_ideal_switching

_HEAD_START_SHARE = 0.3


def opening(instance: batch.Instance, limit: float, parameters: Parameters = DEFAULTS) -> Opening:
    if _has_a_job_with_no_mode(instance):
        return Opening(None, Bound(math.inf, math.inf))
    nothing = Multipliers.none(instance)
    plain = certified_bound(instance, nothing, limit, relaxation.value(instance, nothing, limit))
    is_small = extent(instance, limit).variables <= parameters.exact_variables
    return Opening("exact" if is_small else None, plain)


def auto(oracle: Run, parameters: Parameters = DEFAULTS) -> None:
    """If it is called again, it goes on where it left off."""
    if _has_a_job_with_no_mode(oracle.instance):
        return
    if oracle.times_opened == 1:
        _offer_a_first_solution(oracle)
    for limit, seconds in oracle.turns(proving=True):
        _take_a_turn(oracle, limit, seconds, parameters)


def _take_a_turn(oracle: Run, limit: float, seconds: float, parameters: Parameters) -> None:
    end = now() + seconds
    is_exact = oracle.aim(limit) == "exact"
    works = []
    if oracle.instance.jobs:
        narrowing = oracle.kept.setdefault(limit, Narrowing(oracle, limit, parameters))
        if is_exact:
            # HiGHS is slow to start, and gains from a good schedule to beat.
            narrowing.go_on(min(parameters.head_start_s * len(oracle.instance.jobs), _HEAD_START_SHARE * seconds))
        works.append(partial(narrowing.go_on, end - now()))
    if is_exact and not oracle.finished(limit):
        works.append(partial(solve_exactly, oracle, "highs", limit, end - now()))
    oracle.together(*works)


def _has_a_job_with_no_mode(instance: batch.Instance) -> bool:
    return bool((np.diff(batch.mode_table(instance).first) == 0).any())


def _offer_a_first_solution(oracle: Run) -> None:
    """The starts of the closest known solution, or else EASY's, with ideal switching."""
    instance = oracle.instance
    known = oracle.ledger.closest(oracle.limits[0])
    try:
        solution = known.solution if known else simulate(instance, "easy", None).solution()
    except Stuck:
        return
    if known or batch.evaluate(instance, solution).objective is not None:
        oracle.ledger.offer(with_ideal_switching(instance, batch.schedule_of(instance, solution)))
