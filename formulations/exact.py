"""Solving a problem's exact model with a general solver, in a child process."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from wattbound.core.errors import LOG, InputError, unknown
from wattbound.core.ledger import Emit
from wattbound.core.oracle_run import OracleRun
from wattbound.core.problem import Rules
from wattbound.core.results import Bound, Formulation
from wattbound.core.schema import Floats, InstanceT, SolutionT
from wattbound.core.settings import Settings
from wattbound.core.timing import current_pace, now, spend
from wattbound.formulations.solvers.child import ChildDied, in_child

if TYPE_CHECKING:
    from wattbound.formulations.solvers.matrix import Listener, Matrices

# How long a solver may take, past its limit, to hand in its last bound.
GRACE_S = 0.5
# A model is solved again once dropping the costs that no optimum pays makes its largest cost this many times smaller.
_WORTH_RESOLVING = 100
# Seconds of work to hand a model over, and for each of its nonzeros to build it.
_HANDOVER_S, _NONZERO_S = 0.02, 4e-6
# A solver looks only for solutions that beat the best by this share. "Optimal" allows for it.
_WORTH_FINDING = 1e-7
NAMES = {"highs": "HiGHS", "cpsat": "CP-SAT"}


def require_solver(settings: Settings) -> None:
    name = settings.solver
    if name not in ("auto", "highs", "cpsat") and not name.startswith("pyomo:"):
        raise unknown("solver", name, ["auto", "highs", "cpsat", "pyomo:NAME"])
    if settings.by_effort and name.startswith("pyomo:"):
        raise InputError(f"--effort cannot count the work of {name}. Use --time-limit, or --solver highs or cpsat.")


def solve_exactly(oracle: OracleRun[InstanceT, SolutionT], solver: str, limit: float, seconds: float) -> None:
    """Run `highs`, `cpsat` or `pyomo:NAME` at one service limit. CP-SAT gets the problem's own model, if it has one."""
    if solver == "cpsat" and oracle.problem.oracle.cpsat:
        job = partial(oracle.problem.oracle.cpsat, cutoff=cutoff_of(oracle, limit))
        delegate(oracle, limit, seconds, job, NAMES[solver])
    else:
        solve_milp(oracle, solver, limit, seconds)


def solve_milp(oracle: OracleRun[InstanceT, SolutionT], solver: str, limit: float, seconds: float) -> None:
    problem = oracle.problem
    job = partial(
        solve_model,
        milp=problem.oracle.milp if solver == "cpsat" else problem.oracle.compact or problem.oracle.milp,
        rules=problem.rules,
        solver=solver,
        magnitude=oracle.ledger.lower(limit),
        cutoff=cutoff_of(oracle, limit),
    )
    delegate(oracle, limit, seconds, job, NAMES.get(solver, solver))


def cutoff_of(oracle: OracleRun[InstanceT, SolutionT], limit: float) -> float:
    """What a solver must beat: just less than the best solution so far."""
    best = oracle.ledger.best(limit)
    return best.objective * (1 - _WORTH_FINDING) if best else math.inf


def delegate(
    oracle: OracleRun[InstanceT, SolutionT],
    limit: float,
    seconds: float,
    job: Callable[[Emit[SolutionT], InstanceT, float, float], None],
    solver: str,
) -> None:
    """Book what `job(emit, instance, limit, deadline)` emits in a child: solutions, and bounds as numbers."""
    for item in heard_within(oracle, limit, seconds, job, oracle.instance, limit):
        if isinstance(item, float):
            oracle.ledger.prove(Bound(item, limit, proved_by=solver))
        else:
            oracle.ledger.offer(item)


def heard_within(
    oracle: OracleRun[InstanceT, SolutionT], limit: float, seconds: float, job: Callable[..., None], *arguments: object
) -> Iterator[Any]:
    """What `job(emit, *arguments, deadline)` emits in a child, while the limit is open. `deadline` is by `now()`."""
    deadline = now() + seconds

    def is_useless() -> bool:
        return oracle.finished(limit) or min(deadline - now(), oracle.seconds_left()) < -GRACE_S

    return heard_from(job, (*arguments, deadline), is_useless, lambda: oracle.interrupted)


def heard_from(
    job: Callable[..., None],
    arguments: tuple[object, ...],
    is_useless: Callable[[], bool],
    is_interrupted: Callable[[], bool] = lambda: False,
) -> Iterator[Any]:
    """What a job emits in a child, until it ends or is useless.

    Under `--effort`, only Ctrl-C kills the child, as the moment of a kill would decide what was heard.
    """
    abandoned = is_interrupted if current_pace().counts_work else is_useless
    try:
        yield from in_child(job, arguments, abandoned, is_useless)
    except ChildDied:
        LOG.warning("A solver's process died, perhaps for lack of memory. The result is what was found without it.")


def seconds_until(deadline: float) -> float:
    """A solver's time limit, which must be positive."""
    return max(deadline - now(), 0.01)


def rising(emit: Callable[[float], None]) -> Callable[[float], None]:
    """Pass on only the bounds that improve: solvers repeat theirs many times a second."""
    best = -math.inf

    def prove(bound: float) -> None:
        nonlocal best
        if bound > best:
            best = bound
            emit(float(bound))

    return prove


def solve_model(
    emit: Emit[SolutionT],
    instance: InstanceT,
    limit: float,
    deadline: float,
    *,
    milp: Callable[[InstanceT, float], Formulation[SolutionT]],
    rules: Rules[InstanceT, SolutionT],
    solver: str,
    magnitude: float = 0.0,
    cutoff: float = math.inf,
    **options: Any,
) -> None:
    """In a child: build the model, and emit the solver's solutions and bounds. `options` are its back end's."""
    from wattbound.formulations.solvers.matrix import Listener, compile_model

    formulation = milp(instance, limit)
    compiled = compile_model(formulation.model)
    matrices = compiled.matrices
    spend(_HANDOVER_S + _NONZERO_S * matrices.rows.nnz)
    incumbent = cutoff
    prove = rising(emit)

    def solved(values: Floats) -> None:
        """A solver meets its rows only within tolerances, so the evaluator has the last word on its solution."""
        nonlocal incumbent
        compiled.load(values)
        score = rules.evaluate(instance, solution := formulation.decode())
        if score.objective is not None and score.service is not None:
            emit(solution)
            incumbent = min(incumbent, score.objective if score.service <= limit else math.inf)

    if len(matrices.cost) == 0:
        solved(matrices.cost)
        emit(matrices.offset)
        return
    solve = back_end(solver)
    cancellation = matrices.cancellation
    listener = Listener(solved, lambda bound: prove(bound - cancellation))
    model = replace(matrices.within(cutoff), cutoff=cutoff)
    while True:
        solve(model, magnitude, seconds_until(deadline), listener, **options)
        # Costs far above the optimum take up the solver's precision. No optimum pays them, so solve again without.
        largest = abs(model.cost).max()
        model = model.within(incumbent)
        if now() >= deadline or abs(model.cost).max() * _WORTH_RESOLVING >= largest:
            return


def back_end(solver: str) -> "Callable[[Matrices, float, float, Listener], None]":
    if solver == "highs":
        from wattbound.formulations.solvers import highs

        return highs.solve
    if solver == "cpsat":
        from wattbound.formulations.solvers import cpsat

        return cpsat.solve
    from wattbound.formulations.solvers import external

    return partial(external.solve, solver.removeprefix("pyomo:"))
