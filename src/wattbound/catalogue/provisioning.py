"""The catalogue entry for `provisioning`."""

from functools import partial

from wattbound.core.lazy import Lazy
from wattbound.core.methods import OURS, Method
from wattbound.core.problem import Displays, Formats, Measures, Online, Oracle, Problem, Rules, Workload
from wattbound.problems import provisioning
from wattbound.problems.provisioning import Certificate, Instance, Solution
from wattbound.reporting import timelines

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


PROBLEM: Problem[Instance, Solution] = Problem(
    name="provisioning",
    formats=Formats(Instance, Solution),
    rules=Rules(provisioning.evaluate, provisioning.floor),
    measures=Measures(service="dropped requests", is_count=True, beside_service="drop_rate"),
    oracle=Oracle.in_folder("provisioning", Certificate),
    generator=Lazy("instances.provisioning:generate"),
    workload=Workload("load", lambda size: {"window": 5 * size, "servers": 4}, 30),
    methods=_methods,
    online=Online(Lazy("heuristics.provisioning.simulator:Simulator")),
    displays=Displays(timeline=timelines.of_provisioning),
)
