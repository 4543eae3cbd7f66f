"""The catalogue entry for `workflow`."""

from functools import partial

from wattbound.core.lazy import Lazy
from wattbound.core.methods import Method
from wattbound.core.problem import Displays, Formats, Measures, Online, Oracle, Problem, Rules, Workload
from wattbound.problems import workflow
from wattbound.problems.workflow import Certificate, Instance, Solution
from wattbound.reporting import timelines

_PAPER = "Jayanetti and Buyya, J-OPT"


def _methods() -> list[Method[Solution]]:
    from wattbound.heuristics.workflow.methods import baseline, j_opt

    rules = ("heros-dag", "enreal", "random-ff")
    return [
        Method("j-opt", j_opt, online=True, source=_PAPER),
        *(Method(rule, partial(baseline, rule=rule), online=True, source=_PAPER) for rule in rules),
    ]


PROBLEM: Problem[Instance, Solution] = Problem(
    name="workflow",
    formats=Formats(Instance, Solution),
    rules=Rules(workflow.evaluate, workflow.floor, workflow.match),
    measures=Measures(service="ticks late", matched_service="no workflow is more overdue"),
    oracle=Oracle.in_folder("workflow", Certificate, "whole_milp", "priced", "compact", "cpsat"),
    generator=Lazy("instances.workflow:generate"),
    workload=Workload("workflows", lambda size: {"tasks": size, "hosts": 4, "cores": 4}),
    methods=_methods,
    online=Online(Lazy("heuristics.workflow.simulator:Simulator")),
    displays=Displays(timeline=timelines.of_workflow),
)
