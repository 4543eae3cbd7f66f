"""The catalogue entry for `dispatch`."""

from wattbound.catalogue.roles import DISPATCHERS, ONLINE_DISPATCHERS, cast
from wattbound.core.problem import Lazy, Problem
from wattbound.problems import dispatch

PROBLEM: Problem[dispatch.Instance, dispatch.Solution] = Problem(
    name="dispatch",
    instance=dispatch.Instance,
    solution=dispatch.Solution,
    evaluate=dispatch.evaluate,
    floor=dispatch.floor,
    generate=Lazy("instances.dispatch:generate"),
    methods=[
        cast(name, "heuristics.dispatch:solve", online=name in ONLINE_DISPATCHERS, dispatcher=player)
        for name, player in DISPATCHERS.items()
    ],
    milp=Lazy("formulations.dispatch.milp:build"),
    auto=Lazy("formulations.dispatch.auto:auto"),
    service_name=None,
    objective_name="weighted cost",
    front=Lazy("bench.front:dispatch_front"),
)
