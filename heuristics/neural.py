"""The 20:10:1 network of Duy et al., trained online by backpropagation at a learning rate of 0.3.

Departures: the paper does not say what a training phase consists of, or what its first one used. Here the first is on
random walks, so that the network starts as a fair forecaster that has seen nothing of the trace. Each later one is
1,440 steps on random picks among the latest 720 values. Several steps ahead, the network reads its own output.
"""

from dataclasses import dataclass

import numpy as np

from wattbound.core.kernel import inner, kernel
from wattbound.core.schema import Floats

_INPUTS, _HIDDEN = 20, 10
_RATE = 0.3
_SAMPLES, _PASSES = 720, 2
# The first training: so many walks, each with noise and steps of a size up to these.
_WALKS = 100_000
_WALK_NOISE = 0.05
_WALK_STEP = 0.02


@dataclass
class Neural:
    """A forecaster for values in [0, 1].

    It retrains when the mean squared error of the last `window` ticks, all
    since it last trained, passes `threshold`. With a threshold below 0, it retrains every `window` ticks.
    """

    rng: np.random.Generator
    window: int
    threshold: float
    trainings: int = 0

    def __call__(self, series: Floats, ahead: int) -> Floats:
        weights = self.rng.uniform(-0.5, 0.5, (_HIDDEN + 1, _INPUTS + 1))
        table = np.zeros((len(series), ahead))
        self.trainings = _run(series, weights, self.window, self.threshold, table, int(self.rng.integers(2**31)))
        return table


@kernel
def _run(series: Floats, weights: Floats, window: int, threshold: float, table: Floats, seed: int) -> int:
    np.random.seed(seed)
    hidden = np.empty(_HIDDEN)
    recent = np.empty(_INPUTS + table.shape[1])
    errors = np.zeros(len(series) + 1)
    trainings, trained_at = 1, 0
    _pretrain(weights, np.empty(_INPUTS + 1), hidden)
    for now in range(1, len(series)):
        errors[now] = errors[now - 1] + (table[now - 1, 0] - series[now - 1]) ** 2
        due = now > _INPUTS and now - trained_at >= window
        if due and (errors[now] - errors[now - window]) / window > threshold:
            for _ in range(_PASSES * _SAMPLES):
                target = np.random.randint(max(now - _SAMPLES, _INPUTS), now)
                _learn(weights, series[target - _INPUTS : target], series[target], hidden)
            trainings, trained_at = trainings + 1, now
        for k in range(_INPUTS):
            recent[k] = series[max(now - _INPUTS + k, 0)]
        for step in range(table.shape[1]):
            table[now, step] = recent[_INPUTS + step] = _output(weights, recent[step : step + _INPUTS], hidden)
    return trainings


@inner
def _pretrain(weights: Floats, walk: Floats, hidden: Floats) -> None:
    for _ in range(_WALKS):
        level = np.random.random()
        noise = _WALK_NOISE * np.random.random()
        step = _WALK_STEP * np.random.random()
        for k in range(len(walk)):
            level += step * (2 * np.random.random() - 1)
            walk[k] = min(max(level + noise * (2 * np.random.random() - 1), 0), 1)
        _learn(weights, walk[:_INPUTS], walk[_INPUTS], hidden)


@inner
def _unit(weights: Floats, inputs: Floats) -> float:
    total = weights[-1]
    for k in range(len(inputs)):
        total += weights[k] * inputs[k]
    return 1 / (1 + np.exp(-total))


@inner
def _output(weights: Floats, inputs: Floats, hidden: Floats) -> float:
    """Each row of `weights` is a unit, with its bias last. The last row is the output unit."""
    for unit in range(_HIDDEN):
        hidden[unit] = _unit(weights[unit], inputs)
    return _unit(weights[_HIDDEN], hidden)


@inner
def _learn(weights: Floats, inputs: Floats, target: float, hidden: Floats) -> None:
    output = _output(weights, inputs, hidden)
    step = _RATE * (target - output) * output * (1 - output)
    for unit in range(_HIDDEN):
        hidden_step = step * weights[_HIDDEN, unit] * hidden[unit] * (1 - hidden[unit])
        weights[_HIDDEN, unit] += step * hidden[unit]
        for k in range(_INPUTS):
            weights[unit, k] += hidden_step * inputs[k]
        weights[unit, -1] += hidden_step
    weights[_HIDDEN, -1] += step
