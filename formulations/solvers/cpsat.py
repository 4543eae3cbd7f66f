"""The OR-Tools CP-SAT back end. It takes pure integer models only: with continuous variables its bound can be wrong."""

import math
from collections.abc import Callable, Mapping

import numpy as np
from ortools.sat.python import cp_model

from wattbound.core.errors import BoundError
from wattbound.core.rounding import margin
from wattbound.core.schema import Floats
from wattbound.formulations.solvers.cpsat_limits import portfolio_solver, report_work, single_solver
from wattbound.formulations.solvers.matrix import COST_ROUNDINGS, Listener, Matrices

_INFINITY = 2**62

# Reads a variable's value in a solution.
Values = Callable[[cp_model.IntVar], int]


def solve(
    matrices: Matrices, magnitude: float, seconds: float, listener: Listener, tuning: Mapping[str, object] | None = None
) -> None:
    if not matrices.is_integral:
        raise BoundError("CP-SAT needs non-negative integer variables and integer rows")
    model = cp_model.CpModel()
    x = [model.new_int_var(int(a), int(b), "") for a, b in zip(matrices.lower, matrices.upper, strict=True)]
    rows = matrices.rows
    lower = np.ceil(matrices.row_lower.clip(-_INFINITY)).astype(np.int64).tolist()
    upper = np.floor(matrices.row_upper.clip(max=_INFINITY)).astype(np.int64).tolist()
    for index in range(rows.shape[0]):
        span = slice(rows.indptr[index], rows.indptr[index + 1])
        terms = cp_model.LinearExpr.weighted_sum([x[k] for k in rows.indices[span]], rows.data[span].astype(np.int64))
        model.add_linear_constraint(terms, lower[index], upper[index])
    minimise(
        model,
        x,
        matrices.cost,
        matrices.upper,
        seconds,
        cutoff=matrices.cutoff - matrices.offset,
        on_solution=lambda value: listener.solution(np.array([value(variable) for variable in x], float)),
        on_bound=lambda bound: listener.bound(bound + matrices.offset),
        tuning=tuning,
    )


def minimise(
    model: cp_model.CpModel,
    x: list[cp_model.IntVar],
    cost: Floats,
    upper: Floats,
    seconds: float,
    *,
    cutoff: float,
    on_solution: Callable[[Values], None],
    on_bound: Callable[[float], None],
    tuning: Mapping[str, object] | None = None,
) -> None:
    """Minimise `cost @ x` over a CP-SAT model in which `0 <= x <= upper`, as far as it is below `cutoff`.

    With `tuning`, one search with those parameters takes the place of CP-SAT's portfolio.
    """
    scale = _decimal_scale(cost, upper)
    # Round down: rounding up could lift the bound above the optimum. The nudge keeps 88.9 × 10 from becoming 888.
    scaled = np.floor(cost * scale + margin(COST_ROUNDINGS, np.abs(cost * scale))).astype(np.int64)
    # Where costs cancel, the nudge and their own roundings are not small beside the objective.
    cancellation = margin(3 * COST_ROUNDINGS, 2 * float(-cost.clip(max=0) @ upper))
    model.minimize(cp_model.LinearExpr.weighted_sum(x, scaled))
    # The least whole value of the objective that is cut off.
    ceiling = math.ceil(cutoff * scale) if cutoff * scale < _INFINITY else math.inf
    if ceiling < math.inf:
        model.proto.objective.domain.extend([-_INFINITY, max(int(ceiling) - 1, -_INFINITY)])

    def prove(bound: float) -> None:
        on_bound(min(bound, ceiling) / scale - cancellation)

    class Relay(cp_model.CpSolverSolutionCallback):
        def on_solution_callback(self) -> None:
            on_solution(self.value)

    solver = single_solver(seconds) if tuning else portfolio_solver(seconds)
    for name, value in (tuning or {}).items():
        setattr(solver.parameters, name, value)
    solver.best_bound_callback = prove
    status = solver.solve(model, Relay())
    if status == cp_model.MODEL_INVALID:
        raise BoundError(f"CP-SAT refused the model: {model.validate()}")
    if status == cp_model.INFEASIBLE:
        prove(math.inf)
    elif status != cp_model.UNKNOWN:
        prove(solver.best_objective_bound)
    report_work(solver)


def _decimal_scale(cost: Floats, upper: Floats) -> float:
    """The largest power of ten at which the objective cannot overflow, or the least that makes each cost whole."""
    most = math.floor(math.log10(2**59 / max(float(np.abs(cost) @ np.maximum(upper, 1)), 1e-30)))
    for digits in range(min(most, 0), most):
        scaled = cost * 10.0**digits
        if np.allclose(scaled, np.round(scaled), rtol=margin(COST_ROUNDINGS, 1.0), atol=0):
            return 10.0**digits
    return 10.0**most
