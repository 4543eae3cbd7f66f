"""What evaluators and oracles hand back."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Generic, Self

from wattbound.core.rounding import EVALUATION_ERROR
from wattbound.core.schema import Certificate, SolutionT

if TYPE_CHECKING:
    from pyomo.core import ConcreteModel


@dataclass(frozen=True)
class Score:
    """An evaluator's verdict. An invalid solution has violations and no figures."""

    objective: float | None = None
    service: float | None = None
    breakdown: Mapping[str, float] = field(default_factory=dict)
    violations: Sequence[str] = ()
    details: Mapping[str, float] = field(default_factory=dict)

    @classmethod
    def of(cls, breakdown: Mapping[str, float], service: float, **details: float) -> Self:
        parts = {name: float(value) for name, value in breakdown.items()}
        return cls(math.fsum(parts.values()), service, parts, details=details)

    @property
    def feasible(self) -> bool:
        return not self.violations


def lateness_details(ticks_late: Sequence[int], tick_s: float) -> dict[str, float]:
    """The details that every problem with deadlines reports, from the ticks by which each item is late."""
    return {"lateness_s": sum(ticks_late) * tick_s, "max_lateness_s": max(ticks_late, default=0) * tick_s}


@dataclass(frozen=True)
class Bound:
    """No solution within `service_limit` costs less than `lower_bound`. Infinity means that none exists."""

    lower_bound: float
    service_limit: float
    certificate: Certificate | None = field(default=None, repr=False)

    def shaved(self) -> Self:
        """Lowered by the most that rounding can take off an evaluated objective, so that the two can be compared."""
        factor = 1 - math.copysign(EVALUATION_ERROR, self.lower_bound)
        return replace(self, lower_bound=float(self.lower_bound) * factor)


@dataclass(frozen=True)
class Formulation(Generic[SolutionT]):
    """A Pyomo model, and the function that reads a solution from its variables once it is solved."""

    model: "ConcreteModel"
    decode: Callable[[], SolutionT]
