"""The catalogue entry for `dispatch`."""

from numpy.random import Generator

from wattbound.core.lazy import Lazy
from wattbound.core.methods import Method
from wattbound.core.problem import Displays, Formats, Measures, Online, Oracle, Problem, Rules, Workload
from wattbound.core.settings import Settings
from wattbound.problems import dispatch
from wattbound.problems.dispatch import Certificate, Instance, Solution
from wattbound.reporting import timelines


def _methods() -> list[Method[Solution]]:
    from wattbound.catalogue.roles import DISPATCHERS, ONLINE_DISPATCHERS, with_roles
    from wattbound.heuristics.dispatch import solve

    return [
        with_roles(name, solve, online=name in ONLINE_DISPATCHERS, dispatcher=player)
        for name, player in DISPATCHERS.items()
    ]


def _front(instance: Instance, rng: Generator, settings: Settings) -> list[dict[str, object]]:
    from wattbound.running.fronts import dispatch_front

    return dispatch_front(instance, rng)


PROBLEM: Problem[Instance, Solution] = Problem(
    name="dispatch",
    formats=Formats(Instance, Solution),
    rules=Rules(dispatch.evaluate, dispatch.floor),
    measures=Measures(service=None, objective="weighted cost"),
    oracle=Oracle.in_folder("dispatch", Certificate, "compact", "cpsat"),
    generator=Lazy("instances.dispatch:generate"),
    workload=Workload("jobs", lambda size: {"jobs": size}, 12),
    methods=_methods,
    online=Online(Lazy("heuristics.dispatch:Simulator")),
    displays=Displays(timelines.of_dispatch, _front, axes=("delay (s)", "job")),
)
