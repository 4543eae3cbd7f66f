"""A long instance, piece by piece in time. The pieces' potentials are joined and valued as a whole, and so are their
schedules, so nothing here can make a bound wrong. Pieces are independent only if no task may be late.
"""

from collections import deque
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from wattbound.core.garbage import collector_paused
from wattbound.core.ledger import Ledger
from wattbound.core.oracle_run import OracleRun
from wattbound.core.schema import Ints
from wattbound.core.ticks import union
from wattbound.core.timing import Clock, now, within
from wattbound.formulations.dvfs.bounds.certificate import potential_bound
from wattbound.formulations.dvfs.bounds.dual_ascent import Iterate
from wattbound.formulations.dvfs.bounds.refinement import refine
from wattbound.formulations.dvfs.parameters import Parameters
from wattbound.formulations.dvfs.search.construction import first_plan, guided_plan
from wattbound.formulations.dvfs.search.crossover import best_of
from wattbound.formulations.dvfs.search.routes import improve, plan
from wattbound.formulations.dvfs.search.strategy import offer
from wattbound.formulations.pieces import on_pieces
from wattbound.problems import dvfs

Books = Ledger[dvfs.Instance, dvfs.Solution]

# A piece's potential also sees the tasks within a long window of it, so that it is right up to its edges. A window is
# long at this quantile, and a piece spans at least so many of them.
_LONG_QUANTILE, _FEWEST_WINDOWS = 0.99, 4
# The share of a piece's time for its potential.
_ASCENT_SHARE = 0.5
# Valuing and scoring what is joined takes up to so many times as long as scoring the first schedule did; and, as each
# grid is finer, up to so many times as long as in the round before.
_HANDING_IN, _FINER_GRID = 1.2, 3


class Piece(NamedTuple):
    """`near` is an instance with the tasks in and around [begin, end). Those that arrive within it are its `members`.

    `places` are their places in the whole instance.
    """

    near: dvfs.Instance
    members: Ints
    places: Ints
    begin: int
    end: int


class _Found(NamedTuple):
    iterate: Iterate
    start: Ints
    level: Ints


class _Round(NamedTuple):
    """The grids of the ascent, its steps on each, and the sweeps of the search."""

    stages: slice
    steps: int
    sweeps: int


# A few steps on each grid give nearly all of the bound, so the first round goes far at little cost.
_ROUNDS = (_Round(slice(1, 5), 25, 1800), _Round(slice(4, 6), 100, 6000), _Round(slice(5, 6), 150, 60_000))


class _Job(NamedTuple):
    piece: Piece
    round: _Round
    earlier: _Found | None
    rng: np.random.Generator
    parameters: Parameters


def split(instance: dvfs.Instance, parameters: Parameters) -> list[Piece]:
    """None, if the instance is short."""
    tasks = dvfs.task_arrays(instance)
    if len(tasks.arrival) < parameters.piece_tasks * parameters.fewest_pieces:
        return []
    margin = float(np.quantile(tasks.deadline - tasks.arrival, _LONG_QUANTILE)) + 1
    count = min(len(tasks.arrival) // parameters.piece_tasks, int(np.ptp(tasks.arrival) / margin / _FEWEST_WINDOWS))
    edges = union([0], np.quantile(tasks.arrival, np.arange(1, count) / count), [2**61]).tolist()
    pieces = []
    for begin, end in pairwise(edges):
        near = np.flatnonzero((tasks.deadline >= begin - margin) & (tasks.arrival < end + margin))
        members = np.flatnonzero((tasks.arrival[near] >= begin) & (tasks.arrival[near] < end))
        pieces.append(Piece(_with_tasks(instance, near, warm=begin == 0), members, near[members], begin, end))
    pieces = [piece for piece in pieces if len(piece.members)]
    return pieces if len(pieces) >= parameters.fewest_pieces else []


def _with_tasks(instance: dvfs.Instance, places: Ints, *, warm: bool = True) -> dvfs.Instance:
    tasks = tuple(instance.tasks[place] for place in places.tolist())
    initially_on = instance.initially_on if warm else 0
    return instance.model_copy(update={"tasks": tasks, "initially_on": initially_on, "meta": None})


def solve_in_pieces(
    oracle: OracleRun[dvfs.Instance, dvfs.Solution], pieces: list[Piece], parameters: Parameters
) -> None:
    """In rounds of growing length, each of which starts from the one before."""
    started = now()
    first = first_plan(oracle.instance)
    start = first.start.copy()
    level = first.level.copy()
    with collector_paused():
        offer(oracle.ledger, start, level)
    handing_in_s = _HANDING_IN * (now() - started)
    found: list[_Found | None] = [None] * len(pieces)
    for this_round in _ROUNDS:
        left = oracle.seconds_left()
        if oracle.finished(0) or oracle.over or (found[0] and left < 2 * handing_in_s):
            return
        jobs = [
            _Job(piece, this_round, earlier, oracle.rng(this_round.sweeps), parameters)
            for piece, earlier in zip(pieces, found, strict=True)
        ]
        found[:] = results = on_pieces(oracle, _solve, jobs, max(left - handing_in_s, left / 2))
        for piece, result in zip(pieces, results, strict=True):
            start[piece.places] = result.start
            level[piece.places] = result.level
        started = now()
        oracle.together(partial(_prove, oracle.ledger, pieces, results), partial(_offer, oracle.ledger, start, level))
        handing_in_s = max(handing_in_s, _FINER_GRID * (now() - started))


def _prove(ledger: Books, pieces: list[Piece], results: list[_Found]) -> None:
    joined = _joined(pieces, [result.iterate for result in results])
    ledger.prove(potential_bound(ledger.instance, joined.potential, 0))


def _offer(ledger: Books, start: Ints, level: Ints) -> None:
    whole = guided_plan(ledger.instance, start, level)
    with collector_paused():
        offer(ledger, whole.start, whole.level)


def _solve(job: _Job, seconds: float, clock: Clock) -> _Found:
    end = now() + seconds
    near = job.piece.near
    members = job.piece.members
    alone = _with_tasks(near, members)
    iterate = job.earlier.iterate if job.earlier else Iterate.flat()
    best = plan(alone, job.earlier.start, job.earlier.level) if job.earlier else first_plan(alone)
    ascent_s = _ASCENT_SHARE * seconds
    stages, steps, sweeps = job.round
    grids = refine(
        near, 0, ascent_s, within(ascent_s, clock), job.parameters, start=iterate, stages=stages, steps=steps
    )
    for refined in deque(grids, maxlen=1):
        iterate = refined.ascent.iterate
        start, level = refined.ascent.rounded_flow(job.rng)
        if job.earlier is None:
            best = guided_plan(alone, start[members], level[members])
    for candidate in improve(alone, best, 0, job.rng, sweeps=sweeps, clock=within(end - now(), clock)):
        best = best_of(alone, best, candidate, 0)
    return _Found(iterate, best.start, best.level)


def _joined(pieces: list[Piece], iterates: list[Iterate]) -> Iterate:
    """Each piece's scarcity goes on from where that of the one before ended."""
    parts = []
    reached = 0.0
    for piece, iterate in zip(pieces, iterates, strict=True):
        cut = iterate.on(union(iterate.ticks, [piece.begin]))
        inside = (cut.ticks >= piece.begin) & (cut.ticks < piece.end)
        scarcity = cut.scarcity[inside] - cut.scarcity[inside][0] + reached
        parts.append((cut.ticks[inside], cut.switching[inside], scarcity))
        reached = scarcity[-1]
    return Iterate(*(np.concatenate(part) for part in zip(*parts, strict=True)))
