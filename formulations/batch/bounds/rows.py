"""The rows that the bound relaxes in every tick, and the multipliers that price them."""

from typing import NamedTuple

import numpy as np

from wattbound.core.schema import Floats, Ints
from wattbound.problems import batch


def row_count(instance: batch.Instance) -> int:
    """There is a row for each partition's nodes, and then one for the power cap, if there is a cap."""
    return len(instance.partitions) + (instance.power_cap_watts is not None)


class Multipliers(NamedTuple):
    """Each row's price per tick in each cell between `ticks`, which start at 0; and that of a tick of lateness.

    Prices are in watts times the tariff, for a node or a milliwatt. None is negative, and all are 0 after the last
    tick.
    """

    ticks: Ints
    prices: Floats
    service_price: float

    @classmethod
    def none(cls, instance: batch.Instance) -> "Multipliers":
        return cls(np.zeros(1, np.int64), np.zeros((row_count(instance), 0)), 0.0)

    def at(self, ticks: Ints) -> Floats:
        padded = np.column_stack([self.prices, np.zeros(len(self.prices))])
        return padded[:, np.searchsorted(self.ticks, ticks, side="right") - 1]
