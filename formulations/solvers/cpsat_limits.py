"""CP-SAT's limits in time and in cores. It cannot pause, so on one core it takes its share of the time in one turn."""

from ortools.sat.python import cp_model

from wattbound.core.timing import current_pace, spend

# CP-SAT gives each worker another strategy. With fewer, the ones that prove bounds are left out.
_WORKERS = 8
# Seconds of work for one run, and for each unit of CP-SAT's deterministic time.
_RUN_S, _UNIT_S = 0.02, 1.3


def single_solver(seconds: float) -> cp_model.CpSolver:
    """One worker, with one strategy."""
    solver = cp_model.CpSolver()
    pace = current_pace()
    solver.parameters.num_workers = 1
    # In OR-Tools 9.15 this part of presolve adds coefficients in 32 bits, and so can cut off the optimum (issue 5293).
    solver.parameters.presolve_inclusion_work_limit = 0
    if pace.counts_work:
        solver.parameters.max_deterministic_time = seconds * pace.core_share() / _UNIT_S
    else:
        solver.parameters.max_time_in_seconds = seconds * pace.core_share()
    return solver


def portfolio_solver(seconds: float) -> cp_model.CpSolver:
    """Many strategies: side by side or, on one core, by turns."""
    solver = single_solver(seconds)
    if current_pace().is_one_core:
        solver.parameters.interleave_search = True
    else:
        solver.parameters.num_workers = _WORKERS
    return solver


def report_work(solver: cp_model.CpSolver) -> None:
    """Call this once the results are handed in."""
    spend(_RUN_S + _UNIT_S * solver.deterministic_time)
