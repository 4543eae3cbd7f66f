"""`dvfs` as a Gymnasium environment, with the state, actions and reward of Ma et al."""

from typing import Any

import gymnasium
import numpy as np

from wattbound.core.errors import InputError
from wattbound.core.schema import Flags, Ints, Singles
from wattbound.heuristics import forecasting
from wattbound.heuristics.dvfs import engine
from wattbound.heuristics.dvfs.simulator import Action, Allocator, Simulator
from wattbound.learners.dvfs import meter
from wattbound.learners.environment import Environment, Step
from wattbound.problems import dvfs

AHEAD = 5
LATE_JOULES = 5000
MAX_PERIODS = 10**7


def arrivals(instance: dvfs.Instance) -> Ints:
    """The tasks first seen in each period, up to the horizon."""
    periods = -(-instance.horizon // instance.period) + 2
    if periods > MAX_PERIODS:
        raise InputError(f"A learner decides in every period, and the limit is {MAX_PERIODS:,}. Use a longer period.")
    seen = -(-dvfs.task_arrays(instance).arrival // instance.period)
    return np.bincount(seen[seen < periods], minlength=periods)


def total_reward(objective: float, late: float) -> float:
    return -objective - LATE_JOULES * late


class DvfsEnv(Environment[dvfs.Solution]):
    """Each step is one period, after the allocator has placed its arrivals.

    The state is the forecast of arrivals in the next five periods, and each server's state, time in it and wait,
    all in [0, 1]. Action 0 does nothing, action a ≤ N boots a servers, and action N + a shuts a idle ones down. The
    reward is minus the period's joules, less `late_joules` for each task that is found to be late, and
    `lateness_price` for each second by which it will be.
    """

    def __init__(
        self,
        instance: dvfs.Instance,
        *,
        allocator: Allocator = "eta",
        forecaster: forecasting.Forecaster = forecasting.average,
        late_joules: float = LATE_JOULES,
        lateness_price: float = 0,
    ) -> None:
        self._late_joules = late_joules
        self._lateness_price = lateness_price
        self.instance = instance
        self._allocator = allocator
        servers = instance.servers
        self.observation_space = gymnasium.spaces.Box(0, 1, (AHEAD + 3 * servers,), np.float32)
        self.action_space = gymnasium.spaces.Discrete(2 * servers + 1)
        expected = forecaster(arrivals(instance).astype(float), AHEAD).clip(0)
        self._forecasts = (expected / (1 + expected)).astype(np.float32)
        self._watts = np.array([instance.off_watts, instance.shutdown.watts, instance.boot.watts, instance.idle_watts])
        self._scale = 6.0 * instance.period
        self.reset()

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Singles, dict[str, Any]]:
        super().reset(seed=seed)
        self.simulator = Simulator(self.instance, allocator=self._allocator)
        self._extra_watts = self.simulator.arrays[-1] - self.instance.idle_watts
        self._live = np.zeros(len(self.instance.tasks) + 2, np.int64)
        self._late = 0
        self._priced = 0
        return self._observe(), {}

    def _step(self, action: int) -> Step:
        """A masked action does as much as it can."""
        servers = self.instance.servers
        return self.apply(Action(action if action <= servers else servers - action))

    def apply(self, action: Action) -> Step:
        """`step`, for any action of the simulator."""
        clock, setup, servers, tasks, _ = self.simulator.arrays
        low = int(clock[engine.NOW])
        self.simulator.step(action)
        now, seen, _, done, late_so_far = clock.tolist()
        high = engine.NEVER if done else now
        base = meter.base_energy(setup, servers, self._watts, low, high)
        work = meter.work_energy(tasks, self._extra_watts, self._live, seen, low, high)
        joules = (base + work) * self.instance.tick_s
        late = late_so_far - self._late
        self._late = late_so_far
        reward = -joules - self._late_joules * late
        if self._lateness_price and late:
            new = tasks[self._priced : seen]
            self._priced = seen
            ends = new[:, engine.START] + new[np.arange(len(new)), engine.TICKS + new[:, engine.LEVEL]]
            reward -= (
                self._lateness_price * self.instance.tick_s * float((ends - new[:, engine.DEADLINE]).clip(0).sum())
            )
        return self._observe(), reward, bool(done), False, {"energy_joules": joules, "late": late}

    def action_masks(self) -> Flags:
        mask = np.zeros(2 * self.instance.servers + 1, bool)
        servers = self.instance.servers
        mask[: self._can_boot + 1] = mask[servers + 1 : servers + 1 + self._can_stop] = True
        return mask

    def _is_over(self) -> bool:
        return self.simulator.view() is None

    def _solution(self) -> dvfs.Solution:
        return self.simulator.solution()

    def _observe(self) -> Singles:
        clock, setup, servers, _, _ = self.simulator.arrays
        now = int(clock[engine.NOW])
        state = np.empty(AHEAD + 3 * self.instance.servers, np.float32)
        state[:AHEAD] = self._forecasts[min(now // self.instance.period + 1, len(self._forecasts) - 1)]
        self._can_boot, self._can_stop = meter.describe(setup, servers, now, self._scale, state[AHEAD:].reshape(-1, 3))
        return state
