"""The back end for any solver that Pyomo finds, such as Gurobi, CBC or GLPK."""

import logging
import math

import numpy as np
import pyomo.environ as pyo
from pyomo.core.expr import LinearExpression
from pyomo.opt import TerminationCondition

from wattbound.core.errors import InputError
from wattbound.formulations.solvers.matrix import TOLERANCE, Listener, Matrices

# Solvers stop at a relative gap of about 1e-4 unless told otherwise, and each has its own name for the option.
_GAP_OPTION = {"gurobi": "MIPGap", "cplex": "mipgap", "glpk": "mipgap", "cbc": "ratioGap", "highs": "mip_rel_gap"}
_USUAL_GAP = 1e-4


def solve(name: str, matrices: Matrices, magnitude: float, seconds: float, listener: Listener) -> None:
    logging.getLogger("pyomo").setLevel(logging.CRITICAL)
    solver = pyo.SolverFactory(name)
    if not solver.available(exception_flag=False):
        raise InputError(f'Pyomo finds no solver "{name}". Install it, or use --solver auto, highs or cpsat.')
    scale = matrices.scale(magnitude)
    model = _model(matrices, scale)
    options = {option: TOLERANCE for family, option in _GAP_OPTION.items() if family in name}
    results = solver.solve(model, timelimit=max(int(seconds), 1), options=options, load_solutions=False)
    condition = results.solver.termination_condition
    if condition in (TerminationCondition.infeasible, TerminationCondition.infeasibleOrUnbounded):
        listener.bound(math.inf)
        return
    if len(results.solution) and condition != TerminationCondition.intermediateNonInteger:
        model.solutions.load_from(results)
        listener.solution(np.array([variable.value or 0.0 for variable in model.x.values()]))
    bound = results.problem.lower_bound
    # Pyomo copies the solution's value into this field for some solvers, which is a bound only up to their gap.
    if isinstance(bound, int | float) and math.isfinite(bound) and condition == TerminationCondition.optimal:
        listener.scaled_bound(bound, scale, 2 * TOLERANCE if options else _USUAL_GAP)


def _model(matrices: Matrices, scale: float) -> pyo.ConcreteModel:
    """The matrices as a Pyomo model again, with the objective scaled."""
    model = pyo.ConcreteModel()
    model.x = pyo.Var(
        range(len(matrices.cost)),
        domain=lambda m, k: pyo.Integers if matrices.integer[k] else pyo.Reals,
        bounds=lambda m, k: (float(matrices.lower[k]), float(matrices.upper[k])),
    )
    x, rows = list(model.x.values()), matrices.rows

    def row(m: pyo.ConcreteModel, index: int) -> object:
        span = slice(rows.indptr[index], rows.indptr[index + 1])
        terms = LinearExpression(linear_coefs=rows.data[span].tolist(), linear_vars=[x[k] for k in rows.indices[span]])
        low, high = float(matrices.row_lower[index]), float(matrices.row_upper[index])
        return terms == low if low == high else (low, terms, high)

    model.rows = pyo.Constraint(range(rows.shape[0]), rule=row)
    costs = (scale * matrices.cost).tolist()
    model.objective = pyo.Objective(
        expr=LinearExpression(constant=scale * matrices.offset, linear_coefs=costs, linear_vars=x)
    )
    return model
