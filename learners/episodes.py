"""An environment in which every episode is another instance."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import gymnasium
import numpy as np

from wattbound.core.errors import InputError
from wattbound.core.schema import Answer, Document, Flags, Singles


@dataclass(frozen=True)
class AnyOf:
    """Draws one of some instances. Unlike a closure, it can be pickled, as environments in subprocesses are."""

    instances: list[Document]

    def __call__(self, rng: np.random.Generator) -> Document:
        return self.instances[rng.integers(len(self.instances))]


class Episodes(gymnasium.Env[Singles, Any]):
    """Each `reset` makes the environment of the `instance` that `draw` gives it."""

    def __init__(self, draw: Callable[[np.random.Generator], Document], make: Callable[[Document], Any]) -> None:
        self._draw, self._make = draw, make
        self.instance = draw(np.random.default_rng(0))
        self._env = make(self.instance)
        self.observation_space = self._env.observation_space
        self.action_space = self._env.action_space

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Singles, dict[str, Any]]:
        super().reset(seed=seed)
        self.instance = self._draw(self.np_random)
        self._env = self._make(self.instance)
        if (self._env.observation_space, self._env.action_space) != (self.observation_space, self.action_space):
            raise InputError("The instances of one environment must have the same number of servers.")
        return self._env.reset()

    def step(self, action: Any) -> tuple[Singles, float, bool, bool, dict[str, Any]]:
        return self._env.step(action)

    def action_masks(self) -> Flags:
        return self._env.action_masks()

    def solution(self) -> Answer:
        return self._env.solution()
