"""The catalogue entry for `dispatch`."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from numpy.random import Generator

from wattbound.core.ledger import Ledger
from wattbound.core.methods import Method
from wattbound.core.problem import Certificates, Displays, Formats, Measures, Online, Oracle, Problem, Rules, Workload
from wattbound.core.results import Formulation
from wattbound.core.settings import Settings
from wattbound.problems import dispatch
from wattbound.problems.dispatch import Certificate, Instance, Solution
from wattbound.reporting import timelines

if TYPE_CHECKING:
    from wattbound.heuristics.dispatch import Simulator


def _methods() -> list[Method[Solution]]:
    from wattbound.catalogue.roles import DISPATCHERS, ONLINE_DISPATCHERS, with_roles
    from wattbound.heuristics.dispatch import solve

    return [
        with_roles(name, solve, online=name in ONLINE_DISPATCHERS, dispatcher=player)
        for name, player in DISPATCHERS.items()
    ]


def _simulator() -> "type[Simulator]":
    from wattbound.heuristics.dispatch import Simulator

    return Simulator


def _generator() -> Callable[..., Instance]:
    from wattbound.instances.dispatch import generate

    return generate


def _auto(ledger: Ledger[Instance, Solution]) -> None:
    from wattbound.formulations.dispatch.auto import auto

    auto(ledger)


def _milp(instance: Instance, limit: float) -> Formulation[Solution]:
    from wattbound.formulations.dispatch.milp import build

    return build(instance, limit)


def _front(instance: Instance, rng: Generator, settings: Settings) -> list[dict[str, object]]:
    from wattbound.running.fronts import dispatch_front

    return dispatch_front(instance, rng)


def _value(instance: Instance, certificate: Certificate) -> float:
    from wattbound.formulations.dispatch.bounds.certificate import value

    return value(dispatch.weighted_costs(instance), certificate)


def _rehearsals() -> Sequence[Callable[[], None]]:
    from wattbound.formulations.dispatch.rehearsals import REHEARSALS

    return REHEARSALS


PROBLEM: Problem[Instance, Solution] = Problem(
    name="dispatch",
    formats=Formats(Instance, Solution),
    rules=Rules(dispatch.evaluate, dispatch.floor),
    measures=Measures(service=None, objective="weighted cost"),
    oracle=Oracle(_auto, _milp, Certificates(Certificate, _value), _rehearsals),
    generator=_generator,
    workload=Workload("jobs", lambda size: {"jobs": size}, 12),
    methods=_methods,
    online=Online(_simulator),
    displays=Displays(timelines.of_dispatch, _front, axes=("delay (s)", "job")),
)
