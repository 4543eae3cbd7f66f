"""What the planner learns of run times: the shares of their requests that the last jobs of each kind used.

Jobs of one request and width often come from one user, whose last run times predict the next (Tsafrir, Etsion and
Feitelson, 2007). So a job has a narrow kind, for just its request and width, and a broad one, for requests within a
factor of two.
"""

from typing import NamedTuple

import numpy as np

from wattbound.core.kernel import inner
from wattbound.core.schema import Floats, Ints, Records

# So many are kept for each kind. A job's samples are those of both its kinds.
_KEPT = 4
SAMPLES = 2 * _KEPT
# Until jobs of a kind have ended, they are taken to use these shares.
_FIRST_GUESSES = (0.25, 0.5, 0.75, 1.0)
_BROAD, _NARROW = range(2)


class Lengths(NamedTuple):
    """`kinds` has each job's two kinds. By kind, `shares` is a ring of the last shares, and `ended` counts the jobs."""

    kinds: Ints
    shares: Floats
    ended: Ints


def new_lengths(jobs: Records) -> Lengths:
    broad = np.frexp(jobs["requested"])[1].astype(np.int64)
    narrow = np.unique(np.column_stack([jobs["requested"], jobs["nodes"]]), axis=0, return_inverse=True)[1]
    kinds = np.column_stack([broad, broad.max(initial=0) + 1 + narrow.ravel()])
    count = kinds.max(initial=0) + 1
    return Lengths(kinds, np.tile(_FIRST_GUESSES, (count, 1)), np.zeros(count, np.int64))


@inner
def learn(lengths: Lengths, job: int, share: float) -> None:
    for kind in lengths.kinds[job]:
        lengths.shares[kind, lengths.ended[kind] % _KEPT] = share
        lengths.ended[kind] += 1


@inner
def sampled_share(lengths: Lengths, job: int, sample: int) -> float:
    """One of the job's equally likely shares. Its broad kind stands in until one of its narrow kind has ended."""
    narrow = lengths.kinds[job, _NARROW]
    if sample >= _KEPT and lengths.ended[narrow]:
        return lengths.shares[narrow, sample % min(lengths.ended[narrow], _KEPT)]
    return lengths.shares[lengths.kinds[job, _BROAD], sample % _KEPT]
