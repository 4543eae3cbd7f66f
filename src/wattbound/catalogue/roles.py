"""The dispatchers and placers that `dispatch`, `placement` and `two-stage` share. A learner stands as its name."""

from functools import partial
from typing import Any

from wattbound.core.problem import OURS, Lazy, Method

PAPER = "Lin et al. (2020), two-stage framework"
_OUR_LEARNERS = ("hddl-plus", "hddl-taught", "dqn-plus")

DISPATCHERS: dict[str, Any] = {
    "random": Lazy("heuristics.dispatch:random"),
    "round-robin": Lazy("heuristics.dispatch:round_robin"),
    "enumerate": Lazy("heuristics.dispatch:enumerate_all"),
    "mopso": Lazy("heuristics.mopso:mopso"),
    **{name: name for name in ("hddl", "hddl-plus", "hddl-taught")},
}
PLACERS: dict[str, Any] = {
    **{
        name: Lazy(f"heuristics.placement:{name.replace('-', '_')}")
        for name in ("random", "round-robin", "mlf", "ferpts")
    },
    **{name: name for name in ("dqn", "dqn-plus")},
}
# The other dispatchers weigh all the jobs together.
ONLINE_DISPATCHERS = ("random", "round-robin")


def cast(name: str, solver: str, *, online: bool, main: bool = True, **roles: Any) -> Method[Any, Any]:
    """The method in which these players fill the solver's roles."""
    learners = tuple(player for player in roles.values() if isinstance(player, str))
    if not learners:
        return Method(name, partial(Lazy(solver), **roles), online, PAPER, main)
    return Method(
        name,
        partial(Lazy("learners.pairs:solve"), solver=Lazy(solver), roles=roles),
        online,
        OURS if set(learners) & set(_OUR_LEARNERS) else PAPER,
        main,
        learners=learners,
        train=partial(Lazy("learners.pairs:train"), roles=roles),
    )
