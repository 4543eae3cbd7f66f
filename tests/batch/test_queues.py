"""Each queue against a plain statement of its rule, tick by tick and node by node, with boots."""

import math

import numpy as np
import pytest
from support import FAULTS

import wattbound

NODES, BOOT, SHUTDOWN, TIMEOUT = 6, 4, 2, 3
SEEDS = range(60)


def drawn(seed, *, overruns=False, tariff=None):
    rng = np.random.default_rng(seed)
    jobs = []
    for index, submit in enumerate(np.sort(rng.integers(0, 90, 14)).tolist()):
        work = int(rng.integers(1, 20))
        requested = max(work + int(rng.integers(-5 if overruns else 0, 9)), 1)
        figures = {"nodes": int(rng.integers(1, NODES + 1)), "requested": requested, "slack": int(rng.integers(30))}
        jobs.append({"id": str(index), "submit": submit, "work": {"p": work}, **figures})
    partition = {
        "name": "p",
        "nodes": NODES,
        "initially_on": NODES,
        "levels": [{"mhz": 1000, "watts": 300}],
        "idle_watts": 100,
        "off_watts": 0,
        "boot": {"ticks": BOOT, "watts": 100},
        "shutdown": {"ticks": SHUTDOWN, "watts": 100},
    }
    fields = {"problem": "batch", "tick_s": 3600, "horizon": 90, "partitions": [partition], "tariff": tariff}
    return wattbound.load({"format": 1, **fields, "jobs": jobs})


class Plain:
    """Free nodes are only the ticks at which they fell idle. `given` has the tick at which each job got its nodes."""

    def __init__(self, instance, rule, timeout, release=lambda job: job.submit):
        self.timeout = timeout
        self.free = [0] * NODES
        self.running = []
        self.waiting = []
        self.starts = {}
        self.given = {}
        self.promises = {}
        for self.now in range(2000):
            ended = [job for job in self.running if self.starts[job.id] + job.work["p"] == self.now]
            arrived = [job for job in instance.jobs if release(job) == self.now]
            self.running = [job for job in self.running if job not in ended]
            self.free += [self.now] * sum(job.nodes for job in ended)
            self.waiting += arrived
            if ended or arrived:
                rule(self)

    def on_at(self, since):
        stops = since + self.timeout
        return self.now if stops >= self.now else max(stops + SHUTDOWN, self.now) + BOOT

    def best_nodes(self, job):
        """Idle ones, the last to fall idle first; and then those that are off soonest."""
        return sorted(self.free, key=lambda since: -since - 1e6 if self.on_at(since) == self.now else since)[
            : job.nodes
        ]

    def ready(self, job):
        return max(map(self.on_at, self.best_nodes(job))) if job.nodes <= len(self.free) else math.inf

    def launch(self, job):
        self.starts[job.id] = self.ready(job)
        self.given[job.id] = self.now
        for since in self.best_nodes(job):
            self.free.remove(since)
        self.waiting.remove(job)
        self.running.append(job)

    def expected_load(self):
        load = np.zeros(2000, int)
        for job in self.running:
            load[: max(self.starts[job.id] + job.requested, self.now + 1)] += job.nodes
        return load

    def launch_or_reserve(self, job, load, *, reserve):
        """A job holds its nodes from when it is given them. A reservation allows for the slowest boot."""
        end = self.ready(job) + job.requested
        if end < math.inf and load[self.now : end].max() + job.nodes <= NODES:
            load[self.now : end] += job.nodes
            self.launch(job)
            return False
        if reserve:
            ticks = job.requested + (SHUTDOWN + BOOT if self.timeout < math.inf else 0)
            begin = next(t for t in range(self.now, 2000) if load[t : t + ticks].max() + job.nodes <= NODES)
            load[begin : begin + ticks] += job.nodes
            self.promises.setdefault(job.id, []).append(begin)
        return reserve


def shortest_first(cluster):
    for job in sorted(cluster.waiting, key=lambda job: job.requested):
        if job.nodes > len(cluster.free):
            return
        cluster.launch(job)


def easy(cluster):
    load, reserved = cluster.expected_load(), False
    for job in list(cluster.waiting):
        reserved |= cluster.launch_or_reserve(job, load, reserve=not reserved)


def conservative(cluster):
    load = cluster.expected_load()
    cluster.waiting.sort(key=lambda job: cluster.promises.get(job.id, [math.inf])[-1])
    for job in list(cluster.waiting):
        cluster.launch_or_reserve(job, load, reserve=True)


def starts_of(instance, method):
    return {run.id: run.start for run in wattbound.run(instance, method).solution.jobs}


POWER = [("always-on", math.inf), (f"timeout@minutes={60 * TIMEOUT}", TIMEOUT)]


@pytest.mark.parametrize(("power", "timeout"), POWER)
@pytest.mark.parametrize(("queue", "rule"), [("sjf", shortest_first), ("easy", easy), ("conservative", conservative)])
def test_a_queue_follows_its_rule(queue, rule, power, timeout):
    for seed in SEEDS:
        instance = drawn(seed, overruns=seed % 2)
        plain = Plain(instance, rule, timeout)
        assert starts_of(instance, f"{queue}+{power}") == plain.starts, seed
        if not seed % 2:
            # Both guarantees: while every job keeps to its request, none gets its nodes later than first promised.
            assert all(plain.given[job] <= ticks[0] for job, ticks in plain.promises.items()), seed


@pytest.mark.parametrize("queue", ["green", "lowest-window", "carbon-time"])
def test_each_job_is_held_for_its_best_start(queue):
    for seed in SEEDS:
        values = np.random.default_rng(seed).integers(1, 9, 200).tolist()
        instance = drawn(seed, tariff={"unit": "g", "ticks": list(range(200)), "values": values})

        def best_start(job, values=values, jobs=instance.jobs):
            # It sees the next 24 hours, and takes each later day to be the same.
            day = values[job.submit : job.submit + 24] * 3
            so_far = [other.requested for other in jobs[: jobs.index(job) + 1] if other.slack == job.slack]
            length = job.requested if queue == "green" else sum(so_far) // len(so_far)

            def gain(delay):
                saving = sum(day[:length]) - sum(day[delay : delay + length])
                return saving / (delay + length) if queue == "carbon-time" else saving

            return job.submit + max(range(min(job.slack, 23) + 1), key=gain)

        release = {job.id: best_start(job) for job in instance.jobs}
        plain = Plain(instance, easy, TIMEOUT, lambda job, release=release: release[job.id])
        assert starts_of(instance, f"{queue}+{POWER[1][0]}") == plain.starts, seed


@pytest.mark.parametrize("queue", ["easy", "conservative"])
def test_an_overtaking_jobs_boot_counts(queue):
    # j0 ends at 45. j2 would boot from 30 and end at 50, so it must wait. j1 gets its nodes at 45, and boots until 50.
    assert starts_of(FAULTS / "methods" / "backfill-boot.json", f"{queue}+timeout")["j1"] == 50


def test_no_job_starts_later_than_it_was_first_promised():
    starts = starts_of(FAULTS / "methods" / "conservative-promise.json", "conservative+always-on")
    assert list(starts.values()) == [0, 7, 17, 7, 15]
