"""The forecasters of arrivals that Ma et al. compare. The paper gives none of their settings, so those are ours."""

import warnings
from collections.abc import Mapping
from functools import partial

import numpy as np
import torch
from scipy.signal import lfilter

from wattbound.core.schema import Floats
from wattbound.heuristics import forecasting
from wattbound.learners.dvfs.env import AHEAD
from wattbound.learners.networks import restore, tensor, weights_of

NAMES = ("lstm", "arima", "dlinear", "smoothing", "known", "random")
_PAST = 30
_STATISTICAL_SAMPLES = 50_000


class _Lstm(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.cell = torch.nn.LSTM(1, 16, batch_first=True)
        self.head = torch.nn.Linear(16, AHEAD)

    def forward(self, past: torch.Tensor) -> torch.Tensor:
        return self.head(self.cell(torch.log1p(past)[..., None])[0][:, -1])


class _DLinear(torch.nn.Module):
    """One linear map for a moving average of the past, and one for what remains."""

    def __init__(self) -> None:
        super().__init__()
        self.trend = torch.nn.Linear(_PAST, AHEAD)
        self.rest = torch.nn.Linear(_PAST, AHEAD)

    def forward(self, past: torch.Tensor) -> torch.Tensor:
        trend = torch.nn.functional.avg_pool1d(past[:, None], 5, 1, 2, count_include_pad=False)[:, 0]
        return self.trend(trend) + self.rest(past - trend)


_NETWORKS = {"lstm": _Lstm, "dlinear": _DLinear}


def fit(series: Floats, steps: int, rng: np.random.Generator) -> dict[str, Floats]:
    """The weights of all the forecasters, from the training series alone."""
    from statsmodels.tsa.api import ARIMA, SimpleExpSmoothing

    pasts = _pasts(series)
    futures = forecasting.known(series, AHEAD)
    weights = {"random.most": np.array([np.quantile(series, 0.999) + 1])}
    for name, kind in _NETWORKS.items():
        optimiser = torch.optim.Adam((network := kind()).parameters(), 0.003, fused=True)
        cooling = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0.01, steps)
        for _ in range(steps):
            rows = rng.integers(len(series), size=256)
            optimiser.zero_grad()
            torch.nn.functional.mse_loss(network(tensor(pasts[rows])), tensor(futures[rows])).backward()
            torch.nn.utils.clip_grad_norm_(network.parameters(), 1)
            optimiser.step()
            cooling.step()
        weights |= weights_of(network, f"{name}.")
    with warnings.catch_warnings(action="ignore"):
        recent = series[-_STATISTICAL_SAMPLES:]
        weights["arima.terms"] = ARIMA(recent, order=(1, 0, 1)).fit().params[:3]
        weights["smoothing.weight"] = np.array(
            [SimpleExpSmoothing(recent, initialization_method="estimated").fit().params["smoothing_level"]]
        )
    return weights


def restored(name: str, weights: Mapping[str, Floats], rng: np.random.Generator) -> forecasting.Forecaster:
    if name in _NETWORKS:
        restore(network := _NETWORKS[name](), weights, f"{name}.")
        return partial(_by_network, network)
    others: dict[str, forecasting.Forecaster] = {
        "arima": lambda series, ahead: _by_arima(*weights["arima.terms"], series=series, ahead=ahead),
        "smoothing": lambda series, ahead: forecasting.average(series, ahead, weights["smoothing.weight"][0]),
        "known": forecasting.known,
        "random": lambda series, ahead: rng.uniform(0, weights["random.most"][0], (len(series), ahead)),
    }
    return others[name]


def _pasts(series: Floats) -> Floats:
    return np.lib.stride_tricks.sliding_window_view(np.append(np.zeros(_PAST), series), _PAST)[:-1]


def _by_network(network: torch.nn.Module, series: Floats, ahead: int) -> Floats:
    """Most pasts hold no arrival, and share one forecast."""
    pasts = _pasts(series)
    busy = np.flatnonzero(pasts.any(axis=1))
    with torch.inference_mode():
        table = np.tile(network(torch.zeros(1, _PAST)).numpy(), (len(series), 1))
        for rows in np.array_split(busy, len(busy) // 4096 + 1) if len(busy) else ():
            table[rows] = network(tensor(pasts[rows])).numpy()
    return table.clip(0)


def _by_arima(mean: float, ar: float, ma: float, *, series: Floats, ahead: int) -> Floats:
    next_value = lfilter([0, ar + ma], [1, ma], series - mean)
    return (mean + next_value[:, None] * ar ** np.arange(ahead)).clip(0)
