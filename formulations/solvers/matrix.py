"""A Pyomo model as matrices: the bridge that HiGHS and CP-SAT share."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from pyomo.common.errors import InfeasibleConstraintException
from pyomo.core import ConcreteModel, Constraint, Objective
from pyomo.repn.plugins.standard_form import LinearStandardFormCompiler, StandardFormFormat
from scipy.sparse import csr_array

from wattbound.core.rounding import margin
from wattbound.core.schema import Flags, Floats
from wattbound.formulations.modelling import row

# Solvers prune and round within tolerances, so their bounds are lowered by this share, which "optimal" allows for.
TOLERANCE = 2e-7
# Their tolerances are absolute, of up to this much. So the optimum is scaled to about the second figure, as far as
# that keeps the largest cost within the third.
_ABSOLUTE_TOLERANCE = 1e-6
_SCALED_OPTIMUM = 1e4
_SCALED_LARGEST_COST = 1e9
# The most roundings that a model's builder takes for one cost.
COST_ROUNDINGS = 16


@dataclass(frozen=True)
class Matrices:
    """Minimise `cost @ x + offset`, with `row_lower <= rows @ x <= row_upper` and `lower <= x <= upper`.

    A solver may ignore all that costs `cutoff` or more. Its bound is then at most the cutoff.
    """

    cost: Floats
    offset: float
    rows: csr_array
    row_lower: Floats
    row_upper: Floats
    lower: Floats
    upper: Floats
    integer: Flags
    cutoff: float = math.inf

    @property
    def cancellation(self) -> float:
        """What rounding could add to a bound, where negative costs cancel a large offset.

        The magnitude of the objective is its value plus twice its negative part, and the offset is a sum with up to a
        term for each variable.
        """
        bounded = (self.cost < 0) & np.isfinite(self.upper)
        negative = float(-self.cost[bounded] @ np.abs(self.upper[bounded]))
        return margin(len(self.cost) + COST_ROUNDINGS, 2 * negative)

    @property
    def is_integral(self) -> bool:
        """Whether CP-SAT can take it."""
        bounded = (self.lower >= 0).all() and np.isfinite(self.upper).all()
        return bool(self.integer.all() and bounded and not (self.rows.data % 1).any())

    def scale(self, magnitude: float) -> float:
        """The factor for the costs, where `magnitude` is about the size of the optimum, or less."""
        largest = float(np.abs(self.cost).max(initial=0)) or 1.0
        return _SCALED_OPTIMUM / max(magnitude, largest * _SCALED_OPTIMUM / _SCALED_LARGEST_COST)

    def within(self, objective: float) -> "Matrices":
        """The model less each whole variable that alone costs twice `objective`, if no cost is negative."""
        dear = self.integer & (self.cost > 2 * objective)
        dear &= (self.cost >= 0).all() and (self.lower >= 0).all() and self.offset >= 0
        return replace(self, cost=np.where(dear, 0, self.cost), upper=np.where(dear, 0, self.upper))


@dataclass(frozen=True)
class Listener:
    """Where a back end sends each better vector, and each better bound (infinity for an infeasible model)."""

    solution: Callable[[Floats], None]
    bound: Callable[[float], None]

    def scaled_bound(self, scaled: float, scale: float, tolerance: float = TOLERANCE) -> None:
        """A floating-point solver's bound on the scaled objective, less its relative and absolute tolerances."""
        if math.isfinite(scaled):
            self.bound((scaled - tolerance * abs(scaled) - _ABSOLUTE_TOLERANCE) / scale)


@dataclass(frozen=True)
class Compiled:
    """A model's matrices, and the Pyomo variable of each column."""

    matrices: Matrices
    variables: Sequence[Any]

    def load(self, values: Iterable[float]) -> None:
        """Write a solver's vector into the model."""
        for variable, value in zip(self.variables, values, strict=True):
            variable.set_value(float(value), skip_validation=True)

    def columns_of(self, *components: str | None) -> Flags:
        return np.array([variable.parent_component().name in components for variable in self.variables], bool)


def compile_model(model: ConcreteModel) -> Compiled:
    try:
        form = LinearStandardFormCompiler().write(model, format=StandardFormFormat.MIXED_STANDARD_FORM)
    except InfeasibleConstraintException:
        # The compiler refuses a row whose variables are all fixed at values that break it.
        return compile_model(_impossible())
    sense = np.array([one.bound_type for one in form.rows])
    rhs = np.array(form.rhs, float)
    matrices = Matrices(
        cost=form.c.toarray()[0].astype(float),
        offset=float(form.c_offset[0]),
        rows=form.A.tocsr(),
        row_lower=np.where(sense <= 0, rhs, -math.inf),
        row_upper=np.where(sense >= 0, rhs, math.inf),
        lower=np.array([-math.inf if v.lb is None else v.lb for v in form.columns], float),
        upper=np.array([math.inf if v.ub is None else v.ub for v in form.columns], float),
        integer=np.array([v.is_integer() for v in form.columns], bool),
    )
    return Compiled(matrices, form.columns)


def _impossible() -> ConcreteModel:
    model = ConcreteModel()
    model.never = Constraint(expr=row(model, False))
    model.objective = Objective(expr=model.impossible)
    return model
