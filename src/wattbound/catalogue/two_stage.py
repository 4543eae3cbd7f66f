"""The catalogue entry for `two-stage`."""

from wattbound.catalogue.roles import DISPATCHERS, ONLINE_DISPATCHERS, PLACERS, cast
from wattbound.core.problem import OURS, Lazy, Method, Problem
from wattbound.problems import dispatch, two_stage

# The pairs of the paper's Table 3, and one that needs no trained model.
_MAIN = {
    *(f"{dispatcher}+dqn" for dispatcher in ("random", "round-robin", "mopso", "hddl")),
    *(f"hddl+{placer}" for placer in ("mlf", "ferpts", "round-robin", "random")),
    "mopso+ferpts",
}

PROBLEM: Problem[two_stage.Instance, two_stage.Solution] = Problem(
    name="two-stage",
    instance=two_stage.Instance,
    solution=two_stage.Solution,
    evaluate=two_stage.evaluate,
    floor=dispatch.floor,
    generate=Lazy("instances.dispatch:generate_two_stage"),
    methods=[
        *(
            cast(
                f"{first}+{second}",
                "heuristics.two_stage:solve",
                online=first in ONLINE_DISPATCHERS,
                main=f"{first}+{second}" in _MAIN,
                dispatcher=dispatcher,
                placer=placer,
            )
            for first, dispatcher in DISPATCHERS.items()
            for second, placer in PLACERS.items()
        ),
        Method("staged-optimal", Lazy("formulations.dispatch.auto:staged_optimal"), online=False, source=OURS),
    ],
    milp=Lazy("formulations.dispatch.milp:build_two_stage"),
    auto=Lazy("formulations.dispatch.auto:auto_two_stage"),
    service_name=None,
    objective_name="weighted cost",
)
