"""The HiGHS back end."""

import math

import highspy
import numpy as np

from wattbound.core.timing import current_pace, now, spend
from wattbound.formulations.solvers.matrix import TOLERANCE, Listener, Matrices

# Seconds of work for each nonzero: up to the first callback, and from one to the next at the root and in the tree.
# Callbacks do not tell the simplex iterations of a search, but they come at the same points of it on every run.
_FIRST_S = 1e-5
_ROOT_S = 6e-6
_TREE_S = 1e-6
# The same for an iteration on a model with no integers, which has no such callbacks.
_ITERATION_S = 1e-8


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
    solver.setOptionValue("mip_rel_gap", TOLERANCE)
    solver.setOptionValue("mip_abs_gap", 0.0)
    cutoff = matrices.cutoff * scale if matrices.integer.any() else math.inf
    solver.setOptionValue("objective_bound", cutoff)

    def prove(scaled: float) -> None:
        listener.scaled_bound(min(scaled, cutoff), scale)

    solver.cbMipImprovingSolution.subscribe(lambda event: listener.solution(np.array(event.data_out.mip_solution)))
    solver.cbMipInterrupt.subscribe(lambda event: prove(event.data_out.mip_dual_bound))
    if not _run(solver, max(matrices.rows.nnz, 1), seconds):
        return
    status = solver.getModelStatus()
    outcome = highspy.HighsModelStatus
    if status == outcome.kInfeasible and cutoff < math.inf:
        prove(cutoff)
    elif status == outcome.kInfeasible:
        listener.bound(math.inf)
    elif status in (outcome.kOptimal, outcome.kTimeLimit, outcome.kInterrupt):
        info = solver.getInfo()
        if info.primal_solution_status == highspy.kSolutionStatusFeasible:
            listener.solution(np.array(solver.getSolution().col_value))
        if matrices.integer.any():
            prove(info.mip_dual_bound)
        elif status == outcome.kOptimal:
            prove(info.objective_function_value)


def _run(solver: highspy.Highs, nonzeros: int, seconds: float) -> bool:
    """Returns False if there was no time to begin. On one core, others take their turns during the callbacks."""
    pace = current_pace()
    deadline = now() + seconds

    def report(event: highspy.HighsCallbackEvent) -> None:
        spend(nonzeros * (_TREE_S if event.data_out.mip_node_count else _ROOT_S))
        if now() >= deadline:
            event.interrupt()

    if pace.counts_work:
        if _FIRST_S * nonzeros > seconds:
            return False
        spend(_FIRST_S * nonzeros)
        solver.setOptionValue("simplex_iteration_limit", int(min(seconds / _ITERATION_S / nonzeros, 2**31 - 1)))
    else:
        solver.setOptionValue("time_limit", seconds)
    if pace.is_one_core:
        solver.setOptionValue("threads", 1)
        solver.cbMipInterrupt.subscribe(report)
    # HiGHS keeps the threads of its last run in this process, and refuses another number.
    highspy.Highs.resetGlobalScheduler(True)
    solver.run()
    return True
