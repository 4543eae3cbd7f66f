"""A synthetic Slurm log of a cluster with shared nodes and GPUs, and its site file, for the demo and for benchmarks."""

import heapq
from pathlib import Path
from typing import NamedTuple

import numpy as np

from wattbound.core.schema import Ints

SITE = """cores = 64
busy_watts = 520
idle_watts = 150
off_watts = 10
boot = { ticks = 240, watts = 280 }
shutdown = { ticks = 30, watts = 160 }
pue = 1.3

[[partitions]]
name = "cpu"
nodes = "c[0001-%04d]"

[[partitions]]
name = "gpu"
nodes = "g[0001-%04d]"
gpus = 8
busy_watts = 1924
idle_watts = 420
boot = { ticks = 300, watts = 600 }
shutdown = { watts = 430 }
levels = [{ name = "250 W a GPU", speed = 100, gpu_watts = 132 }, { name = "175 W a GPU", speed = 94, gpu_watts = 94 }]
"""
_FIRST_DAY = np.datetime64("2025-03-03T00:00:00")
_GPU_SHARE = 1 / 8
_LOAD = {"cpu": 0.55, "gpu": 0.4}
# A node has so many slots, each of so many cores, and of one GPU if it has any.
_SLOTS, _SLOT_CORES = 8, 8
# The slots that a job takes in all, and the chance of each.
_SIZES = (1, 2, 4, 8, 16, 32)
_SIZE_CHANCES = (0.5, 0.2, 0.12, 0.12, 0.04, 0.02)
_RUN_TIME_SPREAD = 1.3


class _Jobs(NamedTuple):
    """Each takes so many `slots` on each of its `nodes`."""

    submit: Ints
    seconds: Ints
    nodes: Ints
    slots: Ints


def write_sample(
    folder: Path, *, nodes: int = 64, jobs: int = 6000, days: int = 28, seed: int = 0
) -> tuple[Path, Path]:
    """The paths of the log and the site file."""
    rng = np.random.default_rng(seed)
    sizes = {"gpu": round(nodes * _GPU_SHARE)}
    sizes["cpu"] = nodes - sizes["gpu"]
    lines = ["JobID|Partition|Submit|Start|End|AllocTRES|NodeList"]
    for name, size in sizes.items():
        drawn = _drawn(rng, round(jobs * size / nodes), size, days, _LOAD[name])
        start, hosts = _first_come(drawn, size)
        times = (np.datetime_as_string(_FIRST_DAY + part) for part in (drawn.submit, start, start + drawn.seconds))
        for held, slots, *moments in zip(hosts, (drawn.nodes * drawn.slots).tolist(), *times, strict=True):
            gpus = f",gres/gpu={slots}" if name == "gpu" else ""
            listed = ",".join(f"{name[0]}{node + 1:04}" for node in held)
            lines.append(f"{len(lines)}|{name}|{'|'.join(moments)}|cpu={slots * _SLOT_CORES}{gpus}|{listed}")
    (log := folder / "sample-jobs.txt").write_text("\n".join(lines) + "\n")
    (site := folder / "sample-site.toml").write_text(SITE % (sizes["cpu"], sizes["gpu"]))
    return log, site


def _drawn(rng: np.random.Generator, count: int, size: int, days: int, load: float) -> _Jobs:
    """Jobs come mostly in working hours."""
    hours = np.arange(24 * days)
    rate = np.where((hours % 24 >= 8) & (hours % 24 < 19), 2.5, 1) * np.where(hours // 24 % 7 < 5, 1, 0.35)
    submit = np.sort(3600 * rng.choice(hours, count, p=rate / rate.sum()) + rng.integers(3600, size=count))
    slots = rng.choice(_SIZES, count, p=_SIZE_CHANCES).clip(max=_SLOTS * max(size // 4, 1))
    lengths = rng.lognormal(0, _RUN_TIME_SPREAD, count).clip(max=20)
    seconds = np.ceil(lengths * load * size * _SLOTS * days * 86_400 / (lengths @ slots)).astype(np.int64)
    return _Jobs(submit, seconds, -(-slots // _SLOTS), slots.clip(max=_SLOTS))


def _first_come(jobs: _Jobs, size: int) -> tuple[Ints, list[list[int]]]:
    """Each job's start, and its nodes. They are taken in turn from those with room, which spreads the jobs out."""
    free = np.full(size, _SLOTS)
    running: list[tuple[int, int, int]] = []
    now = 0
    starts, hosts = [], []
    for number, (submit, seconds, nodes, slots) in enumerate(np.column_stack(jobs).tolist()):
        now = max(now, submit)
        while running and (running[0][0] <= now or np.count_nonzero(free >= slots) < nodes):
            end, node, released = heapq.heappop(running)
            now = max(now, end)
            free[node] += released
        # Most small jobs keep to nodes that are in use, so that large ones find empty nodes.
        with_room = np.flatnonzero(free >= slots)
        in_use = with_room[free[with_room] < _SLOTS]
        choices = in_use if len(in_use) and number % 4 else with_room
        chosen = np.sort(choices.take(range(number % len(choices), number % len(choices) + nodes), mode="wrap"))
        free[chosen] -= slots
        starts.append(now)
        hosts.append(chosen.tolist())
        for node in hosts[-1]:
            heapq.heappush(running, (now + seconds, node, slots))
    return np.array(starts, np.int64), hosts
