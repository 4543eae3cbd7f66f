"""The catalogue entry for `workflow`."""

from functools import partial

from wattbound.core.problem import Lazy, Method, Problem
from wattbound.problems import workflow

_PAPER = "Jayanetti and Buyya, J-OPT"

PROBLEM: Problem[workflow.Instance, workflow.Solution] = Problem(
    name="workflow",
    instance=workflow.Instance,
    solution=workflow.Solution,
    evaluate=workflow.evaluate,
    floor=workflow.floor,
    generate=Lazy("instances.workflow.generate:generate"),
    methods=[
        Method("j-opt", Lazy("heuristics.workflow.methods:j_opt"), online=True, source=_PAPER),
        *(
            Method(rule, partial(Lazy("heuristics.workflow.methods:baseline"), rule=rule), online=True, source=_PAPER)
            for rule in ("heros-dag", "enreal", "random-ff")
        ),
    ],
    milp=Lazy("formulations.workflow.milp:build"),
    cpsat=Lazy("formulations.workflow.intervals:solve"),
    auto=Lazy("formulations.workflow.auto:auto"),
    service_name="ticks late",
    timeline=Lazy("bench.timelines:of_workflow"),
)
