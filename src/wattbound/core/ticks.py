"""Sets of ticks, as rising arrays."""

import numpy as np
from numpy.typing import ArrayLike

from wattbound.core.schema import Ints


def union(*parts: ArrayLike) -> Ints:
    """It merges rising parts in linear time, where `np.union1d` hashes every item, which is many times slower."""
    ticks = np.sort(np.concatenate([np.asarray(part, np.int64) for part in parts]), kind="stable")
    return ticks[np.append(True, ticks[1:] != ticks[:-1])[: len(ticks)]]
