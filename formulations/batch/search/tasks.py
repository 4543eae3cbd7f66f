"""What the search places: runs, each with its modes. A task is a job, a stint of one, or jobs that share a node."""

from typing import NamedTuple

import numpy as np

from wattbound.core.schema import Flags, Floats, Ints, Records
from wattbound.formulations.batch.bounds.iterate import leads
from wattbound.formulations.batch.search.profile import MODE
from wattbound.problems import batch
from wattbound.problems.batch.modes import start_windows


class Tasks(NamedTuple):
    """Task k has the `modes` from `first[k]` to `first[k + 1]`. `Profile` describes the other arrays."""

    first: Ints
    modes: Records
    row: Ints
    demand: Ints

    @property
    def area(self) -> Floats:
        """By task, the nodes times the ticks of its first mode."""
        return self.modes["nodes"][self.first[:-1]] * self.modes["ticks"][self.first[:-1]]

    @property
    def has_choice(self) -> Flags:
        return (np.diff(self.first) > 1) | (self.modes["latest"] > self.modes["earliest"])[self.first[:-1]]

    def ends(self, plan: batch.Plan) -> Ints:
        return plan.start + self.modes["ticks"][plan.mode]

    def lateness(self, plan: batch.Plan) -> int:
        return int((plan.start - self.modes["due"][plan.mode]).clip(0).sum())

    def only(self, first_mode: Ints, stop_mode: Ints) -> tuple["Tasks", Ints]:
        """Tasks that have these ranges of the modes, and the number that each of their modes has here."""
        first = np.append(0, np.cumsum(stop_mode - first_mode))
        kept = np.arange(first[-1]) + np.repeat(first_mode - first[:-1], np.diff(first))
        return Tasks(first, self.modes[kept], self.row[kept], self.demand[kept]), kept


def tasks_of(instance: batch.Instance) -> Tasks:
    """A task for each job, with the modes of `mode_table`. Each mode's first term is its partition's lead row."""
    table, resources = batch.mode_table(instance), batch.resource_table(instance)
    modes = np.zeros(len(table.job), MODE)
    modes["ticks"] = table.ticks
    modes["earliest"], modes["latest"] = start_windows(instance, table, np.inf)
    modes["due"] = batch.job_table(instance).deadline[table.job] - table.ticks
    modes["tariff"] = len(resources.names) + table.partition
    modes["watts"] = table.extra_watts
    per_node = resources.per_node[table.row]
    modes["nodes"] = np.max(table.demand / np.where(per_node > 0, per_node, np.inf), axis=1)
    lead_first = np.argsort(table.row != leads(instance).row[table.partition, None], axis=1, kind="stable")
    row, demand = (np.take_along_axis(part, lead_first, axis=1) for part in (table.row, table.demand))
    return Tasks(table.first, modes, row, demand)
