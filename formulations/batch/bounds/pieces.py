"""Finding the multipliers of a long instance piece by piece in time. They are joined, and valued as a whole."""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from wattbound.core.ticks import union
from wattbound.core.timing import Clock
from wattbound.formulations.batch.bounds.iterate import Iterate
from wattbound.formulations.batch.bounds.stages import STAGES, Climb
from wattbound.formulations.batch.parameters import Parameters
from wattbound.formulations.batch.scales import scales
from wattbound.problems import batch

# A piece is at least so many times as long as its margin, so that the margins add little work.
_MARGINS_IN_A_PIECE = 6


class Piece(NamedTuple):
    """An instance with the jobs in and around [begin, end)."""

    instance: batch.Instance
    begin: int
    end: int


def split(instance: batch.Instance, parameters: Parameters) -> list[Piece]:
    """Only one, if the instance is short. Pieces are independent only if no job may be late."""
    jobs = batch.job_table(instance)
    margin = parameters.margin_windows * scales(instance).window
    most_pieces = int(np.ptp(jobs.submit) / margin / _MARGINS_IN_A_PIECE) + 1
    count = min(math.ceil(len(jobs.submit) / parameters.piece_jobs), most_pieces)
    edges = np.unique([0, *np.quantile(jobs.submit, np.arange(1, count) / count).astype(int), batch.NEVER]).tolist()
    pieces = []
    for begin, end in pairwise(edges):
        near = np.flatnonzero((jobs.deadline > begin - margin) & (jobs.submit < end + margin)).tolist()
        part = instance.model_copy(update={"jobs": tuple(instance.jobs[job] for job in near), "meta": None})
        pieces.append(Piece(part, begin, end))
    return pieces


def solve(piece: Piece, seconds: float, clock: Clock) -> Iterate:
    return Climb(piece.instance, 0, [Iterate.flat(piece.instance)]).run(len(STAGES), clock).iterate


def joined(pieces: list[Piece], iterates: list[Iterate]) -> Iterate:
    parts = []
    for piece, found in zip(pieces, iterates, strict=True):
        iterate = found.on(union(found.ticks, [piece.begin]))
        inside = (iterate.ticks >= piece.begin) & (iterate.ticks < piece.end)
        parts.append((iterate.ticks[inside], iterate.scarcity[:, inside], iterate.switching[:, inside]))
    ticks, scarcity, switching = (np.concatenate(part, axis=-1) for part in zip(*parts, strict=True))
    return Iterate(ticks, scarcity, switching, 0.0)
