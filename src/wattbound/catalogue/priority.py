"""The catalogue entry for `priority`."""

import math

from wattbound.core.problem import Lazy, Method, Problem
from wattbound.problems import priority


def _unit(instance: priority.Instance) -> str:
    return "energy (J)" if instance.objective == "energy" else "cost"


PROBLEM: Problem[priority.Instance, priority.Solution] = Problem(
    name="priority",
    instance=priority.Instance,
    solution=priority.Solution,
    evaluate=priority.evaluate,
    floor=priority.floor,
    generate=Lazy("instances.priority:generate"),
    methods=[
        Method(name, Lazy(f"heuristics.priority:{name.replace('-', '_')}"), True, "Priority-based scheduler paper")
        for name in ("sequential", "min-turnaround", "min-cost", "double-priority")
    ],
    milp=Lazy("formulations.priority.milp:build"),
    cpsat=Lazy("formulations.priority.intervals:solve"),
    auto=Lazy("formulations.priority.auto:auto"),
    service_name="weighted ticks",
    beside_service="completion_ticks",
    objective_name=_unit,
    default_service_limit=math.inf,
    timeline=Lazy("bench.timelines:of_priority"),
)
