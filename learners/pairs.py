"""Learners in the roles of dispatcher and placer, for the three problems of Lin et al. (2020)."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from wattbound.learners import hddl, placement
from wattbound.learners.store import Part, Shelf
from wattbound.learners.training import Brief

_ROLES: dict[str, Callable[..., Any]] = {"dispatcher": hddl.dispatcher, "placer": placement.placer}


def solve(
    instance: Any, rng: np.random.Generator, shelf: Shelf, *, solver: Callable[..., Any], roles: dict[str, Any]
) -> Any:
    """Call a heuristic `solver` with its roles filled. A role that is given as a name goes to that learner."""
    filled = {
        role: partial(_ROLES[role], learner=player, shelf=shelf) if isinstance(player, str) else player
        for role, player in roles.items()
    }
    return solver(instance, rng, **filled)


def train(brief: Brief, *, roles: dict[str, Any]) -> list[Part]:
    """One part for a learned dispatcher, and one for a learned placer in each unlike cluster."""
    parts = hddl.train(brief, roles["dispatcher"]) if isinstance(roles.get("dispatcher"), str) else []
    if isinstance(roles.get("placer"), str):
        for servers in dict.fromkeys(site.servers for site in getattr(brief.instance, "centers", [brief.instance])):
            parts += placement.train(brief, roles["placer"], servers)
    return parts
