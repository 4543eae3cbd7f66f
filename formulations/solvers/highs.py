"""The HiGHS back end."""

import math
from typing import Any

import highspy
import numpy as np

from wattbound.formulations.solvers.matrix import Listener, Matrices

# HiGHS prunes and rounds within tolerances, so its bounds are lowered by this share, which status "optimal" allows for.
TOLERANCE = 2e-7
_SCALED_OBJECTIVE = 1e4


def load(matrices: Matrices, scale: float = 1.0, *, relaxed: bool = False) -> Any:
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
    """`magnitude` is about the size of the optimum, or less; it sets the scale of HiGHS's absolute tolerances."""
    largest = float(np.abs(matrices.cost).max(initial=0)) or 1.0
    scale = _SCALED_OBJECTIVE / max(magnitude, largest * 1e-5)
    solver = load(matrices, scale)
    for option, value in {"time_limit": seconds, "mip_rel_gap": TOLERANCE, "mip_abs_gap": 0.0}.items():
        solver.setOptionValue(option, value)

    def prove(scaled: float) -> None:
        if math.isfinite(scaled):
            listener.bound((scaled - TOLERANCE * abs(scaled) - 1e-6) / scale)

    solver.cbMipImprovingSolution.subscribe(lambda event: listener.solution(np.array(event.data_out.mip_solution)))
    solver.cbMipInterrupt.subscribe(lambda event: prove(event.data_out.mip_dual_bound))
    solver.run()
    status, outcome = solver.getModelStatus(), highspy.HighsModelStatus
    if status == outcome.kInfeasible:
        listener.bound(math.inf)
    elif status in (outcome.kOptimal, outcome.kTimeLimit):
        info = solver.getInfo()
        if info.primal_solution_status == highspy.kSolutionStatusFeasible:
            listener.solution(np.array(solver.getSolution().col_value))
        prove(info.mip_dual_bound)
