"""Training for `dvfs`. The jobs are split 60:20:20 in time order, for fitting, for choosing weights, and for testing.

`dqn` follows Algorithm 2 and section 4 of Ma et al., with rewards in kilojoules. An episode is a random stretch of
2,000 periods that starts at an arrival.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from wattbound.core.errors import InputError
from wattbound.core.schema import Ints, fingerprint
from wattbound.core.training import Brief, Part
from wattbound.heuristics import forecasting
from wattbound.learners import dqn
from wattbound.learners.dvfs import a2c, forecasters
from wattbound.learners.dvfs.env import AHEAD, DvfsEnv, arrivals, total_reward
from wattbound.learners.dvfs.policies import fits, network_for, play, view_for
from wattbound.learners.networks import restore, seeded, weights_of
from wattbound.learners.training import Curve, mean_gap
from wattbound.problems import dvfs

_SETTINGS = {
    "dqn": dqn.Settings(learning_rate=1e-4, discount=0.99, memory=50_000, batch=64, sync_every=200),
    "dqn-plus": dqn.Settings(learning_rate=3e-4, discount=0.9, memory=300_000, batch=256, sync_every=200, double=True),
}
_EPISODES = {"dqn": 100, "dqn-plus": 300, "a2c": 50}
_EPISODE_PERIODS, _CHECKED_EPISODES = 2000, 10
_SYNTHETIC = {"tasks": 20_000, "arrivals": "bursty"}


class _Split:
    """The tasks that arrive in one share of an instance's time."""

    def __init__(self, whole: dvfs.Instance, low: float, high: float) -> None:
        self._whole = whole
        self._arrival = dvfs.task_arrays(whole).arrival
        last = int(self._arrival.max(initial=0)) + 1
        self.begin = int(low * last)
        self.end = int(high * last)
        self._starts: Ints = self._arrival[(self._arrival >= self.begin) & (self._arrival < self.end)]
        if not len(self._starts):
            raise InputError(f"No task arrives between {low:.0%} and {high:.0%} of the time. Train on more tasks.")

    def cut(self, begin: int, end: int) -> dvfs.Instance:
        shift = max(begin - self._whole.boot.ticks, 0)
        inside = [self._whole.tasks[k] for k in np.flatnonzero((self._arrival >= begin) & (self._arrival < end))]
        tasks = [dict(task) | {"arrival": task.arrival - shift, "deadline": task.deadline - shift} for task in inside]
        return self._whole.replace(tasks=tasks, horizon=end - shift, meta=None)

    def episode(self, rng: np.random.Generator) -> dvfs.Instance:
        """Its start is the first arrival after a random moment, so that a few bursts do not make up most episodes."""
        later = self._starts[self._starts >= rng.integers(self.begin, self._starts.max() + 1)]
        return self.cut(int(later.min()), min(int(later.min()) + _EPISODE_PERIODS * self._whole.period, self.end))


def train(brief: Brief, learners: Sequence[str]) -> list[Part]:
    whole = _source(brief)
    rng = brief.rng
    training, validation, test = (_Split(whole, *shares) for shares in ((0, 0.6), (0.6, 0.8), (0.8, 1)))
    meta = whole.meta or {}
    seen = dict[str, Any](instance_sha256=fingerprint(whole))
    if "jobs_sha256" in meta:
        seen |= {"jobs_sha256": meta["jobs_sha256"], "from": meta["start"], "until": meta["start"] + validation.end}
    with seeded(rng):
        series = arrivals(training.cut(training.begin, training.end)).astype(float)
        shared = forecasters.fit(series, min(30 * (brief.episodes or 100), 3000), rng)
        lstm = forecasters.restored("lstm", shared, rng)
        checked, tested = ([split.episode(rng) for _ in range(_CHECKED_EPISODES)] for split in (validation, test))
        parts = []
        for learner in learners:
            network = network_for(learner, whole.servers)
            curve = _fit(
                brief, learner, network, lambda: DvfsEnv(training.episode(rng), forecaster=lstm), checked, lstm
            )
            part = curve.part(fits(whole, learner), seen=seen)
            restore(network, part.weights, "policy.")
            part.record["table"] = (
                list(_forecaster_table(learner, network, shared, tested, rng))
                if learner != "a2c" and not brief.interrupted
                else []
            )
            parts.append(Part(learner, part.fits, part.weights | shared, part.record))
            if brief.interrupted:
                break
    return parts


def _source(brief: Brief) -> dvfs.Instance:
    usual = {"window": 10**10} if brief.options.get("trace") else _SYNTHETIC
    return replace(brief, options={**usual, **brief.options}).instance(dvfs.Instance)


def _fit(
    brief: Brief,
    learner: str,
    network: torch.nn.Module,
    new_env: Callable[[], DvfsEnv],
    checked: list[dvfs.Instance],
    forecaster: forecasting.Forecaster,
) -> Curve:
    """The curve's gap is that of minus the reward, above the least energy of the work alone."""
    curve = Curve(learner, brief, brief.episodes or _EPISODES[learner], checks=10)
    envs = [DvfsEnv(instance, forecaster=forecaster) for instance in checked]
    floor = sum(dvfs.floor(instance, len(instance.tasks)) for instance in checked)
    if learner == "a2c":
        optimiser = torch.optim.Adam(network.parameters(), 1e-3, fused=True)
    else:
        agent = dqn.Agent(network, _SETTINGS[learner], brief.rng)
    for episode in curve.numbered():
        if learner == "a2c":
            a2c.learn(network, optimiser, new_env(), brief.rng)
        else:
            for _ in agent.explore(
                view_for(learner, new_env()), lambda: max(1 - 0.95 * agent.steps / 50_000, 0.05), 1e-3
            ):
                if learner == "dqn" or agent.steps % 16 == 0:
                    agent.learn()
        if curve.due(episode):
            cost = -total_reward(*_totals(learner, network, envs))
            curve.note(episode, mean_gap(np.array([cost]), np.array([floor])), weights_of(network, "policy."))
    return curve


def _totals(learner: str, network: torch.nn.Module, envs: Sequence[DvfsEnv]) -> tuple[float, float]:
    scores = [dvfs.evaluate(env.instance, play(learner, network, env)) for env in envs]
    return sum(score.objective or 0 for score in scores), sum(score.service or 0 for score in scores)


def _forecaster_table(
    learner: str,
    network: torch.nn.Module,
    weights: dict[str, Any],
    tested: list[dvfs.Instance],
    rng: np.random.Generator,
) -> Iterator[dict[str, Any]]:
    """On the test part: each forecaster's errors, and what the trained policy does when fed by it."""
    series = [arrivals(instance).astype(float) for instance in tested]
    for name in forecasters.NAMES:
        forecaster = forecasters.restored(name, weights, rng)
        errors = np.concatenate([forecaster(one, AHEAD) - forecasting.known(one, AHEAD) for one in series])
        joules, late = _totals(learner, network, [DvfsEnv(instance, forecaster=forecaster) for instance in tested])
        yield {
            "learner": learner,
            "forecaster": name + " (offline)" * (name == "known"),
            "MSE": float(np.mean(errors**2)),
            "MAE": float(np.mean(np.abs(errors))),
            "energy_joules": joules,
            "late_share": late / sum(len(instance.tasks) for instance in tested),
        }
