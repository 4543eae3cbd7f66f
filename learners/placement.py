"""The DQN placer of Lin et al. (2020): its Algorithm 2, with the settings of its Table 2.

Algorithm 2 makes one update an episode, and `dqn` keeps to that. It trains with RMSProp, the only optimiser that the
paper names, and with no masks, so that it meets the reward of −1 for a full server.

Departures: the layer widths are ours, as the paper gives none. Once trained, it takes the best server that has room,
where the paper's may reject a VM. The weights that are kept are those that did best over six loads, not the last.

`dqn-plus` is ours. It uses Adam and masks, and updates at every fourth step, at a tenth of the learning rate.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import torch

from wattbound.core.training import Brief, Part
from wattbound.heuristics.placement import Policy, View
from wattbound.learners import dqn
from wattbound.learners.networks import forward_of, mlp, restore, seeded, weights_of
from wattbound.learners.placement_env import PlacementEnv, legal_servers
from wattbound.learners.store import Shelf
from wattbound.learners.training import Curve, mean_gap
from wattbound.problems import placement
from wattbound.problems.spread import least_watts

_SETTINGS = {
    "dqn": dqn.Settings(0.01, discount=0.9, memory=2048, batch=64, sync_every=300, masked=False, optimiser="rmsprop"),
    "dqn-plus": dqn.Settings(0.001, discount=0.9, memory=20_000, batch=64, sync_every=300),
}
_EPISODES = 600
_TRAINING_LOAD = 0.95
_VALIDATION_LOADS = (0.25, 0.45, 0.65, 0.75, 0.85, 0.95)


def placer(servers: Sequence[placement.Server], rng: np.random.Generator, *, learner: str, shelf: Shelf) -> Policy:
    return _policy(_restored(shelf.find(learner, _fits(servers)), len(servers)))


def train(brief: Brief, learner: str, servers: Sequence[placement.Server]) -> list[Part]:
    """Episodes fill the empty cluster to 95%, so they pass through every lower load."""
    slots = sum(server.slots for server in servers)
    vms = [{"id": f"v{k}", "start": 0, "end": 1} for k in range(max(round(_TRAINING_LOAD * slots), 1))]
    env = PlacementEnv(placement.Instance.parse({"tick_s": 1, "servers": servers, "vms": vms}, "training"))
    checked = [round(load * slots) for load in _VALIDATION_LOADS]
    optima = least_watts(servers, slots)[checked]
    curve = Curve(learner, brief, brief.episodes or _EPISODES)
    with seeded(brief.rng):
        agent = dqn.Agent(_network(len(servers)), _SETTINGS[learner], brief.rng)
        for episode in curve.numbered():
            # The paper's ε is the chance of acting greedily.
            greedy = min(0.4 + 0.002 * (episode - 1), 0.9)
            for _ in agent.explore(env, lambda greedy=greedy: 1 - greedy):
                if learner == "dqn-plus" and agent.steps % 4 == 0:
                    agent.learn()
            agent.learn()
            if curve.due(episode):
                watts = _watts_while_filling(servers, _policy(agent.network), checked)
                curve.note(episode, mean_gap(np.array(watts), optima), weights_of(agent.network))
    return [curve.part(_fits(servers))]


def _fits(servers: Sequence[placement.Server]) -> dict[str, Any]:
    return {"servers": [server.model_dump() for server in servers]}


def _network(servers: int) -> torch.nn.Module:
    return mlp([servers, 64, 64, 64, servers])


@lru_cache(maxsize=32)
def _restored(part: Part, servers: int) -> torch.nn.Module:
    restore(network := _network(servers), part.weights)
    return network


def _policy(network: torch.nn.Module) -> Policy:
    values = forward_of(network)
    return lambda view: dqn.greedy(values, view.load, legal_servers(view))


def _watts_while_filling(servers: Sequence[placement.Server], policy: Policy, counts: list[int]) -> list[float]:
    view = View.empty(servers)
    watts = []
    for count in counts:
        while view.vms.sum() < count:
            view.vms[policy(view)] += 1
        watts.append(sum(server.watts(vms) for server, vms in zip(servers, view.vms, strict=True)))
    return watts
