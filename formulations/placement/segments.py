"""Time, cut at every start and end of a VM."""

from typing import NamedTuple

import numpy as np

from wattbound.core.schema import Ints, derived
from wattbound.problems import placement


class Segments(NamedTuple):
    """Each segment's length and live VMs, and each VM's first segment and the one after its last."""

    ticks: Ints
    live: Ints
    first: Ints
    stop: Ints


@derived
def segments(instance: placement.Instance) -> Segments:
    start, end = placement.lives(instance)
    cuts = np.union1d(start, end)
    first, stop = np.searchsorted(cuts, start), np.searchsorted(cuts, end)
    live = np.cumsum(np.bincount(first, minlength=len(cuts)) - np.bincount(stop, minlength=len(cuts)))
    return Segments(np.diff(cuts), live[:-1], first, stop)
