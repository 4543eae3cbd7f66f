"""The rules that a solution of batch must keep, and what it costs; see docs/batch.md."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

from .batch import Instance, Job, Partition, Solution, Switch
from .curves import Curve
from .documents import Score, paired
from .exact import exact_scale, scaled
from .guards import quote, require, within
from .machines import Level, run_ticks, top_mhz
from .usage import Usage

# Later than anything in a solution can end.
FOR_EVER = 2**64


class Placed(NamedTuple):
    """A job as a solution runs it."""

    job: Job
    partition: Partition
    level: Level
    start: int
    end: int


def score(instance: Instance, solution: Solution) -> Score:
    """The cost of a solution, and the ticks by which its jobs are late in all."""
    placed = _placed(instance, solution)
    _check_cap(instance, placed)
    runs, switches = defaultdict(list), defaultdict(list)
    for run in placed:
        runs[run.partition.name].append(run)
    for switch in solution.power:
        require(switch.partition < len(instance.partitions), f"power: there is no partition {switch.partition}")
        switches[switch.partition].append(switch)

    scale = exact_scale(instance.tariff_in_force.values)
    tariff = tariff_curve(instance, scale)
    cost = Fraction(0)
    for index, partition in enumerate(instance.partitions):
        with within(f"partition {index}"):
            cost += _partition_cost(partition, runs[partition.name], switches[index], tariff, instance.horizon)
    return Score(instance.cost_unit * cost / scale, sum(max(run.end - run.job.due, 0) for run in placed))


def matched(instance: Instance, solution: Solution) -> Instance:
    """The instance in which each job's slack is raised until its end in the solution is not late."""
    placed = _placed(instance, solution)
    jobs = [replace(run.job, slack=run.job.slack + max(run.end - run.job.due, 0)) for run in placed]
    return replace(instance, jobs=jobs)


def tariff_curve(instance: Instance, scale: int) -> Curve:
    """The running sum of the tariff, at a scale at which its values are whole."""
    tariff = instance.tariff_in_force
    return Curve(tariff.ticks, [scaled(value, scale) for value in tariff.values])


def _placed(instance: Instance, solution: Solution) -> list[Placed]:
    placed = []
    for job, run in paired(instance.jobs, solution.jobs, "jobs"):
        with within(f"job {quote(job.id)}"):
            require(run.partition < len(instance.partitions), "there is no such partition")
            partition = instance.partitions[run.partition]
            require(partition.name in job.work, "its work does not name that partition")
            require(run.level < len(partition.levels), "there is no such level")
            require(run.start >= job.submit, "it starts before it is submitted")
        level = partition.levels[run.level]
        ticks = run_ticks(job.work[partition.name], level, top_mhz(partition.levels))
        placed.append(Placed(job, partition, level, run.start, run.start + ticks))
    return placed


def _check_cap(instance: Instance, placed: Sequence[Placed]) -> None:
    if instance.cap_milliwatts is not None:
        drawn = Usage()
        for run in placed:
            drawn.hold(run.start, run.end, run.job.milliwatts(run.partition, run.level))
        require(drawn.peak() <= instance.cap_milliwatts, "the jobs draw more than the power cap")


def _partition_cost(
    partition: Partition, runs: Sequence[Placed], switches: Sequence[Switch], tariff: Curve, horizon: int
) -> Fraction:
    def before_horizon(begin: int, end: int) -> int:
        return tariff.rise(min(begin, horizon), min(end, horizon))

    idle, off, cost = Usage(), Usage(), Fraction(0)
    idle.hold(0, FOR_EVER, partition.initially_on)
    off.hold(0, FOR_EVER, partition.nodes - partition.initially_on)
    for switch in switches:
        for nodes, transition, source, target in [
            (switch.boot, partition.boot, off, idle),
            (switch.shutdown, partition.shutdown, idle, off),
        ]:
            done = switch.tick + transition.ticks
            source.hold(switch.tick, FOR_EVER, -nodes)
            target.hold(done, FOR_EVER, nodes)
            cost += nodes * transition.watts * before_horizon(switch.tick, done)
    for run in runs:
        idle.hold(run.start, run.end, -run.job.nodes)
        watts = partition.idle_watts + run.job.extra_watts(partition, run.level)
        cost += run.job.nodes * watts * tariff.rise(run.start, run.end)
    for state, usage, watts in [("idle", idle, partition.idle_watts), ("off", off, partition.off_watts)]:
        for stretch in usage.stretches():
            require(stretch.amount >= 0, f"at tick {stretch.begin}, too few nodes are {state}")
            cost += stretch.amount * watts * before_horizon(stretch.begin, stretch.end)
    return cost
