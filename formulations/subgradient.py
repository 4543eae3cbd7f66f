"""Subgradient ascent in which each dual scales its steps to its own slopes (Adam: Kingma and Ba, 2015)."""

import numpy as np

from wattbound.core.schema import Floats

_MEAN_DECAY = 0.9
_SQUARE_DECAY = 0.99
_SQUARE_FLOOR = 1e-12


class Adam:
    """Running means of the subgradients and of their squares."""

    def __init__(self, duals: Floats) -> None:
        self._mean = np.zeros_like(duals)
        self._square = np.zeros_like(duals)
        self._steps = 0

    def direction(self, subgradient: Floats) -> Floats:
        """The next step, in which each entry is about 1 at most."""
        self._steps += 1
        self._mean += (1 - _MEAN_DECAY) * (subgradient - self._mean)
        self._square = np.maximum(self._square + (1 - _SQUARE_DECAY) * (subgradient**2 - self._square), _SQUARE_FLOOR)
        return self._mean / np.sqrt(self._square / (1 - _SQUARE_DECAY**self._steps))
