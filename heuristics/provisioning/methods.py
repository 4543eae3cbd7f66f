"""The modes of Duy et al., "A Prediction-Based Green Scheduler for Datacenters in Clouds", and its rivals."""

import math
from collections.abc import Callable
from typing import Annotated, Literal

import numpy as np
from pydantic import Field
from scipy.ndimage import maximum_filter1d

from wattbound.core.errors import DoesNotApply
from wattbound.core.methods import play
from wattbound.core.schema import Floats, Ints
from wattbound.heuristics import forecasting
from wattbound.heuristics.neural import Neural
from wattbound.heuristics.provisioning.simulator import Simulator, View
from wattbound.problems.provisioning import Instance, Solution, loads, needed

Spares = Annotated[int, Field(ge=0)]
Minutes = Annotated[float, Field(gt=0, le=1e9)]
_MAX_FORECASTS = 10**8


def always_on(instance: Instance, rng: np.random.Generator) -> Solution:
    """NM."""
    return play(Simulator(instance), lambda view: instance.servers)


def clairvoyant(instance: Instance, rng: np.random.Generator) -> Solution:
    """OP: enough servers for the true peak within one boot time. It ignores what switching costs.

    So that it drops nothing, as in the paper, it keeps a server that could not be back in time when no other could.
    """
    soon = _peak_ahead(needed(instance), instance.boot.ticks + 1).tolist()
    later = _peak_ahead(needed(instance), instance.boot.ticks + instance.shutdown.ticks).tolist()

    def policy(view: View) -> int:
        may_leave = instance.servers - later[view.now] - view.shutting_down
        return max(soon[view.now], view.on - max(may_leave, 0))

    return play(Simulator(instance), policy)


def forecast(instance: Instance, rng: np.random.Generator, *, forecaster: str, spares: Spares = 0) -> Solution:
    """PT with `tendency`, Heath et al.'s predictor with `heath`, and our own yardstick with `last_value`."""
    return _follow(instance, _forecast_peaks(instance, getattr(forecasting, forecaster)), lambda view: spares)


def neural(
    instance: Instance,
    rng: np.random.Generator,
    *,
    spare_share: float,
    spares: Spares | None = None,
    adjust: Literal["never", "literal"] = "never",
    adjust_minutes: Minutes = 2,
    training: Literal["dynamic", "static"] = "dynamic",
    training_minutes: Minutes | None = None,
    threshold: Annotated[float, Field(ge=0)] = 0.002,
) -> Solution:
    """PR and, with spares, PP. A count of `spares` is fixed, as in the paper's Table 4.

    `training_minutes` is the error window of dynamic training (5), or the period of static training (60).

    Departure: the spares stay as they are. Read literally (`adjust`), section 3.4 drains them, and then PP drops far
    more requests than the paper reports.
    """
    dynamic = training == "dynamic"
    network = Neural(rng, _ticks(instance, training_minutes or (5 if dynamic else 60)), threshold if dynamic else -1.0)
    count = math.ceil(spare_share * instance.servers) if spares is None else spares
    fixed = spares is not None or count == 0 or adjust == "never"
    extra = (lambda view: count) if fixed else _Spares(count, _ticks(instance, adjust_minutes))
    solution = _follow(instance, _forecast_peaks(instance, network), extra)
    minutes = len(instance.load) * instance.tick_s / 60
    report = {"retraining_period_minutes": minutes / network.trainings} if network.trainings else {}
    return solution.model_copy(update={"meta": {"trainings": network.trainings, **report}})


def rajamani(instance: Instance, rng: np.random.Generator, *, scheme: str, spares: Spares = 0) -> Solution:
    """Equations 5 to 7: the load, plus its rise within one boot time.

    The rise is the steepest of the whole trace (`max`), the steepest so far (`n`), or the one that comes (`t`). Only
    `n` is online, so it starts from the last tick's load.
    """
    load = loads(instance)
    delay = instance.boot.ticks
    lowest = load.max(initial=0) - _peak_ahead(load.max(initial=0) - load[::-1], delay + 1)[::-1]
    steepest = np.maximum.accumulate(load - lowest).astype(float)
    peaks = {
        "max": lambda: load + steepest.max(initial=0),
        "n": lambda: np.append(np.nan, load + steepest)[:-1],
        "t": lambda: _peak_ahead(load, delay + 1),
    }
    return _follow(instance, peaks[scheme](), lambda view: spares)


class _Spares:
    """Section 3.4: one spare fewer after a window with an idle server throughout, and one more after one of drops."""

    def __init__(self, count: int, window: int) -> None:
        self.count, self.window = count, window
        self.slack = self.short = 0

    def __call__(self, view: View) -> int:
        self.slack = self.slack + 1 if view.headroom >= view.cluster.capacity else 0
        self.short = self.short + 1 if view.headroom < 0 else 0
        if self.window in (self.slack, self.short):
            self.count = min(max(self.count + (1 if self.short else -1), 0), view.cluster.servers)
            self.slack = self.short = 0
        return self.count


def _ticks(instance: Instance, minutes: float) -> int:
    return min(max(round(60 * minutes / instance.tick_s), 1), 2**62)


def _peak_ahead(values: Ints, ticks: int) -> Ints:
    size = max(min(ticks, len(values)), 1)
    return maximum_filter1d(values, size, mode="constant", origin=-(size // 2))


def _forecast_peaks(instance: Instance, forecaster: forecasting.Forecaster) -> Floats:
    """The highest forecast within one boot time; NaN at tick 0, where nothing is known."""
    whole = instance.servers * instance.capacity
    ahead = instance.boot.ticks + 1
    if ahead * len(instance.load) > _MAX_FORECASTS:
        raise DoesNotApply(f"Forecasting {ahead:,} ticks ahead at every tick is too much. Use a longer tick.")
    peaks = whole * forecaster(np.minimum(loads(instance) / whole, 1), ahead).max(axis=1)
    peaks[:1] = np.nan
    return peaks


def _follow(instance: Instance, peaks: Floats, spares: Callable[[View], int]) -> Solution:
    """Want servers for each tick's peak, plus spares. With no forecast, keep those that are on."""
    wanted = np.nan_to_num(np.ceil(peaks / instance.capacity - 1e-9), nan=instance.initially_on)
    counts = wanted.clip(0, instance.servers).astype(np.int64).tolist()
    return play(Simulator(instance), lambda view: counts[view.now] + spares(view))
