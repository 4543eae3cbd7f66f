"""The catalogue entry for `placement`."""

from wattbound.core.lazy import Lazy
from wattbound.core.methods import Method
from wattbound.core.problem import Displays, Formats, Measures, Online, Oracle, Problem, Rules, Workload
from wattbound.problems import placement
from wattbound.problems.placement import Certificate, Instance, Solution
from wattbound.reporting import timelines


def _methods() -> list[Method[Solution]]:
    from wattbound.catalogue.roles import PLACERS, with_roles
    from wattbound.heuristics.placement import solve

    return [with_roles(name, solve, online=True, placer=player) for name, player in PLACERS.items()]


PROBLEM: Problem[Instance, Solution] = Problem(
    name="placement",
    formats=Formats(Instance, Solution),
    rules=Rules(placement.evaluate, placement.floor, placement.match, placement.carry),
    measures=Measures(
        service="rejected VMs", is_count=True, matched_service="no VM that the method accepted is rejected"
    ),
    oracle=Oracle.in_folder("placement", Certificate),
    generator=Lazy("instances.placement:generate"),
    workload=Workload("vms", lambda size: {"vms": size, "churn": True}, 10),
    methods=_methods,
    online=Online(Lazy("heuristics.placement:Simulator"), Lazy("learners.placement_env:PlacementEnv")),
    displays=Displays(timelines.of_placement),
)
