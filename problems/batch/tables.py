"""An instance and its solutions as arrays: the jobs, the ways in which each can run, and the tariff."""

import math
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from wattbound.core.schema import Floats, Ints, column, derived, float_column, in_order
from wattbound.problems.batch.model import Instance, Solution

# Later than any tick, and still safe to add to.
NEVER = 2**60


class Jobs(NamedTuple):
    submit: Ints
    nodes: Ints
    deadline: Ints
    requested: Ints
    intensity: Floats


class Modes(NamedTuple):
    """The ways to run, each a partition and a level. Those of job j are `first[j]` to `first[j + 1]`, fastest first.

    `extra_watts` is one node's draw above idle, and `milliwatts` what the whole job counts against the power cap. A
    mode is left out if it does not fit, or if another on its partition is as fast and draws no more.
    """

    first: Ints
    job: Ints
    partition: Ints
    level: Ints
    ticks: Ints
    extra_watts: Floats
    milliwatts: Ints


class Plan(NamedTuple):
    """Each job's mode and start."""

    mode: Ints
    start: Ints


@derived
def job_table(instance: Instance) -> Jobs:
    whole = (column(instance.jobs, name) for name in ("submit", "nodes", "deadline", "requested"))
    return Jobs(next(whole), next(whole), next(whole), next(whole), float_column(instance.jobs, "intensity"))


@derived
def work_table(instance: Instance) -> list[tuple[Ints, Ints]]:
    """For each partition, the jobs that name it, and their work there."""
    named: dict[str, list[tuple[int, int]]] = {partition.name: [] for partition in instance.partitions}
    for index, job in enumerate(instance.jobs):
        for name, work in job.work.items():
            named[name].append((index, work))
    tables = (np.array(pairs, np.int64).reshape(-1, 2) for pairs in named.values())
    return [(table[:, 0].copy(), table[:, 1].copy()) for table in tables]


def cap_milliwatts(instance: Instance) -> int:
    cap = instance.power_cap_watts
    return NEVER if cap is None else math.floor(1000 * Fraction(cap) + Fraction(1, 2))


def draws(instance: Instance, job: Ints, idle: Floats, busy: Floats) -> tuple[Floats, Ints]:
    """One node's watts, and the whole job's to the nearest milliwatt, so that the cap is a rule on whole numbers."""
    nodes, intensity = job_table(instance).nodes[job], job_table(instance).intensity[job]
    watts = idle + intensity * (busy - idle)
    if instance.power_cap_watts is None:
        return watts, np.zeros(len(job), np.int64)
    rough = 1000 * nodes * watts + 0.5
    milliwatts = np.floor(rough).astype(np.int64)
    for k in np.flatnonzero(np.abs(rough - np.rint(rough)) <= 1e-14 * rough):
        exact = Fraction(idle[k]) + Fraction(intensity[k]) * (Fraction(busy[k]) - Fraction(idle[k]))
        milliwatts[k] = math.floor(1000 * int(nodes[k]) * exact + Fraction(1, 2))
    return watts, milliwatts


@derived
def mode_table(instance: Instance) -> Modes:
    return _modes(instance, keep_dominated=False)


def every_mode(instance: Instance) -> Modes:
    """With the modes that no optimum needs, too."""
    return _modes(instance, keep_dominated=True)


def _modes(instance: Instance, *, keep_dominated: bool) -> Modes:
    jobs, parts = job_table(instance), []
    for index, (partition, (job, work)) in enumerate(zip(instance.partitions, work_table(instance), strict=True)):
        fits, least_watts = jobs.nodes[job] <= partition.nodes, np.inf
        job, work = job[fits], work[fits]
        for level, own in sorted(enumerate(partition.levels), key=lambda pair: (-pair[1].mhz, pair[1].watts)):
            if own.watts < least_watts:
                same = np.ones(len(job), np.int64)
                _, milliwatts = draws(
                    instance, job, np.full(len(job), partition.idle_watts), np.full(len(job), own.watts)
                )
                extra = jobs.intensity[job] * (own.watts - partition.idle_watts)
                ticks = -(-work * partition.top_mhz // own.mhz)
                kept = (milliwatts <= cap_milliwatts(instance)) & ((jobs.intensity[job] > 0) | (least_watts == np.inf))
                parts.append([part[kept] for part in (job, index * same, level * same, ticks, extra, milliwatts)])
                least_watts = np.inf if keep_dominated else own.watts
    columns = [np.concatenate(part) for part in zip(*parts, strict=True)]
    job, ticks = columns[0], columns[3]
    order = np.lexsort((ticks, job))
    return Modes(np.searchsorted(job[order], np.arange(len(jobs.submit) + 1)), *(part[order] for part in columns))


class Prices:
    """The tariff, or 1 throughout if there is none."""

    def __init__(self, ticks: Ints, values: Floats) -> None:
        self.ticks, self.values = ticks, values
        # Running sums in whole numbers, as a difference of two rounded ones could lose a cheap stretch altogether.
        ratios = [value.as_integer_ratio() for value in values.tolist()]
        self._unit = max(denominator for _, denominator in ratios)
        self._whole = np.array([top * (self._unit // bottom) for top, bottom in ratios], object)
        self._sums = np.append(0, np.cumsum(self._whole[:-1] * np.diff(ticks).astype(object)))

    def at(self, ticks: Ints) -> Floats:
        return self.values[self._step(ticks)]

    def over(self, begin: Ints, end: Ints) -> Floats:
        """The sum over the ticks of each [begin, end), within two roundings."""
        first, last = self._step(begin), self._step(end)
        total, wide = self.values[first] * (end - begin), np.flatnonzero(first != last)
        total[wide] = (self._until(end[wide], last[wide]) - self._until(begin[wide], first[wide])) / self._unit
        return total

    def _step(self, ticks: Ints) -> Ints:
        return np.searchsorted(self.ticks, ticks, side="right").clip(1) - 1

    def _until(self, ticks: Ints, step: Ints) -> Ints:
        return self._sums[step] + self._whole[step] * (ticks - self.ticks[step]).astype(object)


@derived
def prices(instance: Instance) -> Prices:
    if instance.tariff is None:
        return Prices(np.zeros(1, np.int64), np.ones(1))
    return Prices(np.array(instance.tariff.ticks, np.int64), np.array(instance.tariff.values, np.float64))


def assemble(instance: Instance, partition: Ints, start: Ints, level: Ints, switches: Ints) -> Solution:
    """A solution from arrays in job order, and rows of (partition, tick, boots, shutdowns), which may repeat a tick."""
    switches = switches[np.lexsort((switches[:, 0], switches[:, 1]))]
    firsts = np.flatnonzero(np.diff(switches[:, :2], axis=0, prepend=-1).any(axis=1))
    merged = np.column_stack([switches[firsts, :2], np.add.reduceat(switches[:, 2:], firsts)])
    runs = zip(instance.jobs, partition.tolist(), start.tolist(), level.tolist(), strict=True)
    return Solution.model_validate(
        {
            "jobs": [{"id": job.id, "partition": p, "start": t, "level": k} for job, p, t, k in runs],
            "power": [
                {"partition": p, "tick": t, "boot": b, "shutdown": s} for p, t, b, s in merged.tolist() if b or s
            ],
        }
    )


def plan_of(instance: Instance, solution: Solution) -> Plan:
    """A valid solution's starts, each with the slowest listed mode that is as fast as its own on its partition."""
    runs, modes = in_order(instance.jobs, solution.jobs), mode_table(instance)
    own = [instance.partitions[run.partition].levels[run.level].mhz for run in runs]
    mhz = np.zeros((len(instance.partitions), max(len(p.levels) for p in instance.partitions)), np.int64)
    for row, partition in zip(mhz, instance.partitions, strict=True):
        row[: len(partition.levels)] = column(partition.levels, "mhz")
    serves = (modes.partition == column(runs, "partition")[modes.job]) & (
        mhz[modes.partition, modes.level] >= np.array(own, np.int64)[modes.job]
    )
    mode = np.zeros(len(runs), np.int64)
    np.maximum.at(mode, modes.job[serves], np.flatnonzero(serves))
    return Plan(mode, column(runs, "start"))
