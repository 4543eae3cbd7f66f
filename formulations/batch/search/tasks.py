"""What the search places: runs, each with its modes. A task is a job, a stint of one, or a node that jobs share."""

from typing import NamedTuple

import numpy as np

from wattbound.core.schema import Flags, Floats, Ints, Records, derived
from wattbound.formulations.batch.bounds.iterate import leads
from wattbound.formulations.batch.search.profile import MODE
from wattbound.problems import batch
from wattbound.problems.batch.modes import idle_milliwatts, start_windows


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

    def fixed(self, mode: Ints, begin: Ints, end: Ints) -> "Tasks":
        """A task like each of these modes, which runs from `begin` to `end` and has no choice."""
        tasks, _ = self.only(mode, mode + 1)
        tasks.modes["ticks"] = end - begin
        for name in ("earliest", "due", "latest"):
            tasks.modes[name] = begin
        return tasks


def joined(*parts: Tasks) -> Tasks:
    offsets = np.cumsum([0, *(len(part.modes) for part in parts)])
    first = [part.first[:-1] + offset for part, offset in zip(parts, offsets, strict=False)]
    modes = np.concatenate([part.modes for part in parts], dtype=MODE)
    row = np.concatenate([part.row for part in parts])
    return Tasks(np.concatenate([*first, offsets[-1:]]), modes, row, np.concatenate([part.demand for part in parts]))


@derived
def tasks_of(instance: batch.Instance) -> Tasks:
    """A task for each job, with the modes of `mode_table`. Jobs that share nodes draw on the pooled resources."""
    return _with_demands(instance, batch.mode_table(instance).demand)


class Kinds(NamedTuple):
    """Each mode of `mode_table` in three forms. The last two add up to a job that is alone on one node.

    Attributes:
        alone: The job takes its nodes whole.
        extra: What it adds to nodes that are held anyway.
        node: One held node of its partition.
    """

    alone: Tasks
    extra: Tasks
    node: Tasks


@derived
def kinds_of(instance: batch.Instance) -> Kinds:
    table = batch.mode_table(instance)
    resources = batch.resource_table(instance)
    jobs = batch.job_table(instance)
    rows = np.bincount(resources.partition[resources.per_node > 0])[table.partition, None]
    term = np.arange(table.row.shape[1])
    is_cap = (term == rows) & instance.has_cap
    node = np.where(term < rows, resources.per_node[table.row], 0)
    node += np.where(is_cap, idle_milliwatts(instance)[table.partition, None], 0)
    extra = np.where(is_cap, table.milliwatts[:, None], 0)
    alone = np.where(jobs.shares[table.job, None], extra + jobs.nodes[table.job, None] * node, table.demand)
    kinds = Kinds(*(_with_demands(instance, demand) for demand in (alone, extra, node)))
    kinds.node.modes["watts"] = 0
    return kinds


def _with_demands(instance: batch.Instance, demand: Ints) -> Tasks:
    """Each mode's first term is its partition's lead row."""
    table = batch.mode_table(instance)
    resources = batch.resource_table(instance)
    modes = np.zeros(len(table.job), MODE)
    modes["ticks"] = table.ticks
    modes["earliest"], modes["latest"] = start_windows(instance, table, np.inf)
    modes["due"] = batch.job_table(instance).deadline[table.job] - table.ticks
    modes["tariff"] = len(resources.names) + table.partition
    modes["watts"] = table.extra_watts
    per_node = resources.per_node[table.row]
    modes["nodes"] = np.max(demand / np.where(per_node > 0, per_node, np.inf), axis=1)
    lead_first = np.argsort(table.row != leads(instance).row[table.partition, None], axis=1, kind="stable")
    return Tasks(table.first, modes, *(np.take_along_axis(part, lead_first, axis=1) for part in (table.row, demand)))
