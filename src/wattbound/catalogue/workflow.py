"""The catalogue entry for `workflow`."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING

from wattbound.core.ledger import Emit, Ledger
from wattbound.core.methods import Method
from wattbound.core.problem import Certificates, Displays, Formats, Measures, Online, Oracle, Problem, Rules, Workload
from wattbound.core.results import Formulation
from wattbound.problems import workflow
from wattbound.problems.workflow import Certificate, Instance, Solution
from wattbound.reporting import timelines

if TYPE_CHECKING:
    from wattbound.heuristics.workflow.simulator import Simulator

_PAPER = "Jayanetti and Buyya, J-OPT"


def _methods() -> list[Method[Solution]]:
    from wattbound.heuristics.workflow.methods import baseline, j_opt

    rules = ("heros-dag", "enreal", "random-ff")
    return [
        Method("j-opt", j_opt, online=True, source=_PAPER),
        *(Method(rule, partial(baseline, rule=rule), online=True, source=_PAPER) for rule in rules),
    ]


def _simulator() -> "type[Simulator]":
    from wattbound.heuristics.workflow.simulator import Simulator

    return Simulator


def _generator() -> Callable[..., Instance]:
    from wattbound.instances.workflow import generate

    return generate


def _auto(ledger: Ledger[Instance, Solution]) -> None:
    from wattbound.formulations.workflow.auto import auto

    auto(ledger)


def _milp(instance: Instance, limit: float) -> Formulation[Solution]:
    from wattbound.formulations.workflow.milp import build

    return build(instance, limit)


def _cpsat(emit: Emit[Solution], instance: Instance, limit: float, deadline: float) -> None:
    from wattbound.formulations.workflow.cpsat import solve

    solve(emit, instance, limit, deadline)


def _value(instance: Instance, certificate: Certificate) -> float:
    from wattbound.formulations.workflow.bounds.certificate import value

    return value(instance, certificate)


def _rehearsals() -> Sequence[Callable[[], None]]:
    from wattbound.formulations.workflow.rehearsals import REHEARSALS

    return REHEARSALS


def _priced(instance: Instance, lateness_price: float, seconds: float) -> float:
    from wattbound.formulations.workflow.bounds.priced import total_bound

    return total_bound(instance, lateness_price, seconds)


PROBLEM = Problem(
    name="workflow",
    formats=Formats(Instance, Solution),
    rules=Rules(workflow.evaluate, workflow.floor, workflow.match),
    measures=Measures(service="ticks late"),
    oracle=Oracle(_auto, _milp, Certificates(Certificate, _value), _rehearsals, _priced, cpsat=_cpsat),
    generator=_generator,
    workload=Workload("workflows", lambda size: {"tasks": size, "hosts": 4, "cores": 4}),
    methods=_methods,
    online=Online(_simulator),
    displays=Displays(timeline=timelines.of_workflow),
)
