"""The catalogue entry for `placement`."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from wattbound.core.ledger import Ledger
from wattbound.core.methods import Method
from wattbound.core.problem import Certificates, Displays, Formats, Measures, Online, Oracle, Problem, Rules, Workload
from wattbound.core.results import Formulation
from wattbound.problems import placement
from wattbound.problems.placement import Certificate, Instance, Solution
from wattbound.reporting import timelines

if TYPE_CHECKING:
    from wattbound.heuristics.placement import Simulator
    from wattbound.learners.placement_env import PlacementEnv


def _methods() -> list[Method[Solution]]:
    from wattbound.catalogue.roles import PLACERS, with_roles
    from wattbound.heuristics.placement import solve

    return [with_roles(name, solve, online=True, placer=player) for name, player in PLACERS.items()]


def _environment() -> "type[PlacementEnv]":
    from wattbound.learners.placement_env import PlacementEnv

    return PlacementEnv


def _simulator() -> "type[Simulator]":
    from wattbound.heuristics.placement import Simulator

    return Simulator


def _generator() -> Callable[..., Instance]:
    from wattbound.instances.placement import generate

    return generate


def _auto(ledger: Ledger[Instance, Solution]) -> None:
    from wattbound.formulations.placement.auto import auto

    auto(ledger)


def _milp(instance: Instance, limit: float) -> Formulation[Solution]:
    from wattbound.formulations.placement.milp import build

    return build(instance, limit)


def _value(instance: Instance, certificate: Certificate) -> float:
    from wattbound.formulations.placement.bounds.certificate import value

    return value(instance, certificate)


def _rehearsals() -> Sequence[Callable[[], None]]:
    from wattbound.formulations.placement.rehearsals import REHEARSALS

    return REHEARSALS


PROBLEM = Problem(
    name="placement",
    formats=Formats(Instance, Solution),
    rules=Rules(placement.evaluate, placement.floor, placement.match, placement.carry),
    measures=Measures(service="rejected VMs", is_count=True),
    oracle=Oracle(_auto, _milp, Certificates(Certificate, _value), _rehearsals),
    generator=_generator,
    workload=Workload("vms", lambda size: {"vms": size, "churn": True}, 10),
    methods=_methods,
    online=Online(_simulator, _environment),
    displays=Displays(timelines.of_placement),
)
