"""Learners in the roles of dispatcher and placer, for the three problems of Lin et al. (2020)."""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np

from wattbound.core.schema import Document, SolutionT
from wattbound.core.training import Brief, Part
from wattbound.learners import hddl, placement
from wattbound.learners.store import Shelf
from wattbound.problems import two_stage
from wattbound.problems.placement import Instance as PlacementInstance

_ROLES: dict[str, Callable[..., object]] = {"dispatcher": hddl.dispatcher, "placer": placement.placer}


def solve(
    instance: Document,
    rng: np.random.Generator,
    shelf: Shelf,
    *,
    solver: Callable[..., SolutionT],
    roles: Mapping[str, object],
) -> SolutionT:
    """Call a heuristic `solver` with its roles filled. A role that is given as a name goes to that learner."""
    filled = {
        role: partial(_ROLES[role], learner=player, shelf=shelf) if isinstance(player, str) else player
        for role, player in roles.items()
    }
    return solver(instance, rng, **filled)


def train(brief: Brief, learners: Mapping[str, str]) -> list[Part]:
    """One part for a learned dispatcher, and one for a learned placer in each unlike cluster."""
    parts = hddl.train(brief, learners["dispatcher"]) if "dispatcher" in learners else []
    if "placer" in learners:
        if isinstance(both := brief.instance(Document), two_stage.Instance):
            clusters = [site.servers for site in both.centers]
        else:
            clusters = [brief.instance(PlacementInstance).servers]
        for servers in dict.fromkeys(clusters):
            parts += placement.train(brief, learners["placer"], servers)
    return parts
