"""The catalogue entry for `priority`."""

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from wattbound.core.ledger import Emit, Ledger
from wattbound.core.methods import Method
from wattbound.core.problem import Certificates, Displays, Formats, Measures, Online, Oracle, Problem, Rules, Workload
from wattbound.core.results import Formulation
from wattbound.problems import priority
from wattbound.problems.priority import Certificate, Instance, Solution
from wattbound.reporting import timelines

if TYPE_CHECKING:
    from wattbound.heuristics.priority.simulator import Simulator


def _unit(instance: Instance) -> str:
    return "energy (J)" if instance.objective == "energy" else "cost"


def _methods() -> list[Method[Solution]]:
    from wattbound.heuristics.priority.methods import double_priority, min_cost, min_turnaround, sequential

    return [
        Method(run.__name__.replace("_", "-"), run, online=True, source="Priority-based scheduler paper")
        for run in (sequential, min_turnaround, min_cost, double_priority)
    ]


def _simulator() -> "type[Simulator]":
    from wattbound.heuristics.priority.simulator import Simulator

    return Simulator


def _generator() -> Callable[..., Instance]:
    from wattbound.instances.priority import generate

    return generate


def _auto(ledger: Ledger[Instance, Solution]) -> None:
    from wattbound.formulations.priority.auto import auto

    auto(ledger)


def _milp(instance: Instance, limit: float) -> Formulation[Solution]:
    from wattbound.formulations.priority.milp import build

    return build(instance, limit)


def _cpsat(emit: Emit[Solution], instance: Instance, limit: float, deadline: float) -> None:
    from wattbound.formulations.priority.cpsat import solve

    solve(emit, instance, limit, deadline)


def _value(instance: Instance, certificate: Certificate) -> float:
    from wattbound.formulations.priority.bounds.certificate import value

    return value(instance, certificate)


def _rehearsals() -> Sequence[Callable[[], None]]:
    from wattbound.formulations.priority.rehearsals import REHEARSALS

    return REHEARSALS


PROBLEM = Problem(
    name="priority",
    formats=Formats(Instance, Solution),
    rules=Rules(priority.evaluate, priority.floor),
    measures=Measures("weighted ticks", _unit, beside_service="completion_ticks", default_service_limit=math.inf),
    oracle=Oracle(_auto, _milp, Certificates(Certificate, _value), _rehearsals, cpsat=_cpsat),
    generator=_generator,
    workload=Workload("tasks", lambda size: {"tasks": size}),
    methods=_methods,
    online=Online(_simulator),
    displays=Displays(timeline=timelines.of_priority),
)
