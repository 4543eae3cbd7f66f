"""Solving a problem's exact model with a general solver, in a child process."""

import math
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

from wattbound.core.errors import LOG, unknown
from wattbound.core.ledger import Emit, Ledger
from wattbound.core.problem import Rules
from wattbound.core.results import Bound, Formulation
from wattbound.core.schema import Floats, InstanceT, SolutionT
from wattbound.formulations.solvers.child import ChildDied, in_child

if TYPE_CHECKING:
    from wattbound.formulations.solvers.matrix import Listener, Matrices

# How long a solver may take, past its limit, to hand in its last bound.
GRACE_S = 0.5
# A model is solved again once dropping the costs that no optimum pays makes its largest cost this many times smaller.
_WORTH_RESOLVING = 100
NAMES = {"highs": "HiGHS", "cpsat": "CP-SAT"}


def require_solver(name: str) -> None:
    if name not in ("auto", "highs", "cpsat") and not name.startswith("pyomo:"):
        raise unknown("solver", name, ["auto", "highs", "cpsat", "pyomo:NAME"])


def solve_exactly(ledger: Ledger[InstanceT, SolutionT], solver: str, limit: float, seconds: float) -> None:
    """Run `highs`, `cpsat` or `pyomo:NAME` at one service limit. CP-SAT gets the problem's own model, if it has one."""
    if solver == "cpsat" and ledger.problem.oracle.cpsat:
        delegate(ledger, limit, seconds, ledger.problem.oracle.cpsat, NAMES[solver])
    else:
        solve_milp(ledger, solver, limit, seconds)


def solve_milp(ledger: Ledger[InstanceT, SolutionT], solver: str, limit: float, seconds: float) -> None:
    problem = ledger.problem
    job = partial(_solve, milp=problem.oracle.milp, rules=problem.rules, solver=solver, magnitude=ledger.lower(limit))
    delegate(ledger, limit, seconds, job, NAMES.get(solver, solver))


def delegate(
    ledger: Ledger[InstanceT, SolutionT],
    limit: float,
    seconds: float,
    job: Callable[[Emit[SolutionT], InstanceT, float, float], None],
    solver: str,
) -> None:
    """Book what `job(emit, instance, limit, deadline)` emits in a child: solutions, and bounds as numbers."""
    for item in heard_from(job, (ledger.instance, limit, time.time() + seconds), given_up(ledger, limit, seconds)):
        if isinstance(item, float):
            ledger.prove(Bound(item, limit, proved_by=solver))
        else:
            ledger.offer(item)


def given_up(ledger: Ledger[InstanceT, SolutionT], limit: float, seconds: float) -> Callable[[], bool]:
    """Whether a child that was given so many seconds from now is no longer waited for."""
    end = time.monotonic() + seconds
    return lambda: ledger.finished(limit) or min(end - time.monotonic(), ledger.seconds_left()) < -GRACE_S


def heard_from(job: Callable[..., None], arguments: tuple[object, ...], abandoned: Callable[[], bool]) -> Iterator[Any]:
    """What a job emits in a child, until it ends or is abandoned."""
    try:
        yield from in_child(job, arguments, abandoned)
    except ChildDied:
        LOG.warning("A solver's process died, perhaps for lack of memory. The result is what was found without it.")


def rising(emit: Callable[[float], None]) -> Callable[[float], None]:
    """Pass on only the bounds that improve: solvers repeat theirs many times a second."""
    best = -math.inf

    def prove(bound: float) -> None:
        nonlocal best
        if bound > best:
            best = bound
            emit(float(bound))

    return prove


def _solve(
    emit: Emit[SolutionT],
    instance: InstanceT,
    limit: float,
    deadline: float,
    *,
    milp: Callable[[InstanceT, float], Formulation[SolutionT]],
    rules: Rules[InstanceT, SolutionT],
    solver: str,
    magnitude: float,
) -> None:
    from wattbound.formulations.solvers.matrix import Listener, compile_model

    formulation = milp(instance, limit)
    compiled = compile_model(formulation.model)
    matrices = compiled.matrices
    incumbent, prove = math.inf, rising(emit)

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
    solve, cancellation = back_end(solver), matrices.cancellation
    listener, model = Listener(solved, lambda bound: prove(bound - cancellation)), matrices
    while True:
        solve(model, magnitude, max(deadline - time.time(), 0.01), listener)
        # Costs far above the optimum take up the solver's precision. No optimum pays them, so solve again without.
        largest, model = abs(model.cost).max(), model.within(incumbent)
        if time.time() >= deadline or abs(model.cost).max() * _WORTH_RESOLVING >= largest:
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
