"""Any solver that Pyomo finds, such as Gurobi."""

import logging
import math
from collections.abc import Callable
from typing import Any

import pyomo.environ as pyo
from pyomo.opt import TerminationCondition

from wattbound.core.errors import InputError
from wattbound.formulations.solvers.highs import TOLERANCE

# Solvers stop at a relative gap of about 1e-4 unless told otherwise, and each has its own name for the option.
_GAP_OPTION = {"gurobi": "MIPGap", "cplex": "mipgap", "glpk": "mipgap", "cbc": "ratioGap", "highs": "mip_rel_gap"}


def solve(name: str, model: Any, seconds: float, solved: Callable[[], None], prove: Callable[[float], None]) -> None:
    logging.getLogger("pyomo").setLevel(logging.CRITICAL)
    solver = pyo.SolverFactory(name)
    if not solver.available(exception_flag=False):
        raise InputError(f'Pyomo finds no solver "{name}". Install it, or use --solver auto, highs or cpsat.')
    options = {option: TOLERANCE for family, option in _GAP_OPTION.items() if family in name}
    results = solver.solve(model, timelimit=max(int(seconds), 1), options=options, load_solutions=False)
    condition = results.solver.termination_condition
    if condition in (TerminationCondition.infeasible, TerminationCondition.infeasibleOrUnbounded):
        prove(math.inf)
        return
    if len(results.solution) and condition != TerminationCondition.intermediateNonInteger:
        model.solutions.load_from(results)
        solved()
    bound = results.problem.lower_bound
    # Pyomo copies the solution's value into this field for some solvers, which is a bound only up to their gap.
    if isinstance(bound, int | float) and math.isfinite(bound) and condition == TerminationCondition.optimal:
        prove(bound - (2 * TOLERANCE if options else 1e-4) * abs(bound))
