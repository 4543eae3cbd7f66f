"""Deep Q-learning with replay and a target network. Action masks apply in both selection and target."""

import copy
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import torch

from wattbound.core.schema import Flags, Floats
from wattbound.learners.networks import Forward, forward_of, rmsprop


@dataclass(frozen=True)
class Settings:
    """`sync_every` counts updates. With `double`, the online network picks the action for the target.

    Unless it is `masked`, the agent trains on illegal actions too, and learns from their rewards.
    """

    learning_rate: float
    discount: float
    memory: int
    batch: int
    sync_every: int
    double: bool = False
    masked: bool = True
    optimiser: Literal["adam", "rmsprop"] = "adam"


def greedy(values: Forward, observation: Floats, mask: Flags) -> int:
    return int(np.where(mask, values(observation), -np.inf).argmax())


class Agent:
    def __init__(self, network: torch.nn.Module, settings: Settings, rng: np.random.Generator) -> None:
        self.network = network
        self.settings = settings
        self._rng = rng
        self._target = copy.deepcopy(network)
        self.values = forward_of(network)
        self.optimiser = (
            torch.optim.Adam(network.parameters(), settings.learning_rate, fused=True)
            if settings.optimiser == "adam"
            else rmsprop(network, settings.learning_rate)
        )
        (_, inputs), *_, (actions,) = (weights.shape for weights in network.parameters())
        size = settings.memory
        self._memory: dict[str, Floats] = {
            "state": np.zeros((size, inputs), np.float32),
            "action": np.zeros(size, np.int64),
            "reward": np.zeros(size, np.float32),
            "next_state": np.zeros((size, inputs), np.float32),
            "next_mask": np.ones((size, actions), bool),
            "goes_on": np.zeros(size, np.float32),
        }
        self.steps = self._updates = 0

    def explore(self, env: Any, chance: Any, reward_scale: float = 1.0) -> Iterator[None]:
        """Play one episode into the memory, pausing after each step. `chance()` is that of a random legal action."""
        state, _ = env.reset()
        mask = self._allowed(env)
        over = False
        while not over:
            if self._rng.random() < chance():
                allowed = np.flatnonzero(mask)
                action = int(allowed[self._rng.integers(len(allowed))])
            else:
                action = greedy(self.values, state, mask)
            next_state, reward, terminated, truncated, _ = env.step(action)
            mask = self._allowed(env)
            over = terminated or truncated
            self.remember(state, action, reward * reward_scale, next_state, mask, not terminated)
            state = next_state
            yield

    def _allowed(self, env: Any) -> Flags:
        return env.action_masks() if self.settings.masked else np.ones(env.action_space.n, bool)

    def remember(self, *transition: Any) -> None:
        for column, value in zip(self._memory.values(), transition, strict=True):
            column[self.steps % self.settings.memory] = value
        self.steps += 1

    def learn(self) -> None:
        """One gradient step on a batch from the memory, once it holds one."""
        if self.steps < self.settings.batch:
            return
        rows = self._rng.integers(min(self.steps, self.settings.memory), size=self.settings.batch)
        state, action, reward, next_state, next_mask, goes_on = (
            torch.from_numpy(c[rows]) for c in self._memory.values()
        )
        with torch.no_grad():
            future = self._target(next_state)
            chooser = self.network(next_state) if self.settings.double else future
            best = chooser.masked_fill(~next_mask, -torch.inf).argmax(dim=1, keepdim=True)
            target = reward + self.settings.discount * goes_on * future.gather(1, best)[:, 0]
        loss = torch.nn.functional.mse_loss(self.network(state).gather(1, action[:, None])[:, 0], target)
        self.optimiser.zero_grad()
        loss.backward()
        self.optimiser.step()
        self._updates += 1
        if self._updates % self.settings.sync_every == 0:
            self._target.load_state_dict(self.network.state_dict())
