"""Instances of `dvfs`, from a job log or a synthetic arrival process."""

from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from wattbound.core.errors import InputError
from wattbound.core.schema import MAX_MACHINES, Ints
from wattbound.instances.readers.hardware import Hardware, with_hardware
from wattbound.instances.readers.jobs import Columns, MaxRuntime, Start, Trace, Window, read_window
from wattbound.problems import dvfs
from wattbound.problems.dvfs.demand import servers_needed

# The paper's AMD Athlon server (its Table 1), and its transition figures.
PAPER_HARDWARE: dict[str, Any] = {
    "levels": [
        {"mhz": mhz, "watts": watts}
        for mhz, watts in [(800, 55.1), (1500, 68.1), (2000, 88.9), (2700, 141.3), (3000, 174.1)]
    ],
    "idle_watts": 53,
    "off_watts": 0,
    "boot": {"ticks": 20, "watts": 110},
    "shutdown": {"ticks": 10, "watts": 90},
}
_SECONDS_PER_SYNTHETIC_TASK = 50


def generate(
    rng: np.random.Generator,
    *,
    trace: Trace = None,
    start: Start = None,
    window: Annotated[Window | None, Field(description="Seconds of arrivals (default: 100,000, or 50 a task).")] = None,
    max_runtime: MaxRuntime = None,
    tasks: Annotated[int | None, Field(ge=0, le=10**6, description="Synthetic tasks to draw (default: 100).")] = None,
    arrivals: Annotated[
        Literal["poisson", "diurnal", "bursty"], Field(description="How synthetic tasks arrive.")
    ] = "poisson",
    servers: Annotated[int | None, Field(ge=1, le=MAX_MACHINES, description="Servers (default: 100).")] = None,
    period: Annotated[int | None, Field(ge=1, description="Seconds between online decisions (default: 10).")] = None,
    columns: Columns = None,
    hardware: Hardware = None,
) -> dvfs.Instance:
    """Tasks with deadlines, on servers that scale their frequency and switch on and off."""
    fields: dict[str, Any] = {
        "tick_s": 1,
        "horizon": 0,
        "period": period or 10,
        "servers": servers or 100,
    }
    fields = with_hardware(
        hardware, dvfs.Instance, {**fields, **PAPER_HARDWARE, "initially_on": 0, "tasks": []}, *PAPER_HARDWARE
    )
    cluster = dvfs.Instance.parse(fields, "generate dvfs")
    if trace is not None:
        if tasks is not None or arrivals != "poisson":
            raise InputError("--tasks and --arrivals describe synthetic tasks. Leave them out, or leave out --trace.")
        window = window or 100_000
        log = read_window(trace, start, window, max_runtime, columns)
        ids = log.jobs.id.tolist()
        submit = log.jobs.submit.to_numpy()
        work = log.jobs.run_time.to_numpy()
        slack = log.jobs.slack.to_numpy()
        meta = log.meta
        notes = log.notes
        if given := np.count_nonzero(~np.isnan(slack)):
            notes.append(f"{given:,} deadlines are the log's own, and {len(ids) - given:,} are drawn.")
    else:
        if start is not None or columns:
            raise InputError("--start and --columns describe a job log. Give --trace too, or leave them out.")
        count = 100 if tasks is None else tasks
        window = window or _SECONDS_PER_SYNTHETIC_TASK * max(count, 1)
        ids = [f"t{index}" for index in range(count)]
        submit = _arrival_times(rng, arrivals, count, window)
        work = np.ceil(rng.lognormal(np.log(60), 1.0, count)).clip(1, max_runtime or 600).astype(np.int64)
        slack = np.full(count, np.nan)
        meta = {}
        notes = []

    # The shift lets a cold cluster boot before the first arrival.
    arrival = submit + cluster.boot.ticks
    drawn = work * (1 + rng.uniform(0, 5, len(ids)))
    deadline = arrival + np.floor(np.where(np.isnan(slack), drawn, slack)).astype(np.int64)
    rows = zip(ids, arrival.tolist(), work.tolist(), deadline.tolist(), strict=True)
    listed = [{"id": name, "arrival": a, "work": w, "deadline": d} for name, a, w, d in rows]
    instance = dvfs.Instance.parse(
        {**fields, "horizon": window + cluster.boot.ticks, "tasks": listed}, str(trace or "generate dvfs")
    )
    return instance.replace(meta=meta | _remarks(instance, notes))


def _arrival_times(rng: np.random.Generator, pattern: str, count: int, window: int) -> Ints:
    if pattern == "poisson":
        share = rng.random(count)
    elif pattern == "diurnal":
        # One day spans the window, and the rate at noon is nine times that at midnight.
        day = np.linspace(0, 1, 1001)
        share = np.interp(rng.random(count), day - 0.8 * np.sin(2 * np.pi * day) / (2 * np.pi), day)
    else:
        bursts = rng.random(count // 10 + 1)
        share = (rng.choice(bursts, count) + rng.exponential(15 / window, count)) % 1
    return np.sort((share * window).astype(np.int64))


def _remarks(instance: dvfs.Instance, notes: list[str]) -> dict[str, Any]:
    tasks = dvfs.task_arrays(instance)
    seen = -(-tasks.arrival // instance.period) * instance.period
    late = int(np.sum(seen + tasks.ticks.min(axis=1) > tasks.deadline))
    notes = [*notes, f"The period of {instance.period} s alone makes {late:,} tasks late for every online method."]
    needed = servers_needed(instance)
    if needed > instance.servers:
        notes.append(f"Meeting every deadline needs at least {needed:,} servers, and there are {instance.servers:,}.")
    return {"late_by_period": late, "servers_needed_at_least": needed, "notes": notes}
