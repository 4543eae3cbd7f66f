"""The multi-agent actor-critic baseline: each server decides for itself whether to switch.

The paper refers to Khasyah et al. for the details, so this reading is ours. The agents share one network. Each sees its
own state, the forecast, and the shares of servers that are on and idle. Each pays its own idling and transitions, and
an equal part of the penalty for late tasks.
"""

from collections.abc import Iterator

import numpy as np
import torch

from wattbound.core.schema import Flags, Floats, Singles
from wattbound.heuristics.dvfs.simulator import Action
from wattbound.learners.dvfs.env import AHEAD, LATE_JOULES, DvfsEnv
from wattbound.learners.networks import mlp, tensor
from wattbound.problems.dvfs.costs import costs

_ROLLOUT, _DISCOUNT = 32, 0.95
_INPUTS = AHEAD + 7


def network() -> torch.nn.Module:
    """Its outputs are the logit of switching, and the value."""
    return mlp([_INPUTS, 32, 32, 2])


def _observe(env: DvfsEnv, state: Singles) -> tuple[Singles, Flags, Flags]:
    """Each agent's inputs, and which agents are idle and which off. Only those have a choice."""
    view = env.simulator.present
    servers = state[AHEAD:].reshape(-1, 3)
    idle, off = view.idle, servers[:, 0] == 0
    shared = np.tile([*state[:AHEAD], 1 - off.mean(), idle.mean()], (len(servers), 1))
    return np.column_stack([shared, servers, idle, off]), idle, off


def _logits(outputs: torch.Tensor, inputs: torch.Tensor) -> torch.Tensor:
    """At first an off server seldom boots: with many of them, even odds would keep the whole cluster switching."""
    return outputs[..., 0] - 6 * inputs[..., -1]


def _action(switching: Flags, idle: Flags, off: Flags) -> Action:
    return Action(int(np.sum(switching & off)), np.where(switching & idle, 0, np.inf))


def play(agents: torch.nn.Module, env: DvfsEnv) -> None:
    state = env.reset()[0]
    done = False
    while not done:
        inputs, idle, off = _observe(env, state)
        with torch.inference_mode():
            switching = _logits(agents(seen := tensor(inputs)), seen).numpy() > 0
        state, _, done, _, _ = env.apply(_action(switching, idle, off))


def learn(agents: torch.nn.Module, optimiser: torch.optim.Optimizer, env: DvfsEnv, rng: np.random.Generator) -> None:
    for inputs, switched, free, rewards in _rollouts(agents, env, rng):
        outputs = agents(inputs)
        returns = [outputs[-1, :, 1].detach()]
        for reward in rewards.flip(0):
            returns.append(reward + _DISCOUNT * returns[-1])
        advantage = torch.stack(returns[:0:-1]) - outputs[:-1, :, 1]
        choice = torch.distributions.Bernoulli(logits=_logits(outputs, inputs)[:-1], validate_args=False)
        gain = free * (choice.log_prob(switched) * advantage.detach() + 0.001 * choice.entropy())
        optimiser.zero_grad()
        (advantage.pow(2).mean() - gain.mean()).backward()
        optimiser.step()


def _rollouts(agents: torch.nn.Module, env: DvfsEnv, rng: np.random.Generator) -> Iterator[list[torch.Tensor]]:
    """Inputs (one more than the steps), choices, who had a choice, and rewards in kilojoules."""
    cluster, done = env.instance, False
    inputs, idle, off = _observe(env, env.reset()[0])
    view = env.simulator.present
    while not done:
        seen = [inputs]
        steps: list[tuple[Flags, Flags, Floats]] = []
        while not done and len(steps) < _ROLLOUT:
            with torch.inference_mode():
                logits = _logits(agents(shown := tensor(inputs)), shown).numpy()
            switching = rng.logistic(size=len(logits)) < logits
            free = idle | off
            was_powered = view.powered
            state, _, done, _, info = env.apply(_action(switching, idle, off))
            idling = (idle & ~switching) * cluster.idle_watts * cluster.period
            booted = (switching & off) | (view.powered & ~was_powered & ~np.any(switching & off))
            joules = (idling + booted * costs(cluster).switch) * cluster.tick_s
            steps.append((switching, free, -(joules + LATE_JOULES * info["late"] / len(joules)) / 1000))
            inputs, idle, off = _observe(env, state)
            seen.append(inputs)
        yield [tensor(np.array(part)) for part in (seen, *zip(*steps, strict=True))]
