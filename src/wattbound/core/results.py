"""What evaluators and oracles hand back."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import TYPE_CHECKING, Generic, Self

from wattbound.core.rounding import EVALUATION_ERROR
from wattbound.core.schema import Certificate, Document, Fields, SolutionT, fingerprint

if TYPE_CHECKING:
    from pyomo.core import ConcreteModel

CERTIFICATE = "certificate"
_LARGEST = 1e20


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
    """No solution within `service_limit` costs less than `lower_bound`. Infinity means that none exists.

    `proof` makes its certificate, if it has one. Otherwise it rests on the word of whatever it is `proved_by`.
    """

    lower_bound: float
    service_limit: float
    proof: Callable[[], Certificate] | None = field(default=None, repr=False)
    proved_by: str = "exact search"

    @property
    def certificate(self) -> Certificate | None:
        return self.proof() if self.proof else None

    def shaved(self) -> Self:
        """Lowered by the most that rounding can take off an evaluated objective, so that the two can be compared."""
        factor = 1 - math.copysign(EVALUATION_ERROR, self.lower_bound)
        return replace(self, lower_bound=float(self.lower_bound) * factor)


def certified(
    kind: type[Certificate], instance: Document, value: float, limit: float, numbers: Callable[[], Fields]
) -> Bound:
    """The bound that some duals have been valued at. Their certificate is made only if it is asked for."""
    bound = Bound(value, limit, proved_by=CERTIFICATE)
    if not abs(value) <= _LARGEST or stated_limit(limit) < limit < math.inf:
        return replace(bound, proved_by="a relaxation")

    @cache
    def proof() -> Certificate:
        claim = {"service_limit": stated_limit(limit), "lower_bound": bound.shaved().lower_bound}
        return kind.model_validate({"instance_sha256": fingerprint(instance), **claim, **numbers()})

    return replace(bound, proof=proof)


def stated_limit(limit: float) -> float:
    """A certificate holds its limit as a float, which stands for no limit if it is the largest that a file allows."""
    return float(min(limit, _LARGEST))


@dataclass(frozen=True)
class Formulation(Generic[SolutionT]):
    """A Pyomo model, and how to `read` a solution from it, or from a clone of it, once it is solved.

    Attributes:
        is_whole: Whether every solution within the service limit has its image in the model. If not, the model still
            holds an optimum, but perhaps not that under a user's own constraints.
        beyond: The name of a variable that is held at 0, and stands for whatever a machine does after the model's last
            tick. The model is whole only with that variable set free.
        instance, service_limit, built: What `formulate` records, so that `bound` can take the model.
    """

    model: "ConcreteModel"
    read: Callable[["ConcreteModel"], SolutionT] = field(repr=False)
    is_whole: bool = True
    beyond: str | None = None
    instance: Document | None = field(default=None, repr=False)
    service_limit: float = 0
    built: "AsBuilt | None" = field(default=None, repr=False)

    def decode(self) -> SolutionT:
        """The solution in the model's variables."""
        return self.read(self.model)


@dataclass(frozen=True)
class AsBuilt:
    """A model before its user changed it: its objective's expression, and the names of its integer variables."""

    objective: object
    integers: tuple[str, ...]
