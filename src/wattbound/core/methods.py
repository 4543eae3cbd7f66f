"""What a method is, and how an online one is played."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Generic, Protocol, TypeVar

from wattbound.core.schema import SolutionT

if TYPE_CHECKING:
    from wattbound.core.training import Brief, Part

OURS, USER = "wattbound", "user"

ViewT = TypeVar("ViewT")
ActionT = TypeVar("ActionT")
View_co = TypeVar("View_co", covariant=True)
Action_contra = TypeVar("Action_contra", contravariant=True)
Solution_co = TypeVar("Solution_co", covariant=True)

Trainer = Callable[["Brief"], "list[Part]"]


@dataclass(frozen=True)
class Deferred(Generic[SolutionT]):
    """A method's function that `load` imports when it is needed, as the learners' torch is slow to load or absent."""

    load: Callable[[], Callable[..., SolutionT]]


@dataclass(frozen=True)
class Method(Generic[SolutionT]):
    """`run(instance, rng, **options)` returns a solution. `gap` runs the `main` methods by default.

    A method with `learners` takes a shelf of models after `rng`, and `train` makes those models.
    If it `trains_on_set_up`, they learn from work that they draw, so a study may train them for what it measures.
    Any of the `offline_options` lets an online method see the future.
    """

    name: str
    run: Callable[..., SolutionT] | Deferred[SolutionT]
    online: bool
    source: str
    main: bool = True
    learners: Sequence[str] = ()
    train: Trainer | None = None
    offline_options: Mapping[str, str] = field(default_factory=dict)
    trains_on_set_up: bool = False

    def function(self) -> Callable[..., SolutionT]:
        return self.run.load() if isinstance(self.run, Deferred) else self.run


class Simulation(Protocol[View_co, Action_contra, Solution_co]):
    """An online run. `view` shows the present only, and is None when the run is over."""

    def view(self) -> View_co | None: ...
    def step(self, action: Action_contra, /) -> None: ...
    def solution(self) -> Solution_co: ...


def play(simulation: Simulation[ViewT, ActionT, SolutionT], policy: Callable[[ViewT], ActionT]) -> SolutionT:
    while (view := simulation.view()) is not None:
        simulation.step(policy(view))
    return simulation.solution()
