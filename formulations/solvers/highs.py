"""The HiGHS back end."""

import math

import highspy
import numpy as np

from wattbound.formulations.solvers.matrix import TOLERANCE, Listener, Matrices


def load(matrices: Matrices, scale: float = 1.0, *, relaxed: bool = False) -> highspy.Highs:
    """A silent solver that holds the model, with its costs multiplied by `scale`."""
    solver = highspy.Highs()
    solver.setOptionValue("output_flag", False)
    rows = matrices.rows
    solver.passModel(
        len(matrices.cost),
        rows.shape[0],
        rows.nnz,
        highspy.MatrixFormat.kRowwise,
        highspy.ObjSense.kMinimize,
        matrices.offset * scale,
        matrices.cost * scale,
        matrices.lower,
        matrices.upper,
        matrices.row_lower,
        matrices.row_upper,
        rows.indptr.astype(np.int32),
        rows.indices.astype(np.int32),
        rows.data.astype(float),
        (matrices.integer & (not relaxed)).astype(np.int32),
    )
    return solver


def solve(matrices: Matrices, magnitude: float, seconds: float, listener: Listener) -> None:
    scale = matrices.scale(magnitude)
    solver = load(matrices, scale)
    for option, value in {"time_limit": seconds, "mip_rel_gap": TOLERANCE, "mip_abs_gap": 0.0}.items():
        solver.setOptionValue(option, value)

    solver.cbMipImprovingSolution.subscribe(lambda event: listener.solution(np.array(event.data_out.mip_solution)))
    solver.cbMipInterrupt.subscribe(lambda event: listener.scaled_bound(event.data_out.mip_dual_bound, scale))
    solver.run()
    status, outcome = solver.getModelStatus(), highspy.HighsModelStatus
    if status == outcome.kInfeasible:
        listener.bound(math.inf)
    elif status in (outcome.kOptimal, outcome.kTimeLimit):
        info = solver.getInfo()
        if info.primal_solution_status == highspy.kSolutionStatusFeasible:
            listener.solution(np.array(solver.getSolution().col_value))
        if matrices.integer.any():
            listener.scaled_bound(info.mip_dual_bound, scale)
        elif status == outcome.kOptimal:
            listener.scaled_bound(info.objective_function_value, scale)
