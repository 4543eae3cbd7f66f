"""`batch` as a Gymnasium environment: EASY backfilling runs the queue, and the agent sets a time-out or holds it."""

import math
from typing import Any

import gymnasium
import numpy as np

from wattbound.core.errors import InputError
from wattbound.core.schema import Flags, Ints, Singles
from wattbound.heuristics.batch import engine
from wattbound.heuristics.batch.cluster import Cluster
from wattbound.heuristics.batch.forecast import day_ticks
from wattbound.heuristics.batch.methods import DISCIPLINES
from wattbound.heuristics.batch.queues import launch_what_fits, new_queue
from wattbound.learners.batch_meter import Meter
from wattbound.learners.environment import Environment, Step
from wattbound.problems import batch

TIMEOUT_MINUTES = (0, 5, 15, 60, math.inf)
# The state has the tariff's mean between each two of these shares of the next day.
_OUTLOOK = np.array([0, 1, 3, 6, 12, 24]) / 24
_STATE_SIZE = 7 + len(_OUTLOOK) - 1


class BatchEnv(Environment[batch.Solution]):
    """Each step is `period_minutes`. See docs/learners.md for the state.

    Action a sets the time-out `TIMEOUT_MINUTES[a % 5]`. From 5 on, it also holds the queue for the period, unless that
    would take a waiting job past its slack. The reward is minus the period's objective, less `lateness_price` for each
    second of lateness. By default, that is what an idle node costs in a second, at the first day's mean tariff.
    """

    def __init__(
        self, instance: batch.Instance, *, period_minutes: float = 15, lateness_price: float | None = None
    ) -> None:
        if not period_minutes > 0 or not (lateness_price or 0) >= 0:
            raise InputError("period_minutes must be above 0, and lateness_price 0 or more.")
        self.instance, self._day = instance, day_ticks(instance)
        self.observation_space = gymnasium.spaces.Box(0, 1, (_STATE_SIZE,), np.float32)
        self.action_space = gymnasium.spaces.Discrete(2 * len(TIMEOUT_MINUTES))
        self._period = max(self._ticks(period_minutes), 1)
        idle_cost = instance.partitions[0].idle_watts * self._tariff(np.array([0, self._day]))[0] * instance.scale
        self._tick_price = float(idle_cost if lateness_price is None else lateness_price * instance.tick_s)
        self.reset()

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Singles, dict[str, Any]]:
        super().reset(seed=seed)
        jobs = batch.job_table(self.instance)
        self._cluster = Cluster(self.instance, jobs.submit)
        self._queue, self._meter = new_queue(self._cluster.state, DISCIPLINES["easy"]), Meter(self._cluster)
        self._latest_start = np.array([job.submit + job.slack for job in self.instance.jobs])[self._cluster.order]
        return self._observe(), {}

    def _step(self, action: int) -> Step:
        cluster, state = self._cluster, self._cluster.state
        hold, choice = divmod(action, len(TIMEOUT_MINUTES))
        state.pools[:, engine.TIMEOUT], until = self._ticks(TIMEOUT_MINUTES[choice]), self._now + self._period
        while self._now < until:
            if not (hold and self._can_wait_until(until)):
                launch_what_fits(state, self._queue, cluster.choices, DISCIPLINES["easy"])
            if state.clock[engine.SWITCHES] > cluster.most_switches:
                cluster.drain()
            engine.advance(state, min(engine.next_event(state), until))
        cost, ticks_late = self._meter.read()
        info = {"objective": cost, "lateness_s": ticks_late * self.instance.tick_s}
        return self._observe(), -cost - self._tick_price * ticks_late, self._is_over(), False, info

    def action_masks(self) -> Flags:
        return np.repeat([True, self._can_wait_until(self._now + self._period)], len(TIMEOUT_MINUTES))

    def _is_over(self) -> bool:
        clock = self._cluster.state.clock
        all_ended = clock[engine.LAUNCHED] == len(self.instance.jobs) and not clock[engine.RUNNING]
        return bool(all_ended and self._now >= max(self.instance.horizon, 1))

    def _solution(self) -> batch.Solution:
        return self._cluster.solution()

    @property
    def _now(self) -> int:
        return int(self._cluster.state.clock[engine.NOW])

    def _ticks(self, minutes: float) -> int:
        return math.ceil(round(min(60 * minutes / self.instance.tick_s, batch.NEVER // 4), 6))

    def _waiting(self) -> Ints:
        state = self._cluster.state
        return np.flatnonzero(state.jobs[: state.clock[engine.ARRIVED], engine.START] < 0)

    def _can_wait_until(self, tick: int) -> bool:
        return bool((self._latest_start[self._waiting()] >= tick).all())

    def _tariff(self, edges: Ints) -> list[float]:
        lengths = np.maximum(np.diff(edges), 1)
        return (batch.prices(self.instance).over(edges[:-1], edges[:-1] + lengths) / lengths).tolist()

    def _observe(self) -> Singles:
        state, now, waiting = self._cluster.state, self._now, self._waiting()
        size, free, off = state.pools[:, [engine.SIZE, engine.FREE, engine.OFF]].sum(axis=0)
        demand = state.jobs[waiting, engine.NODES].sum() / size
        slack = np.clip((self._latest_start[waiting].min(initial=now + self._day) - now) / self._day, 0, 1)
        angle, (mean,) = 2 * np.pi * now / self._day, self._tariff(np.array([now, now + self._day]))
        outlook = [value / (value + mean or 1) for value in self._tariff(now + (_OUTLOOK * self._day).astype(np.int64))]
        shares = [1 - free / size, state.held[engine.IDLE].sum() / size, off / size, demand / (1 + demand), slack]
        return np.array([*shares, (1 + np.sin(angle)) / 2, (1 + np.cos(angle)) / 2, *outlook], np.float32)
