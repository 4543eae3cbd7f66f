"""A sample of the jobs that makes the same demand as all of them, so that a step of the ascent is cheap.

Most of a real log's jobs are tiny. Each of those is drawn with a chance that goes with its size, and then stands for
the ones that were passed over. The multipliers are still valued on every job.
"""

from typing import NamedTuple

import numpy as np

from wattbound.core.schema import Flags, Floats, Ints

_BISECTIONS = 30


class Sample(NamedTuple):
    """Each of these `jobs` stands for so many."""

    jobs: Ints
    stands_for: Floats


def sample(area: Floats, arcs: Floats, is_tight: Flags, order: Ints, most_arcs: float) -> Sample:
    """About `most_arcs` arcs' worth, and every job that `is_tight`, as the grid follows those.

    Jobs are taken at even steps of their chances along `order`, so that each stretch of time gets its share.
    """
    low, high = np.log(area.min()), np.log(area.sum())
    chance = np.ones(len(area))
    for _ in range(_BISECTIONS if arcs[~is_tight].sum() > most_arcs else 0):
        middle = (low + high) / 2
        chance = np.where(is_tight, 1, np.minimum(area / np.exp(middle), 1))
        if chance[~is_tight] @ arcs[~is_tight] > most_arcs:
            low = middle
        else:
            high = middle
    doubtful = order[chance[order] < 1]
    drawn = doubtful[np.diff(np.floor(np.cumsum(chance[doubtful]) + 0.5), prepend=0) > 0]
    jobs = np.sort(np.append(np.flatnonzero(chance == 1), drawn))
    return Sample(jobs, 1 / chance[jobs])
