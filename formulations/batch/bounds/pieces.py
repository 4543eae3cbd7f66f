"""Finding the multipliers of a long instance piece by piece in time. They are joined, and valued as a whole."""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from wattbound.core.ticks import union
from wattbound.core.timing import Clock
from wattbound.formulations.batch.bounds.dual_ascent import Iterate
from wattbound.formulations.batch.bounds.stages import ascend
from wattbound.formulations.batch.scales import scales
from wattbound.problems import batch

PIECE_JOBS = 6000
# A piece also holds the jobs within so many usual windows of it, so that its prices are right up to its edges.
MARGIN_WINDOWS = 2
_STAGES = range(5)


class Piece(NamedTuple):
    """An instance with the jobs in and around [begin, end)."""

    instance: batch.Instance
    begin: int
    end: int


def split(instance: batch.Instance) -> list[Piece]:
    """Only one, if the instance is short. Pieces are independent only if no job may be late."""
    jobs, margin = batch.job_table(instance), MARGIN_WINDOWS * scales(instance).window
    count = min(math.ceil(len(jobs.submit) / PIECE_JOBS), int(np.ptp(jobs.submit) / margin / 2) + 1)
    edges = np.unique([0, *np.quantile(jobs.submit, np.arange(1, count) / count).astype(int), batch.NEVER]).tolist()
    pieces = []
    for begin, end in pairwise(edges):
        near = np.flatnonzero((jobs.deadline > begin - margin) & (jobs.submit < end + margin)).tolist()
        own = instance.model_copy(update={"jobs": tuple(instance.jobs[k] for k in near), "meta": None})
        pieces.append(Piece(own, begin, end))
    return pieces


def solve(piece: Piece, seconds: float, clock: Clock) -> Iterate:
    *_, best = ascend(piece.instance, 0, Iterate.flat(piece.instance), _STAGES, clock)
    return best.iterate


def joined(pieces: list[Piece], iterates: list[Iterate]) -> Iterate:
    parts = []
    for piece, iterate in zip(pieces, iterates, strict=True):
        own = iterate.on(union(iterate.ticks, [piece.begin]))
        inside = (own.ticks >= piece.begin) & (own.ticks < piece.end)
        parts.append((own.ticks[inside], own.scarcity[:, inside], own.switching[:, inside]))
    ticks, scarcity, switching = (np.concatenate(part, axis=-1) for part in zip(*parts, strict=True))
    return Iterate(ticks, scarcity, switching, 0.0)
