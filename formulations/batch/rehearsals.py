"""Calls that reach every kernel of the oracle, so that all are compiled before its clock starts."""

from collections.abc import Callable

from wattbound.core.files import read_document
from wattbound.core.timing import never
from wattbound.formulations.batch.bounds.dual_ascent import Ascent, Iterate
from wattbound.formulations.batch.bounds.relaxation import value
from wattbound.formulations.batch.bounds.stages import STAGES, grid
from wattbound.formulations.batch.search.landscape import Landscape
from wattbound.formulations.batch.search.regions import Board, Worker
from wattbound.heuristics.batch.methods import simulate
from wattbound.instances import library
from wattbound.problems import batch
from wattbound.problems.batch.switching import with_ideal_switching
from wattbound.problems.batch.tables import plan_of


def _small() -> batch.Instance:
    return batch.Instance.parse(read_document(library.path("batch-small")), "rehearsal")


def _bound() -> None:
    instance = _small()
    found = Ascent(instance, Iterate.flat(instance).on(grid(instance, 0, 0)), 0, STAGES[0].softness).run(1, never)
    value(instance, found.multipliers(instance), 0)
    with_ideal_switching(instance, plan_of(instance, simulate(instance, "easy", None).solution()))


def _search() -> None:
    instance = _small()
    instance = instance.replace(jobs=instance.jobs[:1])
    plan = batch.Plan(batch.mode_table(instance).first[:1].copy(), batch.job_table(instance).submit.copy())
    next(Worker(Board(Landscape(instance, Iterate.flat(instance), 1), plan, 1), 0).regions(never))


def rehearsals(instance: batch.Instance) -> list[Callable[[], None]]:
    return [_search, _bound]
