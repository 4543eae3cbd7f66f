"""Tiny `batch` instances, with odd hardware too, and a search that shares nothing with the oracles."""

import math
from collections.abc import Iterator
from functools import cache, partial
from itertools import combinations, product
from typing import Any, NamedTuple

import numpy as np

from wattbound.bench.tiny.bans import NO_BAN, Ban
from wattbound.problems import batch

Fields = dict[str, Any]


def draw(rng: np.random.Generator) -> tuple[batch.Instance, float]:
    def partition(name: str) -> Fields:
        nodes = int(rng.integers(1, 4))
        off = float(rng.choice([0, 0, 10]))
        idle = float(rng.choice([100, 100, 10, 30.5]))
        levels = rng.permutation([(1000, 60), (2000, 110), (3000, 300)])[: rng.integers(1, 3)]
        return {
            "name": name,
            "nodes": nodes,
            "initially_on": rng.integers(0, nodes + 1),
            "levels": [{"mhz": mhz, "watts": idle + rng.choice([above, above, 0])} for mhz, above in levels],
            "idle_watts": idle,
            "off_watts": off,
            "boot": {"ticks": rng.integers(0, 3), "watts": rng.choice([250, 120, 10])},
            "shutdown": {"ticks": rng.integers(0, 3), "watts": rng.choice([120, 10])},
        }

    partitions = [partition(name) for name in ("cpu", "gpu")[: rng.integers(1, 3)]]
    jobs: list[Fields] = []
    for index in range(rng.integers(0, 4)):
        named = [partitions[k] for k in rng.permutation(range(len(partitions)))[: rng.integers(1, 3)]]
        jobs.append(
            {
                "id": f"j{index}",
                "submit": rng.integers(0, 6),
                "nodes": rng.integers(1, named[0]["nodes"] + 1),
                "work": {one["name"]: rng.integers(1, 3) for one in named},
                "requested": rng.integers(1, 5),
                "slack": rng.integers(0, 5),
                "intensity": rng.choice([1, 1, 0.5, 0, 1.3]),
            }
        )
    tariff = _tariff(rng)
    fields: Fields = {
        "tick_s": rng.choice([1, 0.5, 600]),
        "horizon": rng.integers(0, 9),
        "partitions": partitions,
        "tariff": tariff if rng.random() < 0.7 else None,
        "power_cap_watts": rng.choice([420, 800]) if rng.random() < 0.3 else None,
        "jobs": jobs,
    }
    limit = int(rng.choice([0, 0, 1, 3]))
    for add in (_add_shared_nodes, _add_sites, _add_changing_caps, _add_started_job, _add_pauses):
        if rng.random() > 0.7:
            add(fields, rng)
    return batch.Instance.parse(fields, "tiny"), limit


def _steps(rng: np.random.Generator) -> list[int]:
    return sorted({0, *rng.integers(0, 10, rng.integers(0, 4)).tolist()})


def _tariff(rng: np.random.Generator) -> Fields:
    steps = _steps(rng)
    return {"unit": "gCO2", "ticks": steps, "values": rng.choice([0, 40, 100, 400, 0.003], len(steps)).astype(float)}


def _add_shared_nodes(fields: Fields, rng: np.random.Generator) -> None:
    for partition in fields["partitions"]:
        share = rng.choice([0.75, 0.25, 1])
        partition["resources"] = [
            {"name": "gpus", "count": rng.choice([2, 3]), "share": share},
            {"name": "cores", "count": 4, "share": rng.choice([1 - share, 0])},
        ]
        if rng.random() > 0.7:
            partition["levels"][0]["shares"] = [0.5, 0.25]
    for job in fields["jobs"]:
        needs = {"gpus": rng.choice([1, 1, 2]), "cores": rng.integers(1, 4)}
        job["needs"] = {name: need for name, need in needs.items() if rng.random() < 0.6} or None


def _add_sites(fields: Fields, rng: np.random.Generator) -> None:
    fields["tariff"] = fields["tariff"] or _tariff(rng)
    fields["partitions"][-1]["tariff"] = _tariff(rng)
    for job in fields["jobs"]:
        job["sensitivity"] = rng.choice([100, 40, 0])


def _add_changing_caps(fields: Fields, rng: np.random.Generator) -> None:
    steps = _steps(rng)
    fields["power_cap_watts"] = None
    fields["power_caps"] = {"ticks": steps, "watts": [[None, 800, 420, 150][rng.integers(4)] for _ in steps]}


def _add_started_job(fields: Fields, rng: np.random.Generator) -> None:
    for job in fields["jobs"][: rng.integers(1, 3)]:
        job["started"] = True
        if job.get("needs") and rng.random() < 0.7:
            job["recorded_hosts"] = (rng.choice([0, 5]) + np.arange(job["nodes"])).tolist()


def _add_pauses(fields: Fields, rng: np.random.Generator) -> None:
    """These jobs do not slow down, as a long one has too many ways to pause."""
    for job in fields["jobs"][:2]:
        job["restart"] = rng.choice([0, 1])
        job["sensitivity"] = 0
        job["work"] = {name: work + job["restart"] for name, work in job["work"].items()}


class _Run(NamedTuple):
    """One way to run a job. Its `watts` and its `cost` leave out the idle draw of any nodes that it shares."""

    cost: float
    job: batch.Job
    partition: int
    ticks: frozenset[int]
    watts: float
    late: int
    hosts: tuple[int, ...] = ()


def optimum(instance: batch.Instance, limit: float, ban: Ban = NO_BAN) -> float:
    """Every partition, level, host and set of ticks of every job, and for each load every way to switch the nodes."""
    partitions = instance.partitions
    end = _last_useful_tick(instance, ban)
    prices = [_by_tick(one.ticks, one.values, end) if one else [1.0] * end for one in instance.tariffs]
    changing = instance.power_caps
    caps = _by_tick(changing.ticks, changing.watts, end) if changing else [instance.power_cap_watts] * end
    switching = [
        cache(partial(_cheapest_switching, partition, price=price, horizon=instance.horizon, ban=ban))
        for partition, price in zip(partitions, prices, strict=True)
    ]
    choices = [
        sorted(_runs(instance, index, prices, limit, ban), key=lambda run: run.cost)
        for index in range(len(instance.jobs))
    ]
    kept = {label for job in instance.jobs if job.started for label in job.recorded_hosts or ()}
    best = math.inf

    def place(placed: list[_Run], cost: float) -> None:
        nonlocal best
        if len(placed) == len(choices):
            for index, (partition, price) in enumerate(zip(partitions, prices, strict=True)):
                whole, shared = zip(*(_held(placed, index, tick) for tick in range(end)), strict=True)
                cost += partition.idle_watts * sum(nodes * value for nodes, value in zip(shared, price, strict=True))
                cost += switching[index](tuple(map(sum, zip(whole, shared, strict=True))))
            best = min(best, cost)
            return
        late = sum(run.late for run in placed)
        labels = kept.union(*(run.hosts for run in placed))
        for run in choices[len(placed)]:
            for hosts in _hosts(run.job, labels) if late + run.late <= limit and cost + run.cost < best else ():
                more = [*placed, run._replace(hosts=hosts)]
                if all(_is_allowed(instance, more, tick, caps[tick]) for tick in run.ticks):
                    place(more, cost + run.cost)

    place([], 0.0)
    return best * instance.tick_s / (3.6e6 if instance.tariffs[0] else 1)


def _last_useful_tick(instance: batch.Instance, ban: Ban) -> int:
    """Once nothing changes any more, there is time to boot and then to run the jobs one after another."""
    partitions = instance.partitions
    steps = [one.ticks[-1] for one in (*instance.tariffs, instance.power_caps) if one]
    settled = max([instance.horizon, ban.last_tick, *steps, *(job.submit for job in instance.jobs)])
    slowest = sum(
        max(_ticks(job, one, level) for one in partitions if one.name in job.work for level in one.levels)
        + (job.restart or 0)
        for job in instance.jobs
    )
    return settled + slowest + max(one.boot.ticks + one.shutdown.ticks for one in partitions) + 1


def _by_tick(ticks: tuple[int, ...], values: tuple[Any, ...], end: int) -> list[Any]:
    return [values[sum(tick <= now for tick in ticks) - 1] for now in range(end)]


def _ticks(job: batch.Job, partition: batch.Partition, level: batch.Level) -> int:
    work = job.work[partition.name]
    top = max(one.pace for one in partition.levels)
    return work + math.ceil(work * job.sensitivity * (top - level.pace) / (100 * level.pace))


def _runs(instance: batch.Instance, index: int, prices: list[list[float]], limit: float, ban: Ban) -> Iterator[_Run]:
    job = instance.jobs[index]
    due = job.submit + min(job.work.values()) + job.slack
    end = int(min(len(prices[0]), due + limit))
    for place, partition in enumerate(instance.partitions):
        counts = {resource.name: resource.count for resource in partition.resources}
        if partition.name not in job.work or not counts.keys() >= (job.needs or {}).keys():
            continue
        for number, level in enumerate(partition.levels):
            watts = job.intensity * (level.watts - partition.idle_watts)
            if job.needs:
                shares = dict(zip(counts, level.shares or [one.share for one in partition.resources], strict=True))
                watts *= sum(shares[name] * need / counts[name] for name, need in job.needs.items())
            watts = job.nodes * (watts if job.needs else watts + partition.idle_watts)
            for start in [job.submit] if job.started else range(job.submit, end):
                if not ban.forbids(index, start, number):
                    for ticks in _tick_sets(start, _ticks(job, partition, level), job.restart, 1, end):
                        cost = watts * sum(prices[place][tick] for tick in ticks)
                        yield _Run(cost, job, place, frozenset(ticks), watts, max(ticks[-1] + 1 - due, 0))


def _tick_sets(start: int, left: int, restart: int | None, shortest: int, end: int) -> Iterator[list[int]]:
    """Each way to run from `start`. A stint after a pause that only restarts the job is of no use, and is left out."""
    if start + left <= end:
        yield list(range(start, start + left))
    if restart is not None:
        for stint in range(shortest, left):
            for resumed in range(start + stint + 1, end):
                for rest in _tick_sets(resumed, left - stint + restart, restart, restart + 1, end):
                    yield [*range(start, start + stint), *rest]


def _hosts(job: batch.Job, labels: set[int]) -> Iterator[tuple[int, ...]]:
    """Any of the labels so far, and new ones for the rest."""
    if not job.needs:
        yield ()
    elif job.started and job.recorded_hosts:
        yield job.recorded_hosts
    else:
        unused = max(labels, default=-1) + 1
        for new in range(job.nodes + 1):
            for old in combinations(sorted(labels), job.nodes - new):
                yield *old, *range(unused, unused + new)


def _held(placed: list[_Run], partition: int, tick: int) -> tuple[int, int]:
    """The nodes that jobs hold whole, and those that they share."""
    running = [run for run in placed if run.partition == partition and tick in run.ticks]
    return sum(run.job.nodes for run in running if not run.hosts), len({one for run in running for one in run.hosts})


def _is_allowed(instance: batch.Instance, placed: list[_Run], tick: int, cap: float | None) -> bool:
    running = [run for run in placed if tick in run.ticks]
    watts = sum(run.watts for run in running)
    for index, partition in enumerate(instance.partitions):
        whole, shared = _held(running, index, tick)
        watts += shared * partition.idle_watts
        if whole + shared > partition.nodes:
            return False
        for resource, host in product(partition.resources, {one for run in running for one in run.hosts}):
            tenants = [run.job.needs or {} for run in running if run.partition == index and host in run.hosts]
            if sum(needs.get(resource.name, 0) for needs in tenants) > resource.count:
                return False
    return cap is None or watts <= cap + 1e-6


def _cheapest_switching(
    partition: batch.Partition, load: tuple[int, ...], price: list[float], horizon: int, ban: Ban
) -> float:
    """A state is the nodes that are on, and those that began to boot and to shut down in each recent tick."""
    states = {(partition.initially_on, (0,) * partition.boot.ticks, (0,) * partition.shutdown.ticks): 0.0}
    for now, busy in enumerate(load):
        following: dict[tuple[int, tuple[int, ...], tuple[int, ...]], float] = {}
        for ((was_on, was_booting, was_stopping), cost), boots, shutdowns in product(
            states.items(), range(partition.nodes + 1), range(partition.nodes + 1)
        ):
            if (boots and now in ban.boots) or (shutdowns and now in ban.shutdowns):
                continue
            ready, *booting = *was_booting, boots
            _, *stopping = *was_stopping, shutdowns
            on = was_on + ready - shutdowns
            if on >= busy and (off := partition.nodes - on - sum(booting) - sum(stopping)) >= 0:
                watts = (
                    (on - busy) * partition.idle_watts
                    + off * partition.off_watts
                    + sum(booting) * partition.boot.watts
                    + sum(stopping) * partition.shutdown.watts
                )
                state = on, tuple(booting), tuple(stopping)
                following[state] = min(following.get(state, math.inf), cost + watts * price[now] * (now < horizon))
        states = following
    return min(states.values(), default=math.inf)
