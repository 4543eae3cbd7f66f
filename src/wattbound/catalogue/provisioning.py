"""The catalogue entry for `provisioning`."""

from functools import partial
from typing import Any

from wattbound.core.problem import Lazy, Method, Problem
from wattbound.problems import provisioning

_PAPER = "Duy et al., Green Scheduler"


def _mode(name: str, function: str, *, online: bool = True, main: bool = True, **fixed: Any) -> Method[Any, Any]:
    return Method(name, partial(Lazy(f"heuristics.provisioning.methods:{function}"), **fixed), online, _PAPER, main)


PROBLEM: Problem[provisioning.Instance, provisioning.Solution] = Problem(
    name="provisioning",
    instance=provisioning.Instance,
    solution=provisioning.Solution,
    evaluate=provisioning.evaluate,
    floor=provisioning.floor,
    generate=Lazy("instances.provisioning:generate"),
    methods=[
        _mode("always-on", "always_on"),
        _mode("clairvoyant", "clairvoyant", online=False),
        _mode("neural", "neural", spare_share=0),
        _mode("neural+10", "neural", spare_share=0.1),
        _mode("neural+20", "neural", spare_share=0.2),
        _mode("tendency", "forecast", forecaster="tendency"),
        _mode("heath", "forecast", forecaster="heath"),
        _mode("rajamani-max", "rajamani", online=False, main=False, scheme="max"),
        _mode("rajamani-n", "rajamani", scheme="n"),
        _mode("rajamani-t", "rajamani", online=False, main=False, scheme="t"),
    ],
    milp=Lazy("formulations.provisioning.milp:build"),
    auto=Lazy("formulations.provisioning.auto:auto"),
    service_name="dropped requests",
    beside_service="drop_rate",
    timeline=Lazy("bench.timelines:of_provisioning"),
    simulation=Lazy("heuristics.provisioning.simulator:Simulator"),
    certificate=provisioning.Certificate,
    verify=Lazy("formulations.provisioning.certificate:verify"),
)
