"""What the Gymnasium environments share: the checks on an agent's action, and on the end of its episode."""

from abc import abstractmethod
from typing import Any, Generic

import gymnasium

from wattbound.core.actions import whole_number
from wattbound.core.errors import InputError
from wattbound.core.schema import Flags, Singles, SolutionT

# The next state, the reward, whether the episode is over, whether it was cut short, and details.
Step = tuple[Singles, float, bool, bool, dict[str, Any]]


class Environment(gymnasium.Env[Singles, Any], Generic[SolutionT]):
    action_space: gymnasium.spaces.Discrete

    def step(self, action: Any) -> Step:
        if self._is_over():
            raise InputError("The episode is over. Call reset() before the next step.")
        return self._step(whole_number(action, "the action", 0, int(self.action_space.n) - 1))

    def solution(self) -> SolutionT:
        if not self._is_over():
            raise InputError("The episode is not over, so some work has no place yet. Step on until it terminates.")
        return self._solution()

    @abstractmethod
    def action_masks(self) -> Flags:
        """Which actions are legal now."""

    @abstractmethod
    def _step(self, action: int) -> Step: ...

    @abstractmethod
    def _is_over(self) -> bool: ...

    @abstractmethod
    def _solution(self) -> SolutionT: ...
