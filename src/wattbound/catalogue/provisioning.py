"""The catalogue entry for `provisioning`."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING

from wattbound.core.ledger import Ledger
from wattbound.core.methods import OURS, Method
from wattbound.core.problem import Certificates, Displays, Formats, Measures, Online, Oracle, Problem, Rules, Workload
from wattbound.core.results import Formulation
from wattbound.problems import provisioning
from wattbound.problems.provisioning import Certificate, Instance, Solution
from wattbound.reporting import timelines

if TYPE_CHECKING:
    from wattbound.heuristics.provisioning.simulator import Simulator

_PAPER = "Duy et al., Green Scheduler"


def _methods() -> list[Method[Solution]]:
    from wattbound.heuristics.provisioning.methods import always_on, clairvoyant, forecast, neural, rajamani

    return [
        Method("always-on", always_on, online=True, source=_PAPER),
        Method("clairvoyant", clairvoyant, online=False, source=_PAPER),
        Method("neural", partial(neural, spare_share=0), online=True, source=_PAPER),
        Method("neural+10", partial(neural, spare_share=0.1), online=True, source=_PAPER),
        Method("neural+20", partial(neural, spare_share=0.2), online=True, source=_PAPER),
        Method("tendency", partial(forecast, forecaster="tendency"), online=True, source=_PAPER),
        Method("heath", partial(forecast, forecaster="heath"), online=True, source=_PAPER),
        Method("last-value", partial(forecast, forecaster="last_value"), online=True, source=OURS, main=False),
        Method("rajamani-max", partial(rajamani, scheme="max"), online=False, source=_PAPER, main=False),
        Method("rajamani-n", partial(rajamani, scheme="n"), online=True, source=_PAPER),
        Method("rajamani-t", partial(rajamani, scheme="t"), online=False, source=_PAPER, main=False),
    ]


def _simulator() -> "type[Simulator]":
    from wattbound.heuristics.provisioning.simulator import Simulator

    return Simulator


def _generator() -> Callable[..., Instance]:
    from wattbound.instances.provisioning import generate

    return generate


def _auto(ledger: Ledger[Instance, Solution]) -> None:
    from wattbound.formulations.provisioning.auto import auto

    auto(ledger)


def _milp(instance: Instance, limit: float) -> Formulation[Solution]:
    from wattbound.formulations.provisioning.milp import build

    return build(instance, limit)


def _value(instance: Instance, certificate: Certificate) -> float:
    from wattbound.formulations.provisioning.bounds.relaxation import certificate_value

    return certificate_value(instance, certificate)


def _rehearsals() -> Sequence[Callable[[], None]]:
    from wattbound.formulations.provisioning.rehearsals import REHEARSALS

    return REHEARSALS


PROBLEM = Problem(
    name="provisioning",
    formats=Formats(Instance, Solution),
    rules=Rules(provisioning.evaluate, provisioning.floor),
    measures=Measures(service="dropped requests", is_count=True, beside_service="drop_rate"),
    oracle=Oracle(_auto, _milp, Certificates(Certificate, _value), _rehearsals),
    generator=_generator,
    workload=Workload("load", lambda size: {"window": 5 * size, "servers": 4}, 30),
    methods=_methods,
    online=Online(_simulator),
    displays=Displays(timeline=timelines.of_provisioning),
)
