"""The view of the environment that `dqn-plus` learns from. It is ours, and serves any number of servers.

The state sums up the servers and the recent arrivals, and an action is how many servers to keep ready for new tasks.
The reward keeps only what that choice affects: idling, boots with their shutdowns, and late tasks.
"""

from typing import Any

import numpy as np

from wattbound.core.schema import Flags, Singles
from wattbound.heuristics.dvfs.simulator import Action, View
from wattbound.learners.dvfs.env import AHEAD, DvfsEnv, total_reward
from wattbound.problems.dvfs.costs import costs

SPARES = (0, 1, 2, 3, 5, 8)
_DECAY = np.array([0.0, 0.6, 0.9, 0.98, 0.998])
INPUTS = AHEAD + 2 * len(_DECAY) + 6


class SparesEnv:
    """Idle servers beyond the chosen number shut down. No server boots but for a task."""

    def __init__(self, env: DvfsEnv) -> None:
        self._env = env
        self._switch = costs(env.instance).switch

    def reset(self) -> tuple[Singles, dict[str, Any]]:
        state, info = self._env.reset()
        self._view: View = self._env.simulator.present
        self._arrived = 0
        self._late = 0
        self._quiet = 0
        self._rates = np.zeros((2, len(_DECAY)))
        return self._observe(state), info

    def step(self, action: int) -> tuple[Singles, float, bool, bool, dict[str, Any]]:
        kept = min(SPARES[action], self._idle)
        cluster = self._view.cluster
        powered = self._powered - (self._idle - kept)
        state, _, done, _, info = self._env.apply(Action(kept - self._idle))
        state = self._observe(state)
        watt_ticks = kept * cluster.idle_watts * cluster.period + max(self._powered - powered, 0) * self._switch
        return state, total_reward(watt_ticks * cluster.tick_s, info["late"]), done, False, info

    def action_masks(self) -> Flags:
        """Of the choices that keep every idle server, only the first."""
        return np.array([True, *(fewer < self._idle for fewer in SPARES[:-1])])

    def _observe(self, state: Singles) -> Singles:
        view, period = self._view, self._view.cluster.period
        news = view.arrived - self._arrived, view.late - self._late
        self._arrived = view.arrived
        self._late = view.late
        self._quiet = 0 if news[0] else self._quiet + 1
        self._rates = _DECAY * self._rates + np.array(news)[:, None]
        waits = view.free_at[view.powered] - view.now
        self._powered = len(waits)
        self._idle = int(np.count_nonzero(waits <= 0))
        soon = [np.count_nonzero(waits <= periods * period) - self._idle for periods in (1, 3, 12)]
        counts = np.array([self._idle, *soon, self._powered, self._quiet])
        return np.concatenate([state[:AHEAD], np.log1p(np.append(self._rates, counts)) / 2]).astype(np.float32)
