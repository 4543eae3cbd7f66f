"""A schedule of `batch` that Batsim made: its out_jobs.csv, and the out_pstate_changes.csv beside it."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from wattbound.core.errors import InputError
from wattbound.core.files import FilePath
from wattbound.core.schema import MAX_TICK, Fields, Ints
from wattbound.instances.readers.layouts import Columns, find_layout
from wattbound.instances.readers.rows import read_table
from wattbound.instances.readers.sheets import read_trace
from wattbound.instances.readers.table import Table
from wattbound.problems import batch

_JOBS: Columns = {
    "id": ["job id"],
    "start": ["starting time"],
    "seconds": ["execution time"],
    "machines": ["allocated resources", "allocated processors"],
}
_CHANGES: Columns = {"time": ["time"], "machines": ["machine id"], "state": ["new pstate"]}
# Batsim's power states for a machine that begins to shut down, and one that begins to boot.
_SHUTDOWN, _BOOT = -2, -1
# It prints the times of those changes to six significant digits.
_PRINTED = 1e-5
_MAX_MACHINE_USES = 20_000_000


class _Event(NamedTuple):
    """Something that takes some machines for `seconds` from `time`. `job` is None for a change of power `state`."""

    time: float
    seconds: float
    machines: Ints
    job: batch.Job | None
    state: int


def read_batsim_run(instance: batch.Instance, path: FilePath) -> Fields:
    """Each event begins in the tick that holds its time. If its machines were free then, and only rounding keeps them
    busy, it waits for them. So a valid schedule stays valid, and an invalid one stays invalid.
    """
    home = _homes(instance)
    events = [*_power_changes(Path(path), len(home)), *_runs(instance, Path(path), len(home))]
    zero = float((instance.meta or {}).get("start_s", 0))
    free_s = np.zeros(len(home))
    free_tick = np.zeros(len(home), np.int64)
    jobs, power = list[Fields](), list[Fields]()
    for event in sorted(events, key=lambda event: event.time):
        for index in np.unique(home[event.machines]).tolist():
            partition = instance.partitions[index]
            machines = event.machines[home[event.machines] == index]
            tick = int(round((event.time - zero) / instance.tick_s, 6))
            if free_s[machines].max() <= event.time * (1 + _PRINTED) + _PRINTED:
                tick = max(tick, int(free_tick[machines].max()))
            if event.job is None:
                ticks = (partition.boot if event.state == _BOOT else partition.shutdown).ticks
                # The instance has rounded its real length up, by less than a tick.
                seconds = max(ticks - 1, 0) * instance.tick_s
                count = len(machines)
                boots, shutdowns = (count, 0) if event.state == _BOOT else (0, count)
                power.append({"partition": index, "tick": tick, "boot": boots, "shutdown": shutdowns})
            else:
                level, ticks = _level(instance, event.job, partition, event.seconds, path)
                jobs.append({"id": event.job.id, "partition": index, "start": tick, "level": level})
                seconds = event.seconds
            free_s[machines] = event.time + seconds
            free_tick[machines] = tick + ticks
    return {"format": 1, "problem": "batch", "jobs": jobs, "power": power}


def _homes(instance: batch.Instance) -> Ints:
    """Each machine's partition: as `generate` found them in the platform, or else one partition after another."""
    sizes = [partition.nodes for partition in instance.partitions]
    with suppress(TypeError, ValueError):
        partitions, counts = np.array((instance.meta or {}).get("machines"), np.int64).T
        if counts.min() > 0 and np.array_equal(np.bincount(partitions.clip(max=len(sizes)), counts), sizes):
            return np.repeat(partitions, counts)
    return np.repeat(np.arange(len(sizes)), sizes)


def _level(
    instance: batch.Instance, job: batch.Job, partition: batch.Partition, seconds: float, path: FilePath
) -> tuple[int, int]:
    """The level at which the job takes as long as it did, and its ticks there."""
    work = job.work.get(partition.name, 1)
    real = seconds / instance.tick_s
    options = [(level, partition.duration(work, level)) for level in range(len(partition.levels))]
    level, ticks = min(options, key=lambda option: (abs(option[1] - real), -partition.levels[option[0]].pace))
    if abs(ticks - real) > 0.01 * real + ticks / work + 1:
        raise InputError(
            f'{path}: job "{job.id}" ran for {seconds:g} s, but takes {ticks * instance.tick_s:g} s in the instance. '
            "Is this a run of another workload?"
        )
    return level, ticks


def _table(path: Path, columns: Columns, machines: int) -> tuple[Table, list[Ints]]:
    sheet = read_trace(path)
    if (layout := find_layout(sheet.text, columns)) is None:
        names = ", ".join(
            str(aliases[0]).replace(" ", "_") for aliases in columns.values() if not isinstance(aliases, int)
        )
        raise InputError(f"{path}: has no header with Batsim's columns {names}. Is it Batsim's output?")
    table = read_table(sheet, str(path), layout, columns)
    lists = []
    uses = 0
    listed = table.cells.machines
    table.refuse("machines", ~listed.str.fullmatch(r"(\d{1,9}(-\d{1,9})?\b[ ,]*)*"), "is not a list such as 0-3 7.")
    for line, ranges in listed.items():
        spans = [(int(a), int(b or a) + 1) for a, b in re.findall(r"(\d+)(?:-(\d+))?", ranges)]
        if any(not a < b <= machines for a, b in spans):
            raise InputError(
                f"{path}: line {line} names a machine past the instance's last, {machines - 1}. Check --nodes."
            )
        if (uses := uses + sum(b - a for a, b in spans)) > _MAX_MACHINE_USES:
            raise InputError(f"{path}: names machines more than the limit of {_MAX_MACHINE_USES:,} times.")
        lists.append(np.unique(np.concatenate([np.arange(*span) for span in [(0, 0), *spans]])))
    return table, lists


def _numbers(table: Table, column: str, least: float = 0) -> list[float]:
    values = table.numbers(column)
    table.refuse(column, ~values.between(least, MAX_TICK), "is empty or out of range. Correct it.")
    return values.tolist()


def _runs(instance: batch.Instance, path: Path, machines: int) -> Iterator[_Event]:
    table, lists = _table(path, _JOBS, machines)
    known = {job.id: job for job in instance.jobs}
    for name, start, seconds, used in zip(
        table.cells.id, _numbers(table, "start"), _numbers(table, "seconds"), lists, strict=True
    ):
        bare = name.rpartition("!")[2]
        if (job := known.get(name) or known.get(bare) or known.get(f"j{bare}")) is None:
            raise InputError(
                f'{path}: the instance has no job "{name:.60}". Does its --window hold the whole workload?'
            )
        if len(used) != job.nodes:
            raise InputError(
                f'{path}: job "{name}" ran on {len(used)} machines, but needs {job.nodes} in the instance.'
            )
        yield _Event(start, seconds, used, job, 0)


def _power_changes(jobs: Path, machines: int) -> Iterator[_Event]:
    path = jobs.with_name("pstate_changes".join(jobs.name.rsplit("jobs", 1)))
    if path == jobs or not path.exists():
        raise InputError(
            f"{jobs}: has no out_pstate_changes.csv beside it, so it is not known when nodes were off. Batsim 5 writes "
            "that file with --trace-pstate-changes. If no node switched, save one with just the header "
            "time,machine_id,new_pstate."
        )
    table, lists = _table(path, _CHANGES, machines)
    changes = zip(_numbers(table, "time"), _numbers(table, "state", _SHUTDOWN), lists, strict=True)
    is_off = np.zeros(machines, bool)
    for time, state, changed in sorted(changes, key=lambda change: change[0]):
        if state in (_BOOT, _SHUTDOWN):
            # Batsim 4 writes the state of a boot for any switch to a computing state, even from another.
            yield _Event(time, 0, changed[is_off[changed]] if state == _BOOT else changed, None, int(state))
            is_off[changed] = state == _SHUTDOWN
