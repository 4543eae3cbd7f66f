"""The catalogue entry for `two-stage`."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING

from wattbound.core.ledger import Ledger
from wattbound.core.methods import OURS, Method
from wattbound.core.problem import Certificates, Displays, Formats, Measures, Online, Oracle, Problem, Rules, Workload
from wattbound.core.results import Formulation
from wattbound.problems import dispatch, two_stage
from wattbound.problems.two_stage import Certificate, Instance, Solution
from wattbound.reporting import timelines

if TYPE_CHECKING:
    from wattbound.heuristics.two_stage import Simulator

# The pairs of the paper's Table 3, and one that needs no trained model.
_MAIN = {
    *(f"{dispatcher}+dqn" for dispatcher in ("random", "round-robin", "mopso", "hddl")),
    *(f"hddl+{placer}" for placer in ("mlf", "ferpts", "round-robin", "random")),
    "mopso+ferpts",
}


def _methods() -> list[Method[Solution]]:
    from wattbound.catalogue.roles import DISPATCHERS, ONLINE_DISPATCHERS, PLACERS, with_roles
    from wattbound.formulations.dispatch.search.staged import staged_optimal
    from wattbound.heuristics.two_stage import solve

    def pair(first: str, second: str) -> Method[Solution]:
        name, online = f"{first}+{second}", first in ONLINE_DISPATCHERS
        players = {"dispatcher": DISPATCHERS[first], "placer": PLACERS[second]}
        return with_roles(name, partial(solve, online=online), online=online, main=name in _MAIN, **players)

    return [
        *(pair(first, second) for first in DISPATCHERS for second in PLACERS),
        Method("staged-optimal", staged_optimal, online=False, source=OURS),
    ]


def _simulator() -> "type[Simulator]":
    from wattbound.heuristics.two_stage import Simulator

    return Simulator


def _generator() -> Callable[..., Instance]:
    from wattbound.instances.dispatch import generate_two_stage

    return generate_two_stage


def _auto(ledger: Ledger[Instance, Solution]) -> None:
    from wattbound.formulations.dispatch.auto import auto_two_stage

    auto_two_stage(ledger)


def _milp(instance: Instance, limit: float) -> Formulation[Solution]:
    from wattbound.formulations.dispatch.milp import build_two_stage

    return build_two_stage(instance, limit)


def _value(instance: Instance, certificate: Certificate) -> float:
    from wattbound.formulations.dispatch.bounds.certificate import value
    from wattbound.problems.spread import costs_with_power

    return value(costs_with_power(instance), certificate)


def _rehearsals() -> Sequence[Callable[[], None]]:
    from wattbound.formulations.dispatch.rehearsals import REHEARSALS

    return REHEARSALS


PROBLEM: Problem[Instance, Solution] = Problem(
    name="two-stage",
    formats=Formats(Instance, Solution),
    rules=Rules(two_stage.evaluate, dispatch.floor),
    measures=Measures(service=None, objective="weighted cost"),
    oracle=Oracle(_auto, _milp, Certificates(Certificate, _value), _rehearsals),
    generator=_generator,
    workload=Workload("jobs", lambda size: {"jobs": size}, 12),
    methods=_methods,
    online=Online(_simulator),
    displays=Displays(timelines.of_dispatch, axes=("delay (s)", "job")),
)
