"""The methods `queue+power`. They run every job at the fastest level, in the first partition that has room."""

import math
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from wattbound.core.errors import DoesNotApply
from wattbound.core.schema import MAX_TICK, Ints
from wattbound.heuristics.batch import engine
from wattbound.heuristics.batch.cluster import Cluster
from wattbound.heuristics.batch.forecast import cheapest_starts
from wattbound.heuristics.batch.queues import ALL, FIRST_JOB, NONE, Discipline, new_queue, run_events
from wattbound.problems import batch

QueueName = Literal["fcfs", "easy", "conservative", "sjf", "green", "recorded"]
# As in Slurm, backfilling looks only so far down the queue, so that a backlog cannot make it quadratic.
DEPTH, CONSERVATIVE_DEPTH = 1000, 200
_EASY = Discipline(DEPTH, reserves=FIRST_JOB, strict=False, shortest_first=False)
DISCIPLINES: dict[QueueName, Discipline] = {
    "fcfs": _EASY._replace(strict=True),
    "easy": _EASY,
    "conservative": _EASY._replace(depth=CONSERVATIVE_DEPTH, reserves=ALL),
    "sjf": _EASY._replace(strict=True, shortest_first=True),
    "green": _EASY,
    "recorded": _EASY._replace(reserves=NONE),
}
# Between calls of the compiled loop, Ctrl-C is heard.
_EVENTS_PER_CALL = 20_000


def always_on(instance: batch.Instance, rng: np.random.Generator, *, queue: QueueName) -> batch.Solution:
    """Every node boots at tick 0, and stays on."""
    return simulate(instance, queue, None).solution()


def timeout(
    instance: batch.Instance,
    rng: np.random.Generator,
    *,
    queue: QueueName,
    minutes: Annotated[float, Field(ge=0)] = 15,
) -> batch.Solution:
    """A node shuts down once it has idled for `minutes`, and boots when a job is given it."""
    return simulate(instance, queue, math.ceil(round(min(60 * minutes / instance.tick_s, MAX_TICK), 6))).solution()


def simulate(instance: batch.Instance, name: QueueName, timeout_ticks: int | None) -> Cluster:
    cluster, rule = Cluster(instance, _releases(instance, name)), DISCIPLINES[name]
    state = cluster.state
    if timeout_ticks is None:
        for index, partition in enumerate(instance.partitions):
            engine.switch(state, index, partition.nodes)
    else:
        state.pools[:, engine.TIMEOUT] = timeout_ticks
    queue = new_queue(state, rule)
    while not run_events(state, queue, cluster.choices, rule, _EVENTS_PER_CALL, cluster.most_switches):
        cluster.drain()
    cluster.run_out()
    return cluster


def _releases(instance: batch.Instance, name: QueueName) -> Ints:
    """When each job joins the queue."""
    submit = batch.job_table(instance).submit
    if name == "green":
        return cheapest_starts(instance)
    if name != "recorded":
        return submit
    if instance.jobs and all(job.recorded_start is None for job in instance.jobs):
        raise DoesNotApply("recorded replays a log's own starts, and these jobs have no recorded_start.")
    return np.maximum(submit, np.array([job.recorded_start or 0 for job in instance.jobs], np.int64))
