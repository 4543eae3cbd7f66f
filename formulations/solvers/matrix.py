"""A Pyomo model as matrices: the bridge that HiGHS and CP-SAT share."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from pyomo.repn.plugins.standard_form import LinearStandardFormCompiler, StandardFormFormat

from wattbound.core.schema import Flags, Floats


@dataclass(frozen=True)
class Matrices:
    """Minimise `cost @ x + offset`, with `row_lower <= rows @ x <= row_upper` and `lower <= x <= upper`."""

    cost: Floats
    offset: float
    rows: Any
    row_lower: Floats
    row_upper: Floats
    lower: Floats
    upper: Floats
    integer: Flags

    @property
    def cancellation(self) -> float:
        """What rounding could add to a bound, where negative costs cancel a large offset."""
        return 1e-14 * float(-self.cost[self.cost < 0] @ self.upper[self.cost < 0])

    def within(self, objective: float) -> "Matrices":
        """The model less each whole variable that alone costs more than `objective`, if no cost is negative."""
        dear = self.integer & (self.cost > 1.001 * abs(objective - self.offset))
        dear &= (self.cost >= 0).all() & (self.lower >= 0).all()
        return replace(self, cost=np.where(dear, 0, self.cost), upper=np.where(dear, 0, self.upper))


@dataclass(frozen=True)
class Listener:
    """Where a back end sends each better vector, and each better bound (infinity for an infeasible model)."""

    solution: Callable[[Floats], None]
    bound: Callable[[float], None]


def compile_model(model: Any) -> tuple[Matrices, Callable[[Iterable[float]], None]]:
    """The model's matrices, and the function that writes a solver's vector back into its variables."""
    form = LinearStandardFormCompiler().write(model, format=StandardFormFormat.MIXED_STANDARD_FORM)
    sense, rhs = np.array([r.bound_type for r in form.rows]), np.array(form.rhs, float)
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

    def load(values: Iterable[float]) -> None:
        for variable, value in zip(form.columns, values, strict=True):
            variable.set_value(float(value), skip_validation=True)

    return matrices, load
