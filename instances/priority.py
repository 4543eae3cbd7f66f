"""Instances of `priority`, on the paper's two virtual machines."""

from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from wattbound.core.errors import InputError
from wattbound.instances.readers.hardware import Hardware, with_hardware
from wattbound.instances.readers.jobs import Columns, MaxRuntime, Start, Trace, Window, read_window
from wattbound.problems import priority

_SLOW = 11_000
# The speeds and watts are the paper's. It gives no prices.
_KINDS: list[dict[str, float]] = [
    {"speed": 2 * _SLOW, "busy_watts": 95, "idle_watts": 48},
    {"speed": _SLOW, "busy_watts": 95, "idle_watts": 48},
]
_MEAN_SECONDS = 10


def generate(
    rng: np.random.Generator,
    *,
    trace: Trace = None,
    start: Start = None,
    window: Window = 100_000,
    max_runtime: MaxRuntime = None,
    columns: Columns = None,
    hardware: Hardware = None,
    tasks: Annotated[int | None, Field(ge=0, le=10**6, description="Synthetic tasks to draw (default: 15).")] = None,
    load: Annotated[float, Field(ge=1e-3, description="The share of all speed that synthetic tasks ask for.")] = 0.8,
    processors: Annotated[int, Field(ge=1, le=1000, description="Processors, fast and slow in turn.")] = 2,
    cores: Annotated[int, Field(ge=1, le=10_000, description="Cores in each.")] = 1,
    sites: Annotated[int, Field(ge=1, description="Sites, which take pairs of processors in turn.")] = 1,
    fast_price: Annotated[float, Field(ge=0, description="A second on a fast processor. A slow one costs 1.")] = 3,
    objective: Annotated[Literal["energy", "cost"], Field(description="What to minimise.")] = "energy",
) -> priority.Instance:
    """Tasks of high, medium and low priority, on fast and slow processors."""
    kinds = [_KINDS[0] | {"price_per_s": fast_price}, _KINDS[1] | {"price_per_s": 1}]
    machines = [kinds[k % 2] | {"cores": cores, "site": k // 2 % sites} for k in range(processors)]
    fields: dict[str, Any] = {"tick_s": 1, "objective": objective, "processors": machines, "tasks": []}
    fields = with_hardware(hardware, priority.Instance, fields, "processors")
    meta = dict[str, Any]()
    if trace is not None:
        if tasks is not None:
            raise InputError("--tasks describes synthetic tasks. Leave it out, or leave out --trace.")
        log = read_window(trace, start, window, max_runtime, columns)
        jobs, meta = log.jobs, log.meta | {"notes": log.notes}
        ids = jobs.id.tolist()
        arrival = jobs.submit.to_numpy()
        length = _SLOW * jobs.run_time.to_numpy()
        used = (jobs.run_time / jobs.requested.where(jobs.requested > 0)).to_numpy()
        level = np.select([used >= 0.7, used <= 0.2], ["high", "low"], "medium")
    else:
        if start is not None or columns or max_runtime:
            raise InputError(
                "--start, --columns and --max-runtime describe a job log. Give --trace, or leave them out."
            )
        count = 15 if tasks is None else tasks
        speed = sum(machine["speed"] * machine["cores"] for machine in fields["processors"])
        ids = [f"t{k}" for k in range(count)]
        length = rng.integers(_SLOW, (2 * _MEAN_SECONDS - 1) * _SLOW, count)
        arrival = np.cumsum(rng.exponential(_MEAN_SECONDS * _SLOW / (load * speed), count)).astype(np.int64)
        level = rng.choice(list(priority.WEIGHTS), count)
    rows = zip(ids, arrival.tolist(), length.tolist(), level.tolist(), strict=True)
    listed = [{"id": name, "arrival": a, "length": size, "priority": p} for name, a, size, p in rows]
    return priority.Instance.parse(fields | {"tasks": listed, "meta": meta}, "generate priority")
