"""Forecasters of a series, such as requests or arrivals by period.

A forecaster maps a series to a table with a row for each tick and a column for each step ahead. Row t forecasts ticks
t, t + 1, ..., and depends only on the values before t.
"""

from typing import Protocol

import numpy as np
from scipy.signal import lfilter

from wattbound.core.schema import Floats


class Forecaster(Protocol):
    def __call__(self, series: Floats, ahead: int, /) -> Floats: ...


def _before(values: Floats) -> Floats:
    """Each tick's previous value; 0 at the first."""
    return np.append(0, values)[:-1]


def _slope(values: Floats) -> Floats:
    return np.diff(values, prepend=values[:1])


def smoothed(series: Floats, weight: float) -> Floats:
    """The exponentially weighted mean through each tick."""
    return lfilter([weight], [1, weight - 1], series - series[:1].sum()) + series[:1].sum() if len(series) else series


def last_value(series: Floats, ahead: int) -> Floats:
    return np.broadcast_to(_before(series)[:, None], (len(series), ahead))


def average(series: Floats, ahead: int, weight: float = 0.1) -> Floats:
    """Exponential smoothing."""
    return np.broadcast_to(_before(smoothed(series, weight))[:, None], (len(series), ahead))


def tendency(series: Floats, ahead: int, span: int = 20) -> Floats:
    """The least-squares line through the last `span` values goes on.

    The paper cites Zhang et al. without detail, so this reading is ours. It sees as many values as the network does.
    """
    padded = np.append(np.full(span, series[:1].sum()), series)
    lag = (span - 1) / 2 - np.arange(span)
    mean, slope = (lfilter(weights, 1, padded)[span:] for weights in (np.full(span, 1 / span), lag / (lag @ lag)))
    return (_before(mean)[:, None] + _before(slope)[:, None] * (lag[0] + np.arange(1, ahead + 1))).clip(0)


def heath(series: Floats, ahead: int) -> Floats:
    """The moving average plus its last change, for every step ahead. The average's weight of 0.1 is ours."""
    average = smoothed(series, 0.1)
    return np.broadcast_to(_before(average + _slope(average)).clip(0)[:, None], (len(series), ahead))


def known(series: Floats, ahead: int) -> Floats:
    """The truth. This alone breaks the rule above, so a method that uses it is offline."""
    return np.lib.stride_tricks.sliding_window_view(np.append(series, np.zeros(ahead, series.dtype)), ahead)[:-1]
