"""What a problem supplies to the shared code."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, Any, Generic, Protocol, TypeVar

from wattbound.core.schema import Answer, Certificate, Document

if TYPE_CHECKING:
    from wattbound.core.ledger import Ledger

OURS = "wattbound"

InstanceT = TypeVar("InstanceT", bound=Document)
SolutionT = TypeVar("SolutionT", bound=Answer)
View_co = TypeVar("View_co", covariant=True)
Action_contra = TypeVar("Action_contra", contravariant=True)
Solution_co = TypeVar("Solution_co", covariant=True)


@dataclass(frozen=True)
class Score:
    """An evaluator's verdict. An invalid solution has violations and no figures."""

    objective: float | None = None
    service: float | None = None
    breakdown: Mapping[str, float] = field(default_factory=dict)
    violations: Sequence[str] = ()
    details: Mapping[str, float] = field(default_factory=dict)

    @classmethod
    def of(cls, breakdown: Mapping[str, float], service: float, **details: float) -> Score:
        parts = {name: float(value) for name, value in breakdown.items()}
        return cls(math.fsum(parts.values()), service, parts, details=details)

    @property
    def feasible(self) -> bool:
        return not self.violations


@dataclass(frozen=True)
class Bound:
    """No solution within `service_limit` costs less than `lower_bound`. Infinity means that none exists."""

    lower_bound: float
    service_limit: float
    certificate: Certificate | None = field(default=None, repr=False)

    def shaved(self) -> Bound:
        """Lower by one part in 10^10, so that rounding in floating-point sums cannot lift it past the optimum."""
        return replace(self, lower_bound=float(self.lower_bound) * (1 - math.copysign(1e-10, self.lower_bound)))


@dataclass(frozen=True)
class Formulation(Generic[SolutionT]):
    """A Pyomo model, and the function that reads a solution from its variables once it is solved."""

    model: Any
    decode: Callable[[], SolutionT]


@dataclass(frozen=True)
class Method(Generic[InstanceT, SolutionT]):
    """`run(instance, rng, **options)` returns a solution. `gap` runs the `main` methods by default.

    A method with `learners` takes a shelf of models after `rng`, and `train` makes those models.
    Any of the `offline_options` lets an online method see the future.
    """

    name: str
    run: Callable[..., SolutionT]
    online: bool
    source: str
    main: bool = True
    learners: Sequence[str] = ()
    train: Callable[..., Any] | None = None
    offline_options: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Problem(Generic[InstanceT, SolutionT]):
    """One catalogue entry. Shared code is handed this, and never looks at its name."""

    name: str
    instance: type[InstanceT]
    solution: type[SolutionT]
    evaluate: Callable[[InstanceT, SolutionT], Score]
    floor: Callable[[InstanceT, float], float]
    generate: Callable[..., InstanceT]
    methods: Sequence[Method[InstanceT, SolutionT]]
    milp: Callable[[InstanceT, float], Formulation[SolutionT]]
    auto: Callable[[InstanceT, Ledger[InstanceT, SolutionT]], None]
    service_name: str | None
    objective_name: str | Callable[[InstanceT], str] = "energy (J)"
    beside_service: str | None = None
    default_service_limit: float = 0
    certificate: type[Certificate] | None = None
    verify: Callable[[InstanceT, Any], float] | None = None
    cpsat: Callable[..., None] | None = None
    environment: Callable[..., Any] | None = None
    front: Callable[..., list[dict[str, Any]]] | None = None
    timeline: Callable[..., Iterable[tuple[float, int, int, str]]] | None = None
    own_methods: Callable[[InstanceT], Sequence[str]] | None = None
    own_figures: Callable[[InstanceT, Score], Mapping[str, float]] | None = None
    trainers: Mapping[str, Callable[..., Any]] = field(default_factory=dict)
    simulation: Callable[..., Simulation[Any, Any, SolutionT]] | None = None
    read_table: Callable[..., Mapping[str, Any]] | None = None
    complete: Callable[[InstanceT, Mapping[str, Any], str], Mapping[str, Any]] | None = None

    def main_methods(self, instance: InstanceT) -> Sequence[str]:
        """What `gap` runs by default. Some kinds of instance have their own methods, and their own figures."""
        return (self.own_methods and self.own_methods(instance)) or [m.name for m in self.methods if m.main]

    def figures(self, instance: InstanceT, score: Score) -> Mapping[str, float]:
        return self.own_figures(instance, score) if self.own_figures else {}

    def unit(self, instance: InstanceT) -> str:
        """What the objective is, for a table's header."""
        return self.objective_name if isinstance(self.objective_name, str) else self.objective_name(instance)


class Simulation(Protocol[View_co, Action_contra, Solution_co]):
    """An online run. `view` shows the present only, and is None when the run is over."""

    def view(self) -> View_co | None: ...
    def step(self, action: Action_contra) -> None: ...
    def solution(self) -> Solution_co: ...


def play(simulation: Simulation[Any, Any, SolutionT], policy: Callable[[Any], Any]) -> SolutionT:
    while (view := simulation.view()) is not None:
        simulation.step(policy(view))
    return simulation.solution()


@dataclass(frozen=True)
class Lazy:
    """The function `module:name` under `wattbound`, imported when first called, so that commands start quickly."""

    path: str

    def resolve(self) -> Callable[..., Any]:
        module, name = self.path.split(":")
        return getattr(import_module(f"wattbound.{module}"), name)

    def __call__(self, *args: Any, **options: Any) -> Any:
        return self.resolve()(*args, **options)


def preload(function: Any) -> None:
    """Import what a function will need, so that the time it takes does not include the import."""
    if isinstance(function, Lazy):
        function.resolve()
    elif isinstance(function, partial):
        for part in (function.func, *function.keywords.values()):
            preload(part)
