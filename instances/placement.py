"""Instances of `placement`, with the servers of Lin et al. (2020)."""

from typing import Annotated, Any

import numpy as np
from pydantic import Field

from wattbound.core.errors import InputError
from wattbound.core.schema import Ints
from wattbound.core.steps import peak_overlap
from wattbound.instances.readers.hardware import Hardware, with_hardware
from wattbound.instances.readers.jobs import Columns, MaxRuntime, Start, Trace, Window, read_window
from wattbound.problems import placement

SERVER_KINDS: list[dict[str, float]] = [
    {"slots": 40, "knee": 0.6, "alpha": 0.5, "beta": 14},
    {"slots": 50, "knee": 0.65, "alpha": 0.65, "beta": 13},
    {"slots": 55, "knee": 0.7, "alpha": 0.75, "beta": 11},
    {"slots": 60, "knee": 0.75, "alpha": 0.85, "beta": 9},
]
_MEAN_LIFETIME = 100

StaticWatts = Annotated[float, Field(ge=0, description="What a server draws merely for holding a VM.")]


def generate(
    rng: np.random.Generator,
    *,
    servers: Annotated[int, Field(ge=1, le=10_000, description="Servers, of the paper's four kinds in turn.")] = 8,
    load: Annotated[float, Field(ge=0, le=2, description="The share of all slots in use, at the peak.")] = 0.9,
    static_watts: StaticWatts = 0,
    churn: Annotated[bool, Field(description="Let VMs come and go, with exponential lifetimes.")] = False,
    vms: Annotated[
        int | None, Field(ge=0, le=10**6, description="VMs (default: from --load; 2,000 with --churn).")
    ] = None,
    trace: Trace = None,
    start: Start = None,
    window: Window = 100_000,
    max_runtime: MaxRuntime = None,
    columns: Columns = None,
    hardware: Hardware = None,
) -> placement.Instance:
    """Virtual machines to place on servers whose power rises steeply past a knee."""
    cluster = [SERVER_KINDS[k % 4] | {"static_watts": static_watts} for k in range(servers)]
    cluster = with_hardware(hardware, placement.Instance, {"tick_s": 1, "servers": cluster, "vms": []}, "servers")[
        "servers"
    ]
    slots = int(sum(server["slots"] for server in cluster))
    peak = round(load * slots)
    meta: dict[str, Any] = {"notes": []}
    if trace is not None:
        if churn or vms is not None:
            raise InputError("--churn and --vms describe synthetic VMs. Leave them out, or leave out --trace.")
        log = read_window(trace, start, window, max_runtime, columns)
        begin = log.jobs.submit.to_numpy()
        end = (log.jobs.submit + log.jobs.run_time).to_numpy()
        ids = log.jobs.id.tolist()
        meta = log.meta | {"notes": log.notes}
    elif start is not None or columns or max_runtime:
        raise InputError(
            "--start, --columns and --max-runtime describe a job log. Give --trace too, or leave them out."
        )
    else:
        count = vms if vms is not None else 2000 if churn else peak
        begin, end = _churn(rng, count, peak) if churn else (np.zeros(count, int), np.ones(count, int))
        ids = [f"v{k}" for k in range(count)]
    meta["notes"].append(f"At the peak, {peak_overlap(begin, end):,} VMs want the {slots:,} slots.")
    listed = [{"id": name, "start": a, "end": b} for name, a, b in zip(ids, begin.tolist(), end.tolist(), strict=True)]
    return placement.Instance.parse(
        {"tick_s": 1, "servers": cluster, "vms": listed, "meta": meta}, "generate placement"
    )


def _churn(rng: np.random.Generator, count: int, peak: int) -> tuple[Ints, Ints]:
    """Poisson arrivals, over about the shortest span in which no more than `peak` VMs are alive at once."""
    share = np.sort(rng.random(count))
    life = np.ceil(rng.exponential(_MEAN_LIFETIME, count)).astype(int).clip(1)
    span = 1.0
    while peak_overlap(begin := (share * span).astype(int), begin + life) > max(peak, 1) and span < 1e10:
        span *= 1.02
    return begin, begin + life
