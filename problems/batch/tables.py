"""An instance's jobs and resources as arrays."""

import math
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from wattbound.core.schema import Flags, Floats, Ints, column, derived, float_column
from wattbound.core.steps import Steps
from wattbound.core.ticks import union
from wattbound.problems.batch.hardware import Tariff
from wattbound.problems.batch.model import Instance

# Later than any tick, or more than any capacity, and still safe to add to.
NEVER = 2**60
# The `restart` of a job that cannot pause, and the `partition` of a resource that all of them draw on.
NO_PAUSES = EVERY_PARTITION = -1


class Jobs(NamedTuple):
    """One entry for each job. A job `shares` nodes if it has needs."""

    submit: Ints
    nodes: Ints
    deadline: Ints
    requested: Ints
    intensity: Floats
    sensitivity: Ints
    restart: Ints
    started: Flags
    shares: Flags


class Offers(NamedTuple):
    """The jobs whose work names one partition, and that fit it.

    `needs` has a row for each of them, and a column for each of the partition's resources. A job that takes whole nodes
    needs all that a node has.
    """

    job: Ints
    work: Ints
    needs: Ints


class Resources(NamedTuple):
    """What jobs compete for, as rows: each resource of each partition, or just its nodes; and then any power cap.

    Attributes:
        names: For people.
        partition: Whose nodes supply the row, or EVERY_PARTITION.
        per_node: The units that each node supplies while it is on. It is 0 for a row that no node supplies.
        ticks: When capacities change, from 0 on.
        capacity: By row and entry of `ticks`, the most units that can be in use. NEVER stands for no limit. Nodes that
            start off count from when a boot could have ended. The cap's units are milliwatts.
        tariffs: By partition, what a watt costs in a tick. It is 1 throughout if the instance has no tariff.
    """

    names: list[str]
    partition: Ints
    per_node: Ints
    ticks: Ints
    capacity: Ints
    tariffs: list[Steps]

    def rows_of(self, partition: int) -> Ints:
        return np.flatnonzero(self.partition == partition)

    def capacity_at(self, ticks: Ints) -> Ints:
        """By row and tick."""
        return self.capacity[:, np.searchsorted(self.ticks, ticks, side="right") - 1]

    @property
    def size(self) -> Ints:
        """By row, the highest capacity that is a limit, and at least 1."""
        return np.where(self.capacity == NEVER, 0, self.capacity).max(axis=1).clip(1)

    @property
    def tariff_ticks(self) -> Ints:
        """Where any tariff changes."""
        return union(*(tariff.edges for tariff in self.tariffs))


@derived
def job_ids(instance: Instance) -> tuple[str, ...]:
    return tuple(job.id for job in instance.jobs)


@derived
def job_table(instance: Instance) -> Jobs:
    jobs = instance.jobs
    return Jobs(
        submit=column(jobs, "submit"),
        nodes=column(jobs, "nodes"),
        deadline=column(jobs, "deadline"),
        requested=column(jobs, "requested"),
        intensity=float_column(jobs, "intensity"),
        sensitivity=column(jobs, "sensitivity"),
        restart=np.array([NO_PAUSES if job.restart is None else job.restart for job in jobs], np.int64),
        started=column(jobs, "started") > 0,
        shares=np.array([job.needs is not None for job in jobs], bool),
    )


@derived
def offer_tables(instance: Instance) -> list[Offers]:
    """One for each partition."""
    named: dict[str, list[int]] = {partition.name: [] for partition in instance.partitions}
    for index, job in enumerate(instance.jobs):
        for name in job.work:
            named[name].append(index)
    tables = []
    for partition in instance.partitions:
        jobs = {index: instance.jobs[index] for index in named[partition.name]}
        jobs = {index: job for index, job in jobs.items() if partition.holds(job.nodes, job.needs)}
        needs = np.empty((len(jobs), len(partition.resources)), np.int64)
        for place, resource in enumerate(partition.resources):
            needs[:, place] = [
                job.needs.get(resource.name, 0) if job.needs else resource.count for job in jobs.values()
            ]
        work = np.array([job.work[partition.name] for job in jobs.values()], np.int64)
        tables.append(Offers(np.array(list(jobs), np.int64), work, needs))
    return tables


@derived
def resource_table(instance: Instance) -> Resources:
    boots = [partition.boot.ticks for partition in instance.partitions if partition.initially_on < partition.nodes]
    ticks = union(cap_steps(instance)[0], boots)
    rows = []
    for index, partition in enumerate(instance.partitions):
        nodes = np.where(ticks < partition.boot.ticks, partition.initially_on, partition.nodes)
        counts = {resource.name: resource.count for resource in partition.resources} or {"nodes": 1}
        rows += [(f"{partition.name}: {name}", index, count, nodes * count) for name, count in counts.items()]
    if instance.has_cap:
        rows.append(("power cap", EVERY_PARTITION, 0, cap_at(instance, ticks)))
    names, homes, per_node, capacity = zip(*rows, strict=True)
    distinct = {id(tariff): tariff for tariff in instance.tariffs}
    steps = {key: steps_of(tariff) for key, tariff in distinct.items()}
    tariffs = [steps[id(tariff)] for tariff in instance.tariffs]
    return Resources(list(names), np.array(homes), np.array(per_node), ticks, np.array(capacity), tariffs)


def steps_of(tariff: Tariff | None, field: str = "values") -> Steps:
    """A tariff's values, or its `forecast` or its `billed` prices where it has those."""
    if tariff is None:
        return Steps.constant()
    return Steps(np.array(tariff.ticks, np.int64), getattr(tariff, field) or tariff.values)


@derived
def cap_steps(instance: Instance) -> tuple[Ints, Ints]:
    """The ticks at which the cap changes, and its milliwatts from each on. NEVER stands for no cap."""
    caps = instance.power_caps
    ticks, watts = (caps.ticks, caps.watts) if caps else ((0,), (instance.power_cap_watts,))
    limits = [NEVER if cap is None else to_milliwatts(Fraction(cap)) for cap in watts]
    return np.array(ticks, np.int64), np.array(limits, np.int64)


def cap_at(instance: Instance, ticks: Ints) -> Ints:
    """The milliwatts of the cap that is in force at each of these ticks. NEVER stands for no cap."""
    changes, milliwatts = cap_steps(instance)
    return milliwatts[np.searchsorted(changes, ticks, side="right") - 1]


def to_milliwatts(watts: Fraction | float) -> int:
    """The nearest whole number, with halves rounded up, so that the cap is a rule on whole numbers."""
    return math.floor(1000 * Fraction(watts) + Fraction(1, 2))
