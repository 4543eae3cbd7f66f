"""Subgradient ascent in which each dual scales its steps to its own slopes (Adam: Kingma and Ba, 2015)."""

import numpy as np

from wattbound.core.schema import Floats

_LEAST_SQUARE = 1e-12


class Adam:
    """Running means of the subgradients and of their squares, which forget at these rates.

    The mean square starts at 0, which would make the first steps too long. With `damping`, that much is added to it.
    Without, it is corrected for the steps that it lacks.
    """

    def __init__(self, duals: Floats, mean_decay: float = 0.9, square_decay: float = 0.99, damping: float = 0) -> None:
        self._mean_decay = mean_decay
        self._square_decay = square_decay
        self._damping = damping
        self._mean = np.zeros_like(duals)
        self._square = np.zeros_like(duals)
        self._steps = 0

    def direction(self, subgradient: Floats) -> Floats:
        """The next step, in which each entry is about 1 at most."""
        self._steps += 1
        self._mean += (1 - self._mean_decay) * (subgradient - self._mean)
        self._square += (1 - self._square_decay) * (subgradient**2 - self._square)
        if self._damping:
            return self._mean / np.sqrt(self._square + self._damping)
        self._square = np.maximum(self._square, _LEAST_SQUARE)
        return self._mean / np.sqrt(self._square / (1 - self._square_decay**self._steps))
