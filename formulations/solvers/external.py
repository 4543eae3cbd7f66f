"""The back end for any solver that Pyomo finds, such as Gurobi, CBC or GLPK."""

import logging
import math
import subprocess
import time

import numpy as np
import pyomo.environ as pyo
from pyomo.common.tempfiles import TempfileManager
from pyomo.core.expr import LinearExpression
from pyomo.opt import SolverResults, TerminationCondition

from wattbound.core.errors import InputError
from wattbound.formulations.solvers.child import scratch_folder
from wattbound.formulations.solvers.matrix import TOLERANCE, Listener, Matrices

# Solvers stop at a relative gap of about 1e-4 unless told otherwise, and each has its own name for the option.
_GAP_OPTION = {
    "gurobi": "MIPGap",
    "cplex": "mipgap",
    "glpk": "mipgap",
    "cbc": "ratioGap",
    "highs": "mip_rel_gap",
    "scip": "limits/gap",
}
_USUAL_GAP = 1e-4
# The solver gets this share of the time, less so many times what building its model took: writing that out and reading
# the answer take as long again, and a solver that is stopped hands in nothing.
_TIME_SHARE, _HANDOVERS = 0.8, 3
_INFEASIBLE = (TerminationCondition.infeasible, TerminationCondition.infeasibleOrUnbounded)
_FAILED = (
    TerminationCondition.error,
    TerminationCondition.internalSolverError,
    TerminationCondition.invalidProblem,
    TerminationCondition.licensingProblems,
    TerminationCondition.solverFailure,
)


def solve(name: str, matrices: Matrices, magnitude: float, seconds: float, listener: Listener) -> None:
    logging.getLogger("pyomo").setLevel(logging.CRITICAL)
    started = time.monotonic()
    scale = matrices.scale(magnitude)
    model = _model(matrices, scale)
    options = {option: TOLERANCE for family, option in _GAP_OPTION.items() if family in name}
    limit = max(int(_TIME_SHARE * seconds - _HANDOVERS * (time.monotonic() - started)), 1)
    started = time.monotonic()
    results = _results(name, model, limit, options)
    condition = results.solver.termination_condition
    if condition in _INFEASIBLE:
        # CBC also says so when its time runs out in preprocessing.
        if time.monotonic() - started < limit:
            listener.bound(math.inf)
        return
    incumbent = math.inf
    if len(results.solution) and condition != TerminationCondition.intermediateNonInteger:
        model.solutions.load_from(results)
        listener.solution(values := np.array([variable.value or 0.0 for variable in model.x.values()]))
        incumbent = scale * float(matrices.cost @ values + matrices.offset)
    stated = (results.problem.lower_bound, getattr(results.solver, "dual_bound", None))
    bounds = [bound for bound in stated if isinstance(bound, int | float) and math.isfinite(bound)]
    if condition == TerminationCondition.optimal:
        listener.scaled_bound(min([incumbent, *bounds]), scale, 2 * TOLERANCE if options else _USUAL_GAP)
    elif bounds and min(bounds) < incumbent - _USUAL_GAP * abs(min(bounds)):
        # For some solvers Pyomo copies the solution's value into these fields, and that is no bound. It reads others
        # from a log, where they are rounded.
        listener.scaled_bound(min(bounds), scale, _USUAL_GAP)


def _results(name: str, model: pyo.ConcreteModel, seconds: int, options: dict[str, float]) -> SolverResults:
    TempfileManager.tempdir = str(scratch_folder())
    solver = pyo.SolverFactory(name)
    if not solver.available(exception_flag=False):
        raise InputError(f'Pyomo finds no solver "{name}". Install it, or use --solver auto, highs or cpsat.')
    try:
        results = solver.solve(model, timelimit=seconds, options=options, load_solutions=False)
        if results.solver.termination_condition in _FAILED:
            raise RuntimeError(results.solver.termination_condition)
    except subprocess.TimeoutExpired:
        return SolverResults()
    except Exception as error:
        raise InputError(f'The solver "{name}" failed ({error!s:.200}). Check it, or use --solver auto.') from None
    return results


def _model(matrices: Matrices, scale: float) -> pyo.ConcreteModel:
    """The matrices as a Pyomo model again, with the objective scaled."""
    model = pyo.ConcreteModel()
    model.x = pyo.Var(
        range(len(matrices.cost)),
        domain=lambda m, k: pyo.Integers if matrices.integer[k] else pyo.Reals,
        bounds=lambda m, k: (float(matrices.lower[k]), float(matrices.upper[k])),
    )
    x = list(model.x.values())
    rows = matrices.rows

    def row(m: pyo.ConcreteModel, index: int) -> object:
        span = slice(rows.indptr[index], rows.indptr[index + 1])
        terms = LinearExpression(linear_coefs=rows.data[span].tolist(), linear_vars=[x[k] for k in rows.indices[span]])
        low = float(matrices.row_lower[index])
        high = float(matrices.row_upper[index])
        return terms == low if low == high else (low, terms, high)

    model.rows = pyo.Constraint(range(rows.shape[0]), rule=row)
    costs = (scale * matrices.cost).tolist()
    model.objective = pyo.Objective(
        expr=LinearExpression(constant=scale * matrices.offset, linear_coefs=costs, linear_vars=x)
    )
    return model
