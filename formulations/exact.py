"""Solving a problem's exact model with a general solver, in a child process."""

import math
import time
from collections.abc import Callable
from importlib import import_module
from typing import Any

from wattbound.core.errors import unknown
from wattbound.core.ledger import Ledger
from wattbound.core.problem import Bound, Formulation
from wattbound.core.schema import Floats
from wattbound.formulations.solvers.child import in_child

# How long a solver may take, past its limit, to hand in its last bound.
_GRACE_S = 0.5

Emit = Callable[[Any], None]


def require_solver(name: str) -> None:
    if name not in ("auto", "highs", "cpsat") and not name.startswith("pyomo:"):
        raise unknown("solver", name, ["auto", "highs", "cpsat", "pyomo:NAME"])


def solve_exactly(ledger: Ledger[Any, Any], solver: str, limit: float, seconds: float) -> None:
    """Run `highs`, `cpsat` or `pyomo:NAME` at one service limit. CP-SAT gets the problem's own model, if it has one."""
    if solver == "cpsat" and ledger.problem.cpsat:
        delegate(ledger, limit, seconds, ledger.problem.cpsat)
    else:
        solve_milp(ledger, solver, limit, seconds)


def solve_milp(ledger: Ledger[Any, Any], solver: str, limit: float, seconds: float) -> None:
    delegate(ledger, limit, seconds, _solve, ledger.problem.milp, solver, ledger.lower(limit))


def delegate(ledger: Ledger[Any, Any], limit: float, seconds: float, job: Callable[..., None], *extra: Any) -> None:
    """Book what `job(emit, instance, limit, deadline, *extra)` emits in a child: solutions, and bounds as numbers."""
    end = time.monotonic() + seconds

    def abandoned() -> bool:
        return ledger.settled(limit) or min(end - time.monotonic(), ledger.seconds_left()) < -_GRACE_S

    for item in in_child(job, (ledger.instance, limit, time.time() + seconds, *extra), abandoned):
        if isinstance(item, float):
            ledger.prove(Bound(item, limit))
        else:
            ledger.offer(item)


def rising(emit: Emit) -> Callable[[float], None]:
    """Pass on only the bounds that improve: solvers repeat theirs many times a second."""
    best = -math.inf

    def prove(bound: float) -> None:
        nonlocal best
        if bound > best:
            best = bound
            emit(float(bound))

    return prove


def _solve(
    emit: Emit,
    instance: Any,
    limit: float,
    deadline: float,
    milp: Callable[[Any, float], Formulation[Any]],
    solver: str,
    magnitude: float,
) -> None:
    formulation = milp(instance, limit)
    if solver.startswith("pyomo:"):
        from wattbound.formulations.solvers import external

        name, seconds = solver.removeprefix("pyomo:"), deadline - time.time()
        external.solve(name, formulation.model, seconds, lambda: emit(formulation.decode()), rising(emit))
        return

    from wattbound.formulations.solvers.matrix import Listener, compile_model

    matrices, load = compile_model(formulation.model)

    objectives, prove = [], rising(emit)

    def solved(values: Floats) -> None:
        load(values)
        emit(formulation.decode())
        objectives.append(float(matrices.cost @ values.round()) + matrices.offset)

    if len(matrices.cost) == 0:
        solved(matrices.cost)
        emit(matrices.offset)
        return
    back_end, slack = import_module(f"wattbound.formulations.solvers.{solver}"), matrices.cancellation
    listener, model = Listener(solved, lambda bound: prove(bound - slack)), matrices
    while True:
        back_end.solve(model, magnitude, max(deadline - time.time(), 0.01), listener)
        # Costs far above the optimum take up the solver's precision. No optimum pays them, so solve again without.
        largest, model = abs(model.cost).max(), model.within(min(objectives, default=math.inf))
        if time.time() >= deadline or abs(model.cost).max() * 100 >= largest:
            return
