"""The catalogue entry for `placement`."""

from wattbound.catalogue.roles import PLACERS, cast
from wattbound.core.problem import Lazy, Problem
from wattbound.problems import placement

PROBLEM: Problem[placement.Instance, placement.Solution] = Problem(
    name="placement",
    instance=placement.Instance,
    solution=placement.Solution,
    evaluate=placement.evaluate,
    floor=placement.floor,
    generate=Lazy("instances.placement:generate"),
    methods=[cast(name, "heuristics.placement:solve", online=True, placer=player) for name, player in PLACERS.items()],
    milp=Lazy("formulations.placement.milp:build"),
    auto=Lazy("formulations.placement.auto:auto"),
    service_name="rejected VMs",
    environment=Lazy("learners.placement_env:PlacementEnv"),
)
