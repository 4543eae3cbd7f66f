"""The catalogue entry for `priority`."""

import math

from wattbound.core.lazy import Lazy
from wattbound.core.methods import Method
from wattbound.core.problem import Displays, Formats, Measures, Online, Oracle, Problem, Rules, Workload
from wattbound.problems import priority
from wattbound.problems.priority import Certificate, Instance, Solution
from wattbound.reporting import timelines


def _unit(instance: Instance) -> str:
    return "energy (J)" if instance.objective == "energy" else "cost"


def _methods() -> list[Method[Solution]]:
    from wattbound.heuristics.priority.methods import double_priority, min_cost, min_turnaround, sequential

    return [
        Method(run.__name__.replace("_", "-"), run, online=True, source="Priority-based scheduler paper")
        for run in (sequential, min_turnaround, min_cost, double_priority)
    ]


PROBLEM: Problem[Instance, Solution] = Problem(
    name="priority",
    formats=Formats(Instance, Solution),
    rules=Rules(priority.evaluate, priority.floor),
    measures=Measures("weighted ticks", _unit, beside_service="completion_ticks", default_service_limit=math.inf),
    oracle=Oracle.in_folder("priority", Certificate, "whole_milp", "cpsat"),
    generator=Lazy("instances.priority:generate"),
    workload=Workload("tasks", lambda size: {"tasks": size}),
    methods=_methods,
    online=Online(Lazy("heuristics.priority.simulator:Simulator")),
    displays=Displays(timeline=timelines.of_priority),
)
