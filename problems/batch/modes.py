"""The ways in which each job can run: how long each takes, what it draws, and what it demands of the resources."""

from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from wattbound.core.schema import Floats, Ints, column, derived
from wattbound.problems.batch.hardware import FULLY_SENSITIVE, Partition
from wattbound.problems.batch.model import Instance
from wattbound.problems.batch.tables import (
    EVERY_PARTITION,
    Offers,
    job_table,
    offer_tables,
    resource_table,
    to_milliwatts,
)
from wattbound.problems.hardware import MAX_TOTAL_TICKS

# Milliwatts in floating point are worked out exactly if they are within this share of a tie.
_NEAR_A_TIE = 1e-14


class Modes(NamedTuple):
    """Each is a partition and a level. Those of job j are `first[j]` to `first[j + 1]`, the fastest first.

    Attributes:
        ticks: How long the job runs, if it does not pause.
        extra_watts: What the whole job adds to the idle draw of its nodes.
        held_nodes: The nodes whose idle watts a relaxation may charge it with. For a job that shares nodes, that is
            less than it takes, as others may pay for the rest.
        milliwatts: What it counts against the cap. For a job that shares nodes, their idle draw counts apart.
        row, demand: By mode and term: a row of `resource_table`, and the units of it that the mode takes. Terms that a
            mode does not need have a demand of 0.
    """

    first: Ints
    job: Ints
    partition: Ints
    level: Ints
    ticks: Ints
    extra_watts: Floats
    held_nodes: Floats
    milliwatts: Ints
    row: Ints
    demand: Ints

    def only(self, wanted: Ints) -> "Modes":
        """Some of the modes, by their rising numbers."""
        return self.picked(wanted, np.searchsorted(wanted, self.first))

    def picked(self, numbers: Ints, first: Ints) -> "Modes":
        parts: list[Any] = [part[numbers] for part in self[1:]]
        return Modes(first, *parts)


@derived
def every_mode(instance: Instance) -> Modes:
    """Each level of each partition that a job fits, whether or not the cap allows it."""
    parts = [
        _at_level(instance, index, level, offers)
        for index, offers in enumerate(offer_tables(instance))
        for level in range(len(instance.partitions[index].levels))
    ]
    modes = Modes(*map(np.concatenate, zip(*parts, strict=True)))
    pace = np.concatenate([np.full(len(part.job), _pace_of(instance, part)) for part in parts])
    order = np.lexsort((modes.extra_watts, -pace, modes.partition, modes.ticks, modes.job))
    first = np.searchsorted(modes.job[order], np.arange(len(instance.jobs) + 1))
    return modes.picked(order, first)


@derived
def allowed_modes(instance: Instance) -> Modes:
    """Those in which the job alone is within the cap, at least at some time."""
    modes = every_mode(instance)
    resources = resource_table(instance)
    if not instance.has_cap:
        return modes
    highest = resources.capacity[resources.rows_of(EVERY_PARTITION)].max()
    return modes.only(np.flatnonzero(milliwatts_alone(instance, modes) <= highest))


@derived
def mode_table(instance: Instance) -> Modes:
    """The allowed modes, less any that draws no less than a faster one in its partition. No optimum needs those."""
    modes = allowed_modes(instance)
    order = np.lexsort((modes.partition, modes.job))
    group = (modes.job * len(instance.partitions) + modes.partition)[order]
    watts = modes.extra_watts[order]
    is_useful = np.ones(len(order), bool)
    for back in range(1, max(len(partition.levels) for partition in instance.partitions)):
        is_useful[back:] &= (group[back:] != group[:-back]) | (watts[back:] < watts[:-back])
    return modes.only(np.sort(order[is_useful]))


def milliwatts_alone(instance: Instance, modes: Modes) -> Ints:
    """What each mode counts against the cap if its job shares its nodes with no other."""
    jobs = job_table(instance)
    return modes.milliwatts + (jobs.shares * jobs.nodes)[modes.job] * idle_milliwatts(instance)[modes.partition]


def idle_milliwatts(instance: Instance) -> Ints:
    """By partition: what a node that sharing jobs hold counts against the cap."""
    return np.array([to_milliwatts(partition.idle_watts) for partition in instance.partitions], np.int64)


def find_modes(modes: Modes, partition: Ints, level: Ints) -> Ints:
    """The number of each job's mode in this partition and at this level, or −1 if the table lacks it."""
    matching = np.flatnonzero((modes.partition == partition[modes.job]) & (modes.level == level[modes.job]))
    found = np.full(len(partition), -1)
    found[modes.job[matching]] = matching
    return found


def start_windows(instance: Instance, modes: Modes, service_limit: float) -> tuple[Ints, Ints]:
    """Each mode's earliest and latest start, in any solution within the limit.

    A job that needs more nodes than start on must wait for a boot. One job may use up the whole limit.
    """
    jobs = job_table(instance)
    submit = jobs.submit[modes.job]
    is_cold = jobs.nodes[modes.job] > column(instance.partitions, "initially_on")[modes.partition]
    boot_ticks = np.array([partition.boot.ticks for partition in instance.partitions])[modes.partition]
    earliest = np.maximum(submit, np.where(is_cold, boot_ticks, 0))
    latest = last_ends(instance, service_limit)[modes.job] - modes.ticks
    return earliest, np.where(jobs.started[modes.job], np.minimum(latest, submit), latest)


def last_ends(instance: Instance, service_limit: float) -> Ints:
    return job_table(instance).deadline + int(min(service_limit, 3 * MAX_TOTAL_TICKS))


def slowed(partition: Partition, level: int, work: Ints, sensitivity: Ints) -> Ints:
    """`Partition.duration`, for many jobs. The division comes first, so that nothing overflows."""
    pace = partition.levels[level].pace
    whole, rest = np.divmod(work * sensitivity, FULLY_SENSITIVE * pace)
    lost = partition.top_pace - pace
    return work + whole * lost - (-rest * lost // (FULLY_SENSITIVE * pace))


def _pace_of(instance: Instance, alike: Modes) -> int:
    return instance.partitions[alike.partition[0]].levels[alike.level[0]].pace if len(alike.job) else 0


def _at_level(instance: Instance, index: int, level: int, offers: Offers) -> Modes:
    partition = instance.partitions[index]
    jobs = job_table(instance)
    resources = resource_table(instance)
    nodes = jobs.nodes[offers.job]
    shares_nodes = jobs.shares[offers.job]
    counts = column(partition.resources, "count")
    part_of_watts = np.where(shares_nodes, offers.needs / counts @ partition.shares(level), 1.0)
    above_idle = partition.levels[level].watts - partition.idle_watts
    extra_watts = nodes * (jobs.intensity[offers.job] * part_of_watts * above_idle)
    held_numerator, held_denominator = _held_share(partition, offers)

    rows = resources.rows_of(index)
    terms = max(max(len(one.resources), 1) for one in instance.partitions) + instance.has_cap
    row = np.full((len(nodes), terms), rows[0])
    demand = np.zeros_like(row)
    row[:, : len(rows)] = rows
    demand[:, : len(rows)] = nodes[:, None] * (offers.needs if partition.resources else 1)
    milliwatts = np.zeros_like(nodes)
    if instance.has_cap:
        milliwatts = _milliwatts(instance, index, level, offers, extra_watts)
        # Round down, so that the jobs on one node are never charged more than its idle draw between them.
        idle_part = held_numerator * to_milliwatts(partition.idle_watts) // held_denominator
        row[:, len(rows)] = resources.rows_of(EVERY_PARTITION)
        demand[:, len(rows)] = milliwatts + np.where(shares_nodes, nodes * idle_part, 0)
    return Modes(
        first=np.zeros(0, np.int64),
        job=offers.job,
        partition=np.full(len(nodes), index),
        level=np.full(len(nodes), level),
        ticks=slowed(partition, level, offers.work, jobs.sensitivity[offers.job]),
        extra_watts=extra_watts,
        held_nodes=nodes * held_numerator / held_denominator,
        milliwatts=milliwatts,
        row=row,
        demand=demand,
    )


def lead_resource(partition: Partition) -> int:
    """The resource with the largest share, or the first of several. A relaxation divides a node's idle watts by it."""
    return int(np.argmax([resource.share for resource in partition.resources] or [0]))


def _held_share(partition: Partition, offers: Offers) -> tuple[Ints, int]:
    """The share of each of its nodes that a job is charged with, as a numerator and a denominator."""
    if not partition.resources:
        return np.ones_like(offers.job), 1
    lead = lead_resource(partition)
    return offers.needs[:, lead], partition.resources[lead].count


def _milliwatts(instance: Instance, index: int, level: int, offers: Offers, extra_watts: Floats) -> Ints:
    partition = instance.partitions[index]
    jobs = job_table(instance)
    whole_nodes = np.where(jobs.shares[offers.job], 0, jobs.nodes[offers.job])
    rough = 1000 * (whole_nodes * partition.idle_watts + extra_watts) + 0.5
    milliwatts = np.floor(rough).astype(np.int64)
    for place in np.flatnonzero(np.abs(rough - np.rint(rough)) <= _NEAR_A_TIE * rough).tolist():
        job = instance.jobs[offers.job[place]]
        terms = zip(partition.shares(level), offers.needs[place].tolist(), partition.resources, strict=True)
        part_of_watts = sum(Fraction(share) * need / one.count for share, need, one in terms) if job.needs else 1
        above_idle = Fraction(partition.levels[level].watts) - Fraction(partition.idle_watts)
        extra = job.nodes * Fraction(job.intensity) * part_of_watts * above_idle
        milliwatts[place] = to_milliwatts(int(whole_nodes[place]) * Fraction(partition.idle_watts) + extra)
    return milliwatts
