"""A synthetic Slurm log and its site file, for the demo and for benchmarks."""

import heapq
from pathlib import Path

import numpy as np

SITE = """busy_watts = 520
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
busy_watts = 1900
idle_watts = 420
boot = { ticks = 300, watts = 600 }
shutdown = { watts = 430 }
"""
_FIRST_DAY = np.datetime64("2025-03-03T00:00:00")
_GPU_SHARE, _LOAD = 1 / 8, {"cpu": 0.7, "gpu": 0.4}
_WIDTHS, _WIDTH_CHANCES = (1, 2, 4, 8), (0.72, 0.14, 0.1, 0.04)
_RUN_TIME_SPREAD = 1.3


def write_sample(
    folder: Path, *, nodes: int = 64, jobs: int = 6000, days: int = 28, seed: int = 0
) -> tuple[Path, Path]:
    """The paths of the log and the site file. Jobs come mostly in working hours, and start first come, first served."""
    rng, gpus = np.random.default_rng(seed), round(nodes * _GPU_SHARE)
    hours = np.arange(24 * days)
    rate = np.where((hours % 24 >= 8) & (hours % 24 < 19), 2.5, 1) * np.where(hours // 24 % 7 < 5, 1, 0.35)
    lines = ["JobID|Partition|Submit|Start|End|NodeList"]
    for name, size in (("cpu", nodes - gpus), ("gpu", gpus)):
        count = round(jobs * size / nodes)
        submit = np.sort(3600 * rng.choice(hours, count, p=rate / rate.sum()) + rng.integers(3600, size=count))
        width = rng.choice(_WIDTHS, count, p=_WIDTH_CHANCES).clip(max=max(size // 4, 1))
        seconds = rng.lognormal(0, _RUN_TIME_SPREAD, count).clip(max=20)
        seconds = np.ceil(seconds * _LOAD[name] * size * days * 86_400 / (seconds @ width)).astype(int)
        start, hosts = _first_come(submit.tolist(), width.tolist(), seconds.tolist(), size)
        times = (np.datetime_as_string(_FIRST_DAY + np.array(part)) for part in (submit, start, start + seconds))
        for own, *moments in zip(hosts, *times, strict=True):
            listed = ",".join(f"{node + 1:04}" for node in own)
            lines.append(
                f"{len(lines)}|{name}|{'|'.join(moments)}|{name[0]}{f'[{listed}]' if len(own) > 1 else listed}"
            )
    (log := folder / "sample-jobs.txt").write_text("\n".join(lines) + "\n")
    (site := folder / "sample-site.toml").write_text(SITE % (nodes - gpus, gpus))
    return log, site


def _first_come(
    submit: list[int], width: list[int], seconds: list[int], size: int
) -> tuple[list[int], list[list[int]]]:
    """Each job's start, and its nodes: the free ones with the lowest numbers."""
    free, running, now = list(range(size)), list[tuple[int, int]](), 0
    starts, hosts = [], []
    for submitted, wanted, length in zip(submit, width, seconds, strict=True):
        now = max(now, submitted)
        while running and (running[0][0] <= now or len(free) < wanted):
            end, node = heapq.heappop(running)
            now = max(now, end)
            heapq.heappush(free, node)
        starts.append(now)
        hosts.append([heapq.heappop(free) for _ in range(wanted)])
        for node in hosts[-1]:
            heapq.heappush(running, (now + length, node))
    return starts, hosts
