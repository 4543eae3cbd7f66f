"""Solving an exact model to which the user has added constraints."""

import time
from collections.abc import Callable

from pyomo.core import Objective

from wattbound.core.errors import BelowTheBound, InputError
from wattbound.core.ledger import Ledger
from wattbound.core.results import Bound, Formulation
from wattbound.core.schema import Floats, InstanceT, SolutionT
from wattbound.formulations.exact import NAMES, back_end, heard_from, rising
from wattbound.formulations.solvers.child import in_child
from wattbound.formulations.solvers.matrix import Listener, Matrices, compile_model

# The model's objective and the evaluator's may differ by this share, through a solver's tolerances.
_AGREEMENT = 1e-5


def start_solver(solver: str) -> None:
    """Load the solver in a child, which takes a second that is not the time limit's."""
    list(in_child(_load, (_chosen(solver),), lambda: False))


def _chosen(solver: str) -> str:
    return "highs" if solver == "auto" else solver


def _load(emit: object, solver: str) -> None:
    back_end(solver)


def solve_constrained(ledger: Ledger[InstanceT, SolutionT], formulation: Formulation[SolutionT]) -> None:
    """Only the solver knows the added constraints, so every solution comes from it."""
    try:
        _follow_solver(ledger, formulation)
    except BelowTheBound:
        # No constraint of the user's can explain a solution below the floor.
        if (best := ledger.best(limit := ledger.limits[0])) and best.objective < ledger.floors[limit] * (
            1 - _AGREEMENT
        ):
            raise
        raise InputError(
            "The added constraints make the model pay for something that a solution cannot state, such as a host that "
            "is awake with no task. Constrain where and when work runs, or solve the model yourself."
        ) from None


def _follow_solver(ledger: Ledger[InstanceT, SolutionT], formulation: Formulation[SolutionT]) -> None:
    model, limit = formulation.model, ledger.limits[0]
    if [objective.name for objective in model.component_data_objects(Objective, active=True)] != ["objective"]:
        raise InputError("The model's objective has been changed. Add only constraints and variables.")
    try:
        matrices, load = compile_model(model)
    except ValueError as error:
        raise InputError(f"The model must stay linear: {error}") from None
    solver = _chosen(ledger.settings.solver)
    if solver == "cpsat" and not matrices.is_whole:
        raise InputError("CP-SAT needs bounded integer variables and whole coefficients. Use --solver highs.")
    ledger.aim_at_proof(limit, "exact")
    arguments = matrices, solver, ledger.lower(limit), time.time() + ledger.seconds_left()
    for item in heard_from(ledger, limit, ledger.seconds_left(), _solve, arguments):
        if isinstance(item, float):
            ledger.prove(Bound(item, limit, proved_by=NAMES.get(solver, solver)))
            continue
        load(item)
        score = ledger.problem.rules.evaluate(ledger.instance, solution := formulation.decode())
        if score.objective is not None and score.service is not None and score.service <= limit:
            stated = float(matrices.cost @ item) + matrices.offset
            if stated < score.objective * (1 - _AGREEMENT) or (model.objective.sense != 1):
                raise InputError("The model's objective has been changed. Add only constraints and variables.")
            ledger.offer(solution)


def _solve(
    emit: Callable[[Floats | float], None], matrices: Matrices, solver: str, magnitude: float, deadline: float
) -> None:
    prove = rising(emit)
    listener = Listener(emit, lambda bound: prove(bound - matrices.cancellation))
    back_end(solver)(matrices, magnitude, max(deadline - time.time(), 0.01), listener)
