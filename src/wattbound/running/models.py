"""`bound` on an exact model that its user has changed. Only the solver knows the changes, so no ledger is kept."""

import math
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Generic

import numpy as np
from pyomo.core import Objective

from wattbound.core.errors import LOG, BoundError, InputError
from wattbound.core.ledger import OPTIMAL_GAP, Found, Improvement, Status
from wattbound.core.problem import Problem
from wattbound.core.progress import progress
from wattbound.core.results import Formulation
from wattbound.core.schema import Floats, InstanceT, SolutionT
from wattbound.core.settings import Settings
from wattbound.core.threads import on_one_core
from wattbound.core.timing import counting_work, now
from wattbound.formulations.exact import GRACE_S, NAMES, back_end, heard_from, require_solver, rising, seconds_until
from wattbound.formulations.solvers.child import in_child
from wattbound.formulations.solvers.matrix import Compiled, Listener, Matrices, compile_model
from wattbound.running.bounding import Bounded, Subject, above, find_bound, finite
from wattbound.running.matching import Target

# The model's objective and the evaluator's may differ by this share, and a variable from a whole number by this much,
# through a solver's tolerances.
_AGREEMENT = 1e-5
# Where the model lacks some solutions, this share of the time goes to a bound that ignores the user's constraints.
_UNCONSTRAINED_SHARE = 0.3
_UNSTATED_WASTE = (
    "The added constraints make the model pay for something that a solution cannot state, such as a host that is awake "
    "with no task. Constrain where and when work runs, or solve the model yourself."
)
_NOT_WHOLE = (
    "This model does not hold every solution within its service limit, as no model of a tractable size does. Your "
    "changes may favour one that it lacks, so the solver's own bound proves nothing, and is not used. A model at a "
    "smaller service limit can be whole."
)


def bound_of_model(
    problem: Problem[InstanceT, SolutionT], instance: InstanceT, formulation: Formulation[SolutionT], settings: Settings
) -> Bounded[SolutionT]:
    require_solver(settings)
    search = _Search(problem, instance, formulation, settings)
    # Loading the solver takes a second that is not the time limit's.
    list(in_child(_load, (search.solver,), lambda: False))
    started = time.monotonic()
    interrupted = True
    with suppress(KeyboardInterrupt), progress("Solving the model"), counting_work(settings.by_effort):
        search.run()
        interrupted = False
    if not formulation.is_whole and search.status() != "optimal":
        LOG.warning(_NOT_WHOLE)
    best = search.best
    return Bounded(
        instance=problem.name,
        status=search.status(),
        lower_bound=finite(search.lower),
        certified_bound=None,
        proved_by=search.proved_by,
        objective=best.objective if best else None,
        service=best.service if best else None,
        gap=above(best.objective, search.lower) if best else None,
        floor=finite(search.floor),
        service_limit=finite(formulation.service_limit),
        match=None,
        solver=settings.solver,
        seconds=time.monotonic() - started,
        interrupted=interrupted,
        solution=best.solution if best else None,
        proof=None,
        subject=search.subject(),
        effort=settings.effort,
        history=search.history,
    )


class _Search(Generic[InstanceT, SolutionT]):
    """The best solution and bound so far, in the model's own objective."""

    def __init__(
        self,
        problem: Problem[InstanceT, SolutionT],
        instance: InstanceT,
        formulation: Formulation[SolutionT],
        settings: Settings,
    ) -> None:
        assert formulation.built is not None
        self._problem = problem
        self._instance = instance
        self._formulation = formulation
        self._settings = settings
        self.solver = "highs" if settings.solver == "auto" else settings.solver
        self._is_users_objective = _objective_of(formulation).expr is not formulation.built.objective
        self._compiled = _compiled(formulation, self.solver)
        self._must_be_whole = self._compiled.columns_of(*formulation.built.integers)
        self._beyond = self._compiled.columns_of(formulation.beyond)
        self.floor = -math.inf if self._is_users_objective else problem.rules.floor(instance, formulation.service_limit)
        self.lower = -math.inf
        self.proved_by = "nothing"
        self.best: Found[SolutionT] | None = None
        self.history: list[Improvement] = []
        self._began = 0.0

    def subject(self) -> Subject:
        if self._is_users_objective:
            return "your objective, relaxed" if self._is_relaxed() else "your objective"
        return "the relaxation" if self._is_relaxed() else "the objective"

    def status(self) -> Status:
        if self.best is None:
            return {math.inf: "infeasible", -math.inf: "unknown"}.get(self.lower, "bounded")  # type: ignore[return-value]
        return "optimal" if self._is_within(OPTIMAL_GAP) else "feasible"

    def run(self) -> None:
        self._began = now()
        end = self._began + self._settings.seconds
        # A relaxation's optimum may lie below the floor, and its user asks for that optimum.
        if not self._is_relaxed():
            self._prove(self.floor * (1 - OPTIMAL_GAP / 100), "the floor")
        matrices = self._compiled.matrices
        if not len(matrices.cost):
            self._offer(matrices.cost)
            self._prove(matrices.offset, "the model, which has no variables")
        elif not self._formulation.is_whole:
            self._bound_without_the_changes()
            self._solve(matrices, end, proves=False)
        elif self._beyond.any():
            # Only the model in which machines may go on past its last tick gives a bound. Its optimum seldom does so.
            self._solve(replace(matrices, upper=np.where(self._beyond, self._most_flow(), matrices.upper)), end)
            self._solve(matrices, end, proves=False)
        else:
            self._solve(matrices, end)

    def _most_flow(self) -> float:
        return float(self._compiled.matrices.upper[self._must_be_whole].max())

    def _is_relaxed(self) -> bool:
        return bool((self._must_be_whole & ~self._compiled.matrices.integer).any())

    def _is_within(self, gap: float) -> bool:
        if self.best is None:
            return self.lower == math.inf
        # An objective of the user's may have an optimum of 0, which a bound misses by the solver's tolerance.
        size = max(abs(self.best.objective), 1.0 if self._is_users_objective else 0.0)
        return self.best.objective - self.lower <= gap * size

    def _bound_without_the_changes(self) -> None:
        if self.subject() != "the objective":
            return
        settings = replace(self._settings, seconds=_UNCONSTRAINED_SHARE * self._settings.seconds)
        target = Target[InstanceT, SolutionT](self._instance, self._formulation.service_limit)
        found = find_bound(self._problem, self._instance, target, settings)
        lower = math.inf if found.lower_bound is None else found.lower_bound
        self._prove(lower, "a search without your constraints")
        if found.interrupted:
            raise KeyboardInterrupt

    def _solve(self, matrices: Matrices, end: float, *, proves: bool = True) -> None:
        enough = max(self._settings.gap or 0, OPTIMAL_GAP)

        def abandoned() -> bool:
            return self._is_within(enough) or now() > end + GRACE_S

        if abandoned():
            return
        arguments = matrices, self.solver, max(self.floor, 0), end
        with on_one_core(self._settings.threads == 1):
            for item in heard_from(_solve_in_child, arguments, abandoned):
                if not isinstance(item, float):
                    self._offer(item)
                elif proves:
                    self._prove(item, NAMES.get(self.solver, self.solver))

    def _prove(self, lower: float, by: str) -> None:
        if lower > self.lower:
            self.lower = lower
            self.proved_by = by
            self._audit()
            self.history.append(Improvement.of(now() - self._began, self.lower, self.best))

    def _offer(self, values: Floats) -> None:
        is_fractional = np.abs(values - np.rint(values))[self._must_be_whole] > _AGREEMENT
        if is_fractional.any() or np.rint(values[self._beyond]).any():
            return
        self._compiled.load(values)
        solution = self._formulation.decode()
        score = self._problem.rules.evaluate(self._instance, solution)
        if score.objective is None or score.service is None or score.service > self._formulation.service_limit:
            return
        matrices = self._compiled.matrices
        objective = float(matrices.cost @ values) + matrices.offset if self._is_users_objective else score.objective
        if self.best is None or objective < self.best.objective:
            self.best = Found(solution, objective, score.service)
            self._audit()
            self.history.append(Improvement.of(now() - self._began, self.lower, self.best))

    def _audit(self) -> None:
        if self.best is None or self.lower <= self.best.objective + 1e-12 * abs(self.lower):
            return
        if self.best.objective < self.floor * (1 - _AGREEMENT):
            raise BoundError(f"a valid solution costs {self.best.objective!r}, below the floor {self.floor!r}")
        raise InputError(_UNSTATED_WASTE)


def _objective_of(formulation: Formulation[SolutionT]) -> Objective:
    objectives = list(formulation.model.component_data_objects(Objective, active=True))
    if len(objectives) != 1:
        raise InputError(f"The model has {len(objectives)} active objectives. Deactivate all but one.")
    if not objectives[0].is_minimizing():
        raise InputError("`bound` gives a lower bound, so the objective must be minimised. Minimise its negative.")
    return objectives[0]


def _compiled(formulation: Formulation[SolutionT], solver: str) -> Compiled:
    try:
        compiled = compile_model(formulation.model)
    except ValueError as error:
        raise InputError(f"The model must stay linear: {error}") from None
    if solver == "cpsat" and not compiled.matrices.is_integral:
        raise InputError("CP-SAT needs bounded integer variables and whole coefficients. Use --solver highs.")
    return compiled


def _load(emit: object, solver: str) -> None:
    back_end(solver)


def _solve_in_child(
    emit: Callable[[Floats | float], None], matrices: Matrices, solver: str, magnitude: float, deadline: float
) -> None:
    prove = rising(emit)
    listener = Listener(emit, lambda bound: prove(bound - matrices.cancellation))
    back_end(solver)(matrices, magnitude, seconds_until(deadline), listener)
