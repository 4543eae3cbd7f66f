"""`placement` as a Gymnasium environment, with the state, actions and reward of Lin et al. (2020)."""

from typing import Any

import gymnasium
import numpy as np

from wattbound.core.errors import InputError
from wattbound.core.schema import Flags, Singles
from wattbound.heuristics.placement import Simulator, View
from wattbound.learners.environment import Environment, Step
from wattbound.problems import placement

PLACED_REWARD = 1.0
POWER_WEIGHT = 20.0


def legal_servers(view: View) -> Flags:
    """The servers with room or, when the VM must be rejected, all."""
    return view.has_room | ~view.has_room.any()


class PlacementEnv(Environment[placement.Solution]):
    """Each step places one VM. The state is each server's load, and the action a server.

    The reward is 1, less 20 times the rise in watts (the paper's equation 13 lacks this minus sign); or −1 for a full
    server, which rejects the VM.
    """

    def __init__(self, instance: placement.Instance) -> None:
        if not instance.vms:
            raise InputError("An episode needs at least one VM.")
        self.instance = instance
        self.observation_space = gymnasium.spaces.Box(0, 1, (len(instance.servers),), np.float32)
        self._rises = {kind: np.diff(placement.curve(kind, kind.slots)).tolist() for kind in set(instance.servers)}
        self.action_space = gymnasium.spaces.Discrete(len(instance.servers))
        self._simulator = Simulator(instance)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Singles, dict[str, Any]]:
        super().reset(seed=seed)
        self._simulator = Simulator(self.instance)
        return self._simulator.present.load.astype(np.float32), {}

    def _step(self, action: int) -> Step:
        present = self._simulator.present
        server = self.instance.servers[action]
        vms = int(present.vms[action])
        reward = -PLACED_REWARD
        if vms < server.slots:
            reward = PLACED_REWARD - POWER_WEIGHT * self._rises[server][vms]
        self._simulator.step(action)
        return present.load.astype(np.float32), reward, self._simulator.view() is None, False, {}

    def action_masks(self) -> Flags:
        return legal_servers(self._simulator.present)

    def _is_over(self) -> bool:
        return self._simulator.view() is None

    def _solution(self) -> placement.Solution:
        return self._simulator.solution()
