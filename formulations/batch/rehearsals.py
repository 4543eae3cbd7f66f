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
from wattbound.formulations.batch.search.packing import Packer, each_alone
from wattbound.formulations.batch.search.pausing import with_new_pauses
from wattbound.formulations.batch.search.regions import negotiates
from wattbound.formulations.batch.search.tasks import tasks_of
from wattbound.heuristics.batch.cluster import FEW_JOBS
from wattbound.heuristics.batch.methods import simulate
from wattbound.instances import library
from wattbound.problems import batch
from wattbound.problems.batch.switching import with_ideal_switching


def rehearsals(instance: batch.Instance) -> list[Callable[[], None]]:
    jobs = batch.job_table(instance)
    calls: list[Callable[[], None]] = [_pack] if jobs.shares.any() else []
    calls += [_simulate] if len(instance.jobs) > FEW_JOBS else []
    calls += [_anneal, _bound, _switch]
    calls += [_negotiate] if negotiates(instance, DEFAULTS) else []
    return [*calls, _pause] if (jobs.restart >= 0).any() else calls


def _from_the_library(name: str) -> batch.Instance:
    return batch.Instance.parse(read_document(library.path(name)), "rehearsal")


def _one_job(**changes: int) -> batch.Instance:
    instance = _from_the_library("batch-small")
    return instance.replace(jobs=[dict(instance.jobs[0]) | changes])


def _switch() -> None:
    board = _board(_one_job())
    with_ideal_switching(board.landscape.instance, each_alone(board.landscape.instance, board.plan))


def _simulate() -> None:
    """A small instance would be simulated without compiling."""
    simulate(_from_the_library("batch-medium"), "easy", None)


def _bound(**changes: int) -> None:
    instance = _one_job(**changes)
    Climb(instance, 1, [Iterate.flat(instance)]).run(1, never)


def _pause() -> None:
    _bound(restart=0, slack=10)
    board = _board(_one_job(restart=0))
    schedule = each_alone(board.landscape.instance, board.plan)
    with_new_pauses(board.landscape, schedule, np.zeros(1), np.random.default_rng(0), never)


def _pack() -> None:
    instance = _one_job()
    partitions = [dict(one) | {"resources": [{"name": "gpus", "count": 2, "share": 1}]} for one in instance.partitions]
    job = dict(instance.jobs[0]) | {"nodes": 1, "needs": {"gpus": 1}}
    board = _board(instance.replace(partitions=partitions, jobs=[job]))
    packer = Packer(board.landscape, each_alone(board.landscape.instance, board.plan), DEFAULTS.packing, afresh=True)
    rng = np.random.default_rng(0)
    packer.settle(rng, never, afresh=True)
    packer.improve(rng, never)


def _board(instance: batch.Instance) -> Board:
    tasks = tasks_of(instance)
    plan = batch.Plan(np.zeros(1, np.int64), tasks.modes["earliest"][:1].copy())
    return Board(Landscape(instance, Iterate.flat(instance), 1, DEFAULTS.cells), tasks, plan, 1)


def _anneal() -> None:
    board = _board(_one_job())
    region = board.region(np.arange(1))
    anneal(board, region, DEFAULTS.annealing, np.random.default_rng(0), never, is_hot=True, late_price=0.0)
    board.commit(region, region.plan)


def _negotiate() -> None:
    board = _board(_one_job())
    rng = np.random.default_rng(0)
    negotiation = Negotiation(board.landscape, board.tasks, board.plan, 0, DEFAULTS.negotiating, rng)
    negotiation.begin(0, 0)
    negotiation.go_on(never)
