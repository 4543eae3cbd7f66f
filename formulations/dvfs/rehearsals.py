"""Calls that reach each kernel that an instance needs, so that all are compiled before the oracle's clock starts."""

from collections.abc import Callable

import numpy as np

from wattbound.core.files import read_document
from wattbound.core.timing import never
from wattbound.formulations.annealing import Cooling
from wattbound.formulations.dvfs.bounds import potential, subsets
from wattbound.formulations.dvfs.bounds.dual_ascent import Ascent, Iterate, grid
from wattbound.formulations.dvfs.bounds.partition import GroupSpells
from wattbound.formulations.dvfs.bounds.spells import Spells
from wattbound.formulations.dvfs.parameters import DEFAULTS
from wattbound.formulations.dvfs.search.construction import first_plan, guided_plan
from wattbound.formulations.dvfs.search.routes import improve
from wattbound.instances import library
from wattbound.problems import dvfs
from wattbound.problems.dvfs.power import schedule


def _small() -> dvfs.Instance:
    return dvfs.Instance.parse(read_document(library.path("dvfs-small")), "rehearsal")


def _potential() -> None:
    instance = _small()
    found = Ascent(instance, Iterate.flat().on(grid(instance, 1)), 0, 1.0).run(Cooling(100, 10), 1, never)
    potential.value(instance, found.potential, 0)


def _spells() -> None:
    spells = Spells(_small())
    members = spells.groups()[0]
    GroupSpells(spells, members[:1], np.zeros(len(spells.first))).within(0.0, 1, never)


def _subsets() -> None:
    instance = _small()
    subsets.subset_bounds(instance.replace(tasks=instance.tasks[:2]), 0)


def _search() -> None:
    instance = _small()
    plan = next(improve(instance, first_plan(instance), 0, np.random.default_rng(0), sweeps=1, clock=never))
    schedule(instance, plan.start, plan.level)
    guided_plan(instance.replace(servers=1), 0 * plan.start, plan.level)


def rehearsals(instance: dvfs.Instance) -> list[Callable[[], None]]:
    always = [_search, _potential, _spells]
    return [*always, _subsets] if len(instance.tasks) <= DEFAULTS.subset_tasks else always
