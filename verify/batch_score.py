"""The rules that a solution of batch must keep, and what it costs; see docs/batch.md."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from itertools import chain
from typing import NamedTuple

from .batch import Instance, Job, Run, Solution, Switch
from .batch_hardware import Level, Partition, Tariff, milliwatts
from .curves import Curve
from .documents import Score, paired, require_rising
from .exact import exact_scale, scaled
from .guards import Budget, quote, require, within
from .usage import Stretch, Usage

# Later than anything in a solution can end.
FOR_EVER = 2**64
STEPS_PER_TENANCY = 25


class Placed(NamedTuple):
    """A job as a solution runs it. Each stint is the ticks [begin, end) of a stretch between pauses."""

    job: Job
    partition: Partition
    level: Level
    stints: Sequence[tuple[int, int]]
    hosts: Sequence[int]

    @property
    def lateness(self) -> int:
        """The ticks by which it ends after it is due."""
        return max(self.stints[-1][1] - self.job.due, 0)


def score(instance: Instance, solution: Solution) -> Score:
    """The cost of a solution, and the ticks by which its jobs are late in all."""
    placed = _placed(instance, solution)
    Budget().spend(STEPS_PER_TENANCY * sum(len(run.stints) * len(run.hosts) for run in placed))
    runs, switches = defaultdict(list), defaultdict(list)
    for run in placed:
        runs[run.partition.name].append(run)
    for switch in solution.power:
        require(switch.partition < len(instance.partitions), f"power: there is no partition {switch.partition}")
        switches[switch.partition].append(switch)

    cost = Fraction(0)
    drawn = Usage()
    for index, partition in enumerate(instance.partitions):
        with within(f"partition {index}"):
            here = runs[partition.name]
            held = list(_shared_nodes(partition, here))
            cost += _partition_cost(instance, partition, here, held, switches[index])
        for begin, end, nodes in held:
            drawn.hold(begin, end, nodes * milliwatts(partition.idle_watts))
    if instance.caps:
        _check_cap(instance, placed, drawn)
    return Score(instance.cost_unit * cost, sum(run.lateness for run in placed))


def matched(instance: Instance, solution: Solution) -> Instance:
    """The instance in which each job's slack is raised until its end in the solution is not late."""
    jobs = [replace(run.job, slack=run.job.slack + run.lateness) for run in _placed(instance, solution)]
    return replace(instance, jobs=jobs)


def tariff_curve(tariff: Tariff, scale: int) -> Curve:
    """The running sum of the tariff, at a scale at which its values are whole."""
    return Curve(tariff.ticks, [scaled(value, scale) for value in tariff.values])


def _placed(instance: Instance, solution: Solution) -> list[Placed]:
    placed = []
    for job, run in paired(instance.jobs, solution.jobs, "jobs"):
        with within(f"job {quote(job.id)}"):
            require(run.partition < len(instance.partitions), "there is no such partition")
            partition = instance.partitions[run.partition]
            require(partition.name in job.work, "its work does not name that partition")
            require(job.fits(partition), "it does not fit that partition")
            require(run.level < len(partition.levels), "there is no such level")
            level = partition.levels[run.level]
            ticks = partition.run_ticks(job.work[partition.name], level, job.sensitivity)
            placed.append(Placed(job, partition, level, _stints(job, run, ticks), _hosts(job, run)))
    return placed


def _stints(job: Job, run: Run, ticks: int) -> list[tuple[int, int]]:
    require(run.start >= job.submit, "it starts before it is submitted")
    require(run.start == job.submit or not job.started, "it has started, so it must start at its submit")
    require(job.restart is not None or not run.pauses, "it pauses, but has no restart")
    edges = [run.start, *chain(*run.pauses)]
    require_rising(edges, "its start and its pauses")
    stints = list(zip(edges[::2], edges[1::2]))
    left = ticks + (job.restart or 0) * len(run.pauses) - sum(end - begin for begin, end in stints)
    require(left > 0, "nothing is left to run after its last pause")
    return [*stints, (edges[-1], edges[-1] + left)]


def _hosts(job: Job, run: Run) -> Sequence[int]:
    require(job.needs is not None or run.hosts is None, "it takes whole nodes, and so has no hosts")
    hosts = run.hosts or ()
    if job.needs is not None:
        require(job.has_a_label_for_each_node(hosts), "its hosts must name each of its nodes once")
        if job.started and job.recorded_hosts is not None:
            require(set(hosts) == set(job.recorded_hosts), "it has started, so it must keep its recorded_hosts")
    return hosts


def _shared_nodes(partition: Partition, runs: Sequence[Placed]) -> Iterator[Stretch]:
    """How many nodes the labels hold, over time. No host may be overfull."""
    tenants: dict[int, list[tuple[int, int, list[int]]]] = defaultdict(list)
    for run in runs:
        takes = run.job.takes(partition)
        for host in run.hosts:
            tenants[host] += [(begin, end, takes) for begin, end in run.stints]
    held = Usage()
    for host, stints in tenants.items():
        for index, resource in enumerate(partition.resources):
            used = Usage()
            for begin, end, takes in stints:
                used.hold(begin, end, takes[index])
            require(used.peak() <= resource.count, f"the jobs on host {host} need too many {quote(resource.name)}")
        present = Usage()
        for begin, end, _ in stints:
            present.hold(begin, end)
        for begin, end, jobs in present.stretches():
            held.hold(begin, end, min(jobs, 1))
    return held.stretches()


def _check_cap(instance: Instance, placed: Sequence[Placed], drawn: Usage) -> None:
    """`drawn` has the idle milliwatts of the shared nodes."""
    for run in placed:
        draw = run.job.milliwatts(run.partition, run.level)
        for begin, end in run.stints:
            drawn.hold(begin, end, draw)
    caps, highest = instance.caps, drawn.peak()
    for (begin, cap), end in zip(caps.items(), [*caps, FOR_EVER][1:]):
        drawn.hold(begin, end, -(highest if cap is None else cap))
    for stretch in drawn.stretches():
        require(stretch.amount <= 0, f"at tick {stretch.begin}, the jobs draw more than the power cap")


def _partition_cost(
    instance: Instance,
    partition: Partition,
    runs: Sequence[Placed],
    shared: Sequence[Stretch],
    switches: Sequence[Switch],
) -> Fraction:
    scale = exact_scale(instance.tariff_of(partition).values)
    tariff = tariff_curve(instance.tariff_of(partition), scale)

    def before_horizon(begin: int, end: int) -> int:
        return tariff.rise(min(begin, instance.horizon), min(end, instance.horizon))

    idle = Usage()
    off = Usage()
    cost = Fraction(0)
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
    whole = [Stretch(*stint, run.job.nodes) for run in runs if run.job.needs is None for stint in run.stints]
    for begin, end, nodes in chain(whole, shared):
        idle.hold(begin, end, -nodes)
    cost += partition.idle_watts * sum(nodes * tariff.rise(begin, end) for begin, end, nodes in chain(whole, shared))
    for run in runs:
        cost += run.job.extra_watts(partition, run.level) * sum(tariff.rise(*stint) for stint in run.stints)
    for state, usage, watts in [("idle", idle, partition.idle_watts), ("off", off, partition.off_watts)]:
        for stretch in usage.stretches():
            require(stretch.amount >= 0, f"at tick {stretch.begin}, too few nodes are {state}")
        cost += watts * sum(nodes * before_horizon(begin, end) for begin, end, nodes in usage.stretches())
    return cost / scale
