"""`batch` as a Gymnasium environment: EASY backfilling runs the queue, and the agent sets a time-out or holds it."""

import math
from typing import Any

import gymnasium
import numpy as np

from wattbound.core.errors import InputError
from wattbound.core.schema import Flags, Floats, Records, Singles
from wattbound.core.steps import Steps
from wattbound.heuristics.batch.cluster import Cluster, Placer
from wattbound.heuristics.batch.forecast import day_ticks, tariffs_of
from wattbound.heuristics.batch.methods import DISCIPLINES, ticks_in
from wattbound.heuristics.batch.queues import launch_what_fits, new_queue
from wattbound.heuristics.batch.state import IDLE, WAITING
from wattbound.learners.batch_meter import Meter
from wattbound.learners.environment import Environment, Step
from wattbound.problems import batch

TIMEOUT_MINUTES = (0, 5, 15, 60, math.inf)
# The state has the tariff's mean between each two of these shares of the next day.
_OUTLOOK = np.array([0, 1, 3, 6, 12, 24]) / 24
_WHOLE_DAY = np.array([0.0, 1.0])
_STATE_SIZE = 7 + len(_OUTLOOK) - 1


class BatchEnv(Environment[batch.Solution]):
    """Each step is `period_minutes`. See docs/learners.md for the state.

    Action a sets the time-out `TIMEOUT_MINUTES[a % 5]`. From 5 on, it also holds the queue for the period, unless that
    would take a waiting job past its slack. The reward is minus the period's objective, less `lateness_price` for each
    second of lateness. By default, that is what an idle node costs in a second, at the first day's mean tariff.
    """

    def __init__(
        self,
        instance: batch.Instance,
        *,
        period_minutes: float = 15,
        lateness_price: float | None = None,
        place: Placer = "first",
    ) -> None:
        if not period_minutes > 0 or not (lateness_price or 0) >= 0:
            raise InputError("period_minutes must be above 0, and lateness_price 0 or more.")
        self.instance, self._day = instance, day_ticks(instance)
        self.observation_space = gymnasium.spaces.Box(0, 1, (_STATE_SIZE,), np.float32)
        self.action_space = gymnasium.spaces.Discrete(2 * len(TIMEOUT_MINUTES))
        self._period = max(ticks_in(period_minutes, instance), 1)
        self._place = place
        idle_cost = instance.partitions[0].idle_watts * self._tariff(0, _WHOLE_DAY)[0] * instance.scale
        self._tick_price = float(idle_cost if lateness_price is None else lateness_price * instance.tick_s)
        self.reset()

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Singles, dict[str, Any]]:
        super().reset(seed=seed)
        self._cluster = Cluster(self.instance, batch.job_table(self.instance).submit, place=self._place)
        self._queue = new_queue(self._cluster.state, DISCIPLINES["easy"])
        self._meter = Meter(self._cluster)
        return self._observe(), {}

    def _step(self, action: int) -> Step:
        cluster = self._cluster
        hold, choice = divmod(action, len(TIMEOUT_MINUTES))
        cluster.set_timeout(ticks_in(TIMEOUT_MINUTES[choice], self.instance))
        until = cluster.now + self._period
        while cluster.now < until:
            if not (hold and self._can_wait_until(until)):
                cluster.call(launch_what_fits, self._queue, DISCIPLINES["easy"])
                if cluster.clock["unplaced"] and cluster.next_event() == batch.NEVER:
                    cluster.run_out()
            cluster.advance(min(cluster.next_event(), until))
        cost, ticks_late = self._meter.read()
        info = {"objective": cost, "lateness_s": ticks_late * self.instance.tick_s}
        return self._observe(), -cost - self._tick_price * ticks_late, self._is_over(), False, info

    def action_masks(self) -> Flags:
        return np.repeat([True, self._can_wait_until(self._cluster.now + self._period)], len(TIMEOUT_MINUTES))

    def _is_over(self) -> bool:
        clock = self._cluster.clock
        return bool(not clock["unplaced"] and not clock["running"] and clock["now"] >= max(self.instance.horizon, 1))

    def _solution(self) -> batch.Solution:
        return self._cluster.solution()

    def _waiting(self) -> Records:
        jobs = self._cluster.state.jobs[: self._cluster.clock["arrived"]]
        return jobs[jobs["phase"] == WAITING]

    def _can_wait_until(self, tick: int) -> bool:
        return bool((self._waiting()["due"] >= tick).all())

    def _tariff(self, now: int, shares: Floats) -> Floats:
        """The first partition's visible tariff: its mean between each two of these shares of the next day."""
        ticks, values = tariffs_of(self.instance).visible(now)
        edges = now + (shares * self._day).astype(np.int64)
        lengths = np.maximum(np.diff(edges), 1)
        return Steps(ticks, values[0]).over(edges[:-1], edges[:-1] + lengths) / lengths

    def _observe(self) -> Singles:
        nodes = self._cluster.state.nodes
        now = self._cluster.now
        waiting = self._waiting()
        size, free, off = (nodes.pools[name].sum() for name in ("size", "free", "off"))
        demand = waiting["nodes"].sum() / size
        slack = np.clip((waiting["due"].min(initial=now + self._day) - now) / self._day, 0, 1)
        angle = 2 * np.pi * now / self._day
        [mean] = self._tariff(now, _WHOLE_DAY)
        outlook = [value / (value + mean or 1) for value in self._tariff(now, _OUTLOOK)]
        shares = [1 - free / size, nodes.held[IDLE].sum() / size, off / size, demand / (1 + demand), slack]
        return np.array([*shares, (1 + np.sin(angle)) / 2, (1 + np.cos(angle)) / 2, *outlook], np.float32)
