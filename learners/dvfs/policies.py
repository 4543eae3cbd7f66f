"""The learned on/off policies as methods. `dqn` has the state, actions and network inputs of Ma et al."""

from typing import Any, Literal

import numpy as np
import torch

from wattbound.core.errors import LOG
from wattbound.core.schema import fingerprint
from wattbound.core.training import Part
from wattbound.heuristics.dvfs.simulator import Allocator
from wattbound.learners import dqn
from wattbound.learners.dvfs import a2c, forecasters, spares
from wattbound.learners.dvfs.env import AHEAD, DvfsEnv
from wattbound.learners.networks import forward_of, mlp, restore, seeded
from wattbound.learners.store import Shelf
from wattbound.problems import dvfs

Forecaster = Literal["lstm", "arima", "dlinear", "smoothing", "known", "random"]


def fits(instance: dvfs.Instance, learner: str) -> dict[str, Any]:
    """Only the paper's network depends on the number of servers."""
    hardware = instance.model_dump(include={"levels", "idle_watts", "off_watts", "boot", "shutdown"})
    timing = {"period": instance.period, "tick_s": instance.tick_s}
    return {"hardware": hardware, **timing} | ({"servers": instance.servers} if learner == "dqn" else {})


def network_for(learner: str, servers: int) -> torch.nn.Module:
    """The paper gives no layer sizes."""
    if learner == "dqn":
        return mlp([AHEAD + 3 * servers, 64, 64, 2 * servers + 1])
    return a2c.network() if learner == "a2c" else mlp([spares.INPUTS, 64, 64, len(spares.SPARES)])


def view_for(learner: str, env: DvfsEnv) -> Any:
    return spares.SparesEnv(env) if learner == "dqn-plus" else env


def play(learner: str, network: torch.nn.Module, env: DvfsEnv) -> dvfs.Solution:
    if learner == "a2c":
        a2c.play(network, env)
        return env.solution()
    game = view_for(learner, env)
    values = forward_of(network)
    state = game.reset()[0]
    done = False
    while not done:
        mask = game.action_masks()
        state, _, done, _, _ = game.step(dqn.greedy(values, state, mask) if mask[1:].any() else 0)
    return env.solution()


def solve(
    instance: dvfs.Instance,
    rng: np.random.Generator,
    shelf: Shelf,
    *,
    allocator: Allocator,
    learner: str,
    forecaster: Forecaster = "lstm",
) -> dvfs.Solution:
    part = shelf.find(learner, fits(instance, learner))
    if _has_seen(part, instance):
        LOG.warning(
            "Warning: the %s model was trained or validated on these jobs, so its result may flatter it.", learner
        )
    with seeded(rng):
        restore(network := network_for(learner, instance.servers), part.weights, "policy.")
        env = DvfsEnv(instance, allocator=allocator, forecaster=forecasters.restored(forecaster, part.weights, rng))
        return play(learner, network, env)


def _has_seen(part: Part, instance: dvfs.Instance) -> bool:
    seen = part.record.get("seen", {})
    meta = instance.meta or {}
    if "jobs_sha256" in seen and seen["jobs_sha256"] == meta.get("jobs_sha256"):
        return meta["start"] < seen["until"] and meta["start"] + instance.horizon > seen["from"]
    return seen.get("instance_sha256") == fingerprint(instance)
