"""The multipliers that price the resources in every tick."""

from typing import NamedTuple

import numpy as np

from wattbound.core.schema import Floats, Ints
from wattbound.problems import batch


class Multipliers(NamedTuple):
    """Each row's price per tick in each cell between `ticks`, which start at 0; and that of a tick of lateness.

    The rows are those of `resource_table`. Prices are in watts times the tariff, for one of the row's units. None is
    negative, and all are 0 after the last tick.
    """

    ticks: Ints
    prices: Floats
    service_price: float

    @classmethod
    def none(cls, instance: batch.Instance) -> "Multipliers":
        return cls(np.zeros(1, np.int64), np.zeros((len(batch.resource_table(instance).names), 0)), 0.0)

    def at(self, ticks: Ints) -> Floats:
        padded = np.column_stack([self.prices, np.zeros(len(self.prices))])
        return padded[:, np.searchsorted(self.ticks, ticks, side="right") - 1]
