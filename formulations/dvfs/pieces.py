"""A long instance, piece by piece in time. The pieces' potentials are joined and valued as a whole, and so are their
schedules, so nothing here can make a bound wrong. Pieces are independent only if no task may be late.
"""

import time
from collections import deque
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from wattbound.core.garbage import collector_paused
from wattbound.core.ledger import Clock, Ledger, within
from wattbound.core.schema import Ints
from wattbound.core.ticks import union
from wattbound.formulations.dvfs.bounds import potential
from wattbound.formulations.dvfs.bounds.certificate import certified_bound
from wattbound.formulations.dvfs.bounds.dual_ascent import Iterate
from wattbound.formulations.dvfs.bounds.refinement import refine
from wattbound.formulations.dvfs.search.construction import first_plan, guided_plan
from wattbound.formulations.dvfs.search.crossover import best_of
from wattbound.formulations.dvfs.search.routes import improve, plan
from wattbound.formulations.pieces import on_pieces
from wattbound.problems import dvfs
from wattbound.problems.dvfs.power import schedule

# An instance is split if it makes at least so many pieces of this size.
PIECE_TASKS, FEWEST_PIECES = 4000, 6
# A piece's potential also sees the tasks within so many long windows of it, so that it is right up to its edges.
MARGIN_WINDOWS, _LONG_QUANTILE = 1, 0.99
# The share of a piece's time for its potential.
_ASCENT_SHARE = 0.5
# Valuing and scoring what is joined takes up to so many times as long as scoring the first schedule did; and, as each
# grid is finer, up to so many times as long as in the round before.
_HANDING_IN, _FINER_GRID = 1.2, 3


class Piece(NamedTuple):
    """`near` is an instance with the tasks in and around [begin, end). Those that arrive within are its `own`.

    `places` are their places in the whole instance.
    """

    near: dvfs.Instance
    own: Ints
    places: Ints
    begin: int
    end: int


class _Found(NamedTuple):
    iterate: Iterate
    start: Ints
    level: Ints


class _Effort(NamedTuple):
    """The grids of the ascent, its steps on each, and the sweeps of the search."""

    stages: slice
    steps: int
    sweeps: int


# A few steps on each grid give nearly all of the bound, so the first round goes far at little cost.
_ROUNDS = (_Effort(slice(1, 5), 25, 1800), _Effort(slice(4, 6), 100, 6000), _Effort(slice(5, 6), 150, 60_000))


class _Job(NamedTuple):
    piece: Piece
    effort: _Effort
    earlier: _Found | None


def split(instance: dvfs.Instance) -> list[Piece]:
    """None, if the instance is short."""
    tasks = dvfs.task_arrays(instance)
    if len(tasks.arrival) < PIECE_TASKS * FEWEST_PIECES:
        return []
    margin = MARGIN_WINDOWS * float(np.quantile(tasks.deadline - tasks.arrival, _LONG_QUANTILE)) + 1
    count = min(len(tasks.arrival) // PIECE_TASKS, int(np.ptp(tasks.arrival) / margin / 4))
    edges = np.unique([0, *np.quantile(tasks.arrival, np.arange(1, count) / count).astype(int), 2**61]).tolist()
    pieces = []
    for begin, end in pairwise(edges):
        near = np.flatnonzero((tasks.deadline >= begin - margin) & (tasks.arrival < end + margin))
        own = np.flatnonzero((tasks.arrival[near] >= begin) & (tasks.arrival[near] < end))
        pieces.append(Piece(_with_tasks(instance, near, warm=begin == 0), own, near[own], begin, end))
    pieces = [piece for piece in pieces if len(piece.own)]
    return pieces if len(pieces) >= FEWEST_PIECES else []


def _with_tasks(instance: dvfs.Instance, places: Ints, *, warm: bool = True) -> dvfs.Instance:
    tasks = tuple(instance.tasks[place] for place in places.tolist())
    return instance.model_copy(update={"tasks": tasks, "initially_on": instance.initially_on * warm, "meta": None})


def solve_in_pieces(ledger: Ledger[dvfs.Instance, dvfs.Solution], pieces: list[Piece]) -> None:
    """In rounds of growing effort, each of which starts from the one before."""
    instance, started = ledger.instance, time.monotonic()
    first = first_plan(instance)
    _offer(ledger, start := first.start.copy(), level := first.level.copy())
    handing_in_s = _HANDING_IN * (time.monotonic() - started)
    found: list[_Found | None] = [None] * len(pieces)
    for effort in _ROUNDS:
        left = ledger.seconds_left()
        if ledger.finished(0) or ledger.over or (found[0] and left < 2 * handing_in_s):
            return
        jobs = [_Job(piece, effort, earlier) for piece, earlier in zip(pieces, found, strict=True)]
        found[:] = results = on_pieces(ledger, _solve, jobs, max(left - handing_in_s, left / 2))
        for piece, result in zip(pieces, results, strict=True):
            start[piece.places], level[piece.places] = result.start, result.level
        valuing = ledger.start(partial(_prove, ledger, pieces, results))
        started, whole = time.monotonic(), guided_plan(instance, start, level)
        _offer(ledger, whole.start, whole.level)
        valuing.join()
        handing_in_s = max(handing_in_s, _FINER_GRID * (time.monotonic() - started))


def _prove(ledger: Ledger[dvfs.Instance, dvfs.Solution], pieces: list[Piece], results: list[_Found]) -> None:
    instance = ledger.instance
    duals = potential.feasible(instance, _joined(pieces, [result.iterate for result in results]).potential)
    ledger.prove(certified_bound(instance, duals, 0, potential.value(instance, duals, 0)))


def _offer(ledger: Ledger[dvfs.Instance, dvfs.Solution], start: Ints, level: Ints) -> None:
    with collector_paused():
        ledger.offer(schedule(ledger.instance, start, level))


def _solve(job: _Job, seconds: float, clock: Clock) -> _Found:
    (near, own, *_), (stages, steps, sweeps) = job.piece, job.effort
    rng, end = np.random.default_rng(sweeps), time.monotonic() + seconds
    alone, iterate = _with_tasks(near, own), job.earlier.iterate if job.earlier else Iterate.flat()
    best = plan(alone, job.earlier.start, job.earlier.level) if job.earlier else first_plan(alone)
    ascent_s = _ASCENT_SHARE * seconds
    grids = refine(near, 0, ascent_s, within(ascent_s, clock), start=iterate, stages=stages, steps=steps)
    for refined in deque(grids, maxlen=1):
        iterate, aims = refined.ascent.iterate, refined.ascent.rounded_flow(rng)
        if job.earlier is None:
            best = guided_plan(alone, aims[0][own], aims[1][own])
    for candidate in improve(alone, best, 0, rng, sweeps=sweeps, clock=within(end - time.monotonic(), clock)):
        best = best_of(alone, best, candidate, 0)
    return _Found(iterate, best.start, best.level)


def _joined(pieces: list[Piece], iterates: list[Iterate]) -> Iterate:
    """Each piece's scarcity goes on from where that of the one before ended."""
    parts, reached = [], 0.0
    for piece, iterate in zip(pieces, iterates, strict=True):
        own = iterate.on(union(iterate.ticks, [piece.begin]))
        inside = (own.ticks >= piece.begin) & (own.ticks < piece.end)
        scarcity = own.scarcity[inside] - own.scarcity[inside][0] + reached
        parts.append((own.ticks[inside], own.switching[inside], scarcity))
        reached = scarcity[-1]
    return Iterate(*(np.concatenate(part) for part in zip(*parts, strict=True)))
