"""Calls that reach every kernel of the oracle, so that all are compiled before its clock starts."""

from collections.abc import Callable

import numpy as np

from wattbound.core.files import read_document
from wattbound.core.timing import never
from wattbound.formulations.batch.bounds.iterate import Iterate
from wattbound.formulations.batch.bounds.stages import Climb
from wattbound.formulations.batch.parameters import DEFAULTS
from wattbound.formulations.batch.search.annealing import anneal
from wattbound.formulations.batch.search.board import Board
from wattbound.formulations.batch.search.landscape import Landscape
from wattbound.formulations.batch.search.negotiation import Negotiation
from wattbound.formulations.batch.search.tasks import tasks_of
from wattbound.heuristics.batch.methods import simulate
from wattbound.instances import library
from wattbound.problems import batch
from wattbound.problems.batch.switching import with_ideal_switching


def rehearsals(instance: batch.Instance) -> list[Callable[[], None]]:
    calls = [_anneal, _negotiate, _bound, _simulate]
    return [*calls, _bound_pauses] if (batch.job_table(instance).restart >= 0).any() else calls


def _one_job(**changes: int) -> batch.Instance:
    instance = batch.Instance.parse(read_document(library.path("batch-small")), "rehearsal")
    return instance.replace(jobs=[dict(instance.jobs[0]) | changes])


def _simulate() -> None:
    instance = _one_job()
    with_ideal_switching(instance, batch.schedule_of(instance, simulate(instance, "easy", None).solution()))


def _bound(**changes: int) -> None:
    instance = _one_job(**changes)
    Climb(instance, 1, [Iterate.flat(instance)]).run(1, never)


def _bound_pauses() -> None:
    _bound(restart=0, slack=10)


def _board() -> Board:
    instance = _one_job()
    tasks = tasks_of(instance)
    plan = batch.Plan(np.zeros(1, np.int64), tasks.modes["earliest"][:1].copy())
    return Board(Landscape(instance, Iterate.flat(instance), 1, DEFAULTS.cells), tasks, plan, 1)


def _anneal() -> None:
    board = _board()
    region = board.region(np.arange(1))
    anneal(board, region, DEFAULTS.annealing, np.random.default_rng(0), never, is_hot=True, late_price=0.0)
    board.commit(region, region.plan)


def _negotiate() -> None:
    board = _board()
    rng = np.random.default_rng(0)
    Negotiation(board.landscape, board.tasks, board.plan, 0, DEFAULTS.negotiating, rng).attempt(0, never)
