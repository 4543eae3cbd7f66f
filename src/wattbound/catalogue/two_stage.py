"""The catalogue entry for `two-stage`."""

from functools import partial

from wattbound.core.lazy import Lazy
from wattbound.core.methods import OURS, Method
from wattbound.core.problem import Displays, Formats, Measures, Online, Oracle, Problem, Rules, Workload
from wattbound.problems import dispatch, two_stage
from wattbound.problems.two_stage import Certificate, Instance, Solution
from wattbound.reporting import timelines

# The pairs of the paper's Table 3, and one that needs no trained model.
_MAIN = {
    *(f"{dispatcher}+dqn" for dispatcher in ("random", "round-robin", "mopso", "hddl")),
    *(f"hddl+{placer}" for placer in ("mlf", "ferpts", "round-robin", "random")),
    "mopso+ferpts",
}


def _methods() -> list[Method[Solution]]:
    from wattbound.catalogue.roles import DISPATCHERS, ONLINE_DISPATCHERS, PLACERS, with_roles
    from wattbound.formulations.dispatch.search.staged import staged_optimal
    from wattbound.heuristics.two_stage import solve

    def pair(first: str, second: str) -> Method[Solution]:
        name = f"{first}+{second}"
        online = first in ONLINE_DISPATCHERS
        players = {"dispatcher": DISPATCHERS[first], "placer": PLACERS[second]}
        return with_roles(name, partial(solve, online=online), online=online, main=name in _MAIN, **players)

    return [
        *(pair(first, second) for first in DISPATCHERS for second in PLACERS),
        Method("staged-optimal", staged_optimal, online=False, source=OURS),
    ]


PROBLEM: Problem[Instance, Solution] = Problem(
    name="two-stage",
    formats=Formats(Instance, Solution),
    rules=Rules(two_stage.evaluate, dispatch.floor),
    measures=Measures(service=None, objective="weighted cost"),
    oracle=Oracle.in_folder("dispatch", Certificate, "compact", suffix="_two_stage"),
    generator=Lazy("instances.dispatch:generate_two_stage"),
    workload=Workload("jobs", lambda size: {"jobs": size}, 12),
    methods=_methods,
    online=Online(Lazy("heuristics.two_stage:Simulator")),
    displays=Displays(timelines.of_dispatch, axes=("delay (s)", "job")),
)
