"""The dispatchers and placers that `dispatch`, `placement` and `two-stage` share. A learner stands as its name."""

from collections.abc import Callable, Mapping
from functools import partial

from wattbound.core.methods import OURS, Deferred, Method
from wattbound.core.schema import SolutionT
from wattbound.core.training import Brief, Part
from wattbound.heuristics import dispatch, mopso, placement

PAPER = "Lin et al. (2020), two-stage framework"
_OUR_LEARNERS = ("hddl-plus", "hddl-taught", "dqn-plus")

Player = Callable[..., object] | str

DISPATCHERS: dict[str, Player] = {
    "random": dispatch.random,
    "round-robin": dispatch.round_robin,
    "enumerate": dispatch.enumerate_all,
    "mopso": mopso.mopso,
    **{name: name for name in ("hddl", "hddl-plus", "hddl-taught")},
}
PLACERS: dict[str, Player] = {
    "random": placement.random,
    "round-robin": placement.round_robin,
    "mlf": placement.mlf,
    "ferpts": placement.ferpts,
    **{name: name for name in ("dqn", "dqn-plus")},
}
# The other dispatchers weigh all the jobs together.
ONLINE_DISPATCHERS = ("random", "round-robin")


def with_roles(
    name: str, solver: Callable[..., SolutionT], *, online: bool, main: bool = True, **roles: Player
) -> Method[SolutionT]:
    """The method in which these players fill the solver's roles."""
    learners = tuple(player for player in roles.values() if isinstance(player, str))
    if not learners:
        return Method(name, partial(solver, **roles), online, PAPER, main)

    def load() -> Callable[..., SolutionT]:
        from wattbound.learners.pairs import solve

        return partial(solve, solver=solver, roles=roles)

    source = OURS if set(learners) & set(_OUR_LEARNERS) else PAPER
    return Method(
        name, Deferred(load), online, source, main, learners, train=partial(_train, roles), trains_on_set_up=True
    )


def _train(roles: Mapping[str, Player], brief: Brief) -> list[Part]:
    from wattbound.learners.pairs import train

    return train(brief, {role: player for role, player in roles.items() if isinstance(player, str)})
