"""The methods `queue+power`. They run every job at the fastest level, in the first partition that has room."""

import math
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from wattbound.core.errors import DoesNotApply
from wattbound.core.schema import MAX_TICK, Ints
from wattbound.heuristics.batch import delays
from wattbound.heuristics.batch.cluster import Cluster, Placer
from wattbound.heuristics.batch.queues import EVERY_JOB, FIRST_JOB, SHORTEST_FIRST, Discipline, new_queue, run_events
from wattbound.problems import batch

QueueName = Literal["fcfs", "easy", "conservative", "sjf", "green", "lowest-window", "carbon-time", "recorded"]
Minutes = Annotated[float, Field(ge=0)]
# As in Slurm, backfilling looks only so far down the queue, so that a backlog cannot make it quadratic.
DEPTH, CONSERVATIVE_DEPTH = 1000, 200
DISCIPLINES: dict[QueueName, Discipline] = {
    "fcfs": Discipline(depth=1),
    "easy": Discipline(DEPTH, FIRST_JOB),
    "conservative": Discipline(CONSERVATIVE_DEPTH, EVERY_JOB),
    "sjf": Discipline(depth=1, order=SHORTEST_FIRST),
    "green": Discipline(DEPTH, FIRST_JOB),
    "lowest-window": Discipline(DEPTH, FIRST_JOB),
    "carbon-time": Discipline(DEPTH, FIRST_JOB),
    "recorded": Discipline(DEPTH),
}
_DELAYS = {"green": delays.green, "lowest-window": delays.lowest_window, "carbon-time": delays.carbon_time}


def always_on(
    instance: batch.Instance, rng: np.random.Generator, *, queue: QueueName, place: Placer = "first"
) -> batch.Solution:
    """Every node boots at tick 0, and stays on."""
    return simulate(instance, queue, None, place).solution()


def timeout(
    instance: batch.Instance,
    rng: np.random.Generator,
    *,
    queue: QueueName,
    minutes: Minutes = 15,
    place: Placer = "first",
) -> batch.Solution:
    """A node shuts down once it has idled for `minutes`, and boots when a job is given it."""
    return simulate(instance, queue, ticks_in(minutes, instance), place).solution()


def ticks_in(minutes: float, instance: batch.Instance) -> int:
    return math.ceil(round(min(60 * minutes / instance.tick_s, MAX_TICK), 6))


def simulate(instance: batch.Instance, name: QueueName, timeout_ticks: int | None, place: Placer = "first") -> Cluster:
    cluster = Cluster(instance, _releases(instance, name), place=place, replay=name == "recorded")
    cluster.set_timeout(timeout_ticks)
    return run_queue(cluster, DISCIPLINES[name])


def run_queue(cluster: Cluster, rule: Discipline) -> Cluster:
    cluster.run(run_events, new_queue(cluster.state, rule), rule)
    return cluster


def _releases(instance: batch.Instance, name: QueueName) -> Ints:
    """When each job joins the queue."""
    jobs = batch.job_table(instance)
    if name in _DELAYS:
        return _DELAYS[name](instance)
    if name != "recorded":
        return jobs.submit
    if instance.jobs and all(job.recorded_start is None for job in instance.jobs):
        raise DoesNotApply("recorded replays a log's own starts, and these jobs have no recorded_start.")
    recorded = np.array([job.recorded_start or 0 for job in instance.jobs], np.int64)
    return np.where(jobs.started, jobs.submit, np.maximum(jobs.submit, recorded))
