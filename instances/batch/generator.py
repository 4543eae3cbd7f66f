"""The options of `generate batch`, and the steps from them to an instance."""

from collections import Counter
from pathlib import Path
from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import Field

from wattbound.core.errors import InputError
from wattbound.core.schema import MAX_MACHINES, MAX_TICK, Fields
from wattbound.heuristics.batch.methods import simulate
from wattbound.instances.batch import workload
from wattbound.instances.batch.hardware import partition_fields, partitions_of, read_hardware
from wattbound.instances.batch.tariff import SPARE_S, daily_wave, tariff_fields
from wattbound.instances.readers.dates import zone_of
from wattbound.instances.readers.jobs import Columns, Start, reasons
from wattbound.instances.readers.signals import Fill, aligned, read_signal, sources, starts_of
from wattbound.instances.readers.simgrid import is_platform, machine_order
from wattbound.instances.readers.site import Partition
from wattbound.instances.readers.units import seconds_in
from wattbound.problems import batch
from wattbound.problems.batch.model import MAX_INTENSITY

_SYNTHETIC_JOBS, _SYNTHETIC_NODES = 400, 64
_Size = Annotated[int | None, Field(ge=1, le=MAX_MACHINES)]


def generate(
    rng: np.random.Generator,
    *,
    trace: Annotated[Path | None, Field(description="A job log with widths, or a Batsim workload.")] = None,
    start: Start = None,
    window: Annotated[str | float, Field(description="How long jobs arrive for, in seconds or like 36h.")] = "7d",
    slack: Annotated[str | float, Field(description="How long a job may wait without being late, like 12h.")] = "0",
    nodes: Annotated[_Size, Field(description="The cluster's size (default: the log's).")] = None,
    cores_per_node: Annotated[_Size, Field(description="Turns a log's processors into whole nodes.")] = None,
    tick: Annotated[float, Field(ge=1e-6, le=86_400, description="Seconds in a tick.")] = 1,
    hardware: Annotated[Path | None, Field(description="A site file, or a SimGrid platform (.xml).")] = None,
    intensity: Annotated[
        float | None, Field(ge=0, le=MAX_INTENSITY, description="Every job's share of the watts above idle.")
    ] = None,
    power_cap: Annotated[float | None, Field(gt=0, description="The most watts for all running jobs.")] = None,
    price: Annotated[Path | float | None, Field(description="A table of time and price, or one price per kWh.")] = None,
    price_unit: Annotated[str | None, Field(description="Such as EUR/MWh, where the header does not say.")] = None,
    price_column: Annotated[str | None, Field(description="The column of prices, where there are several.")] = None,
    carbon: Annotated[Path | float | None, Field(description="A table of time and intensity, or gCO2 per kWh.")] = None,
    carbon_unit: Annotated[str | None, Field(description="Such as kg/kWh, where it is not g/kWh.")] = None,
    carbon_column: Annotated[
        str | None, Field(description="The column of intensities, where there are several.")
    ] = None,
    daily_carbon: Annotated[bool, Field(description="Use a made-up daily wave of carbon intensity.")] = False,
    signal_start: Annotated[object, Field(description="The date in the table that stands for tick 0.")] = None,
    time_column: Annotated[
        str | None, Field(description="That table's column of times, where it is not clear.")
    ] = None,
    fill_gaps: Annotated[Fill | None, Field(description="What stands in where the table has gaps.")] = None,
    surcharge: Annotated[float, Field(ge=-1e12, le=1e12, description="Fees to add to the signal, per kWh.")] = 0,
    timezone: Annotated[str | None, Field(description="Of times that name none (default: UTC).")] = None,
    columns: Columns = None,
    jobs: Annotated[int | None, Field(ge=0, le=10**6, description="Synthetic jobs to draw (default: 400).")] = None,
) -> batch.Instance:
    """Parallel jobs on a cluster, under a tariff of prices or carbon, and perhaps a power cap."""
    notes, zone, origin = list[str](), zone_of(timezone), str(trace or "generate batch")
    window_s, slack_s = seconds_in(window, "--window"), seconds_in(slack, "--slack")
    signals = [
        read_signal(one, zone)
        for one in sources((price, price_unit, price_column), (carbon, carbon_unit, carbon_column), time_column)
    ]
    if len(signals) + daily_carbon > 1:
        raise InputError("An instance has one tariff. Give only one of --price, --carbon and --daily-carbon.")
    if (surcharge and not signals) or (signal_start is not None and not any(signal.dated for signal in signals)):
        raise InputError(
            "--signal-start and --surcharge describe a table of --price or --carbon. Give one, or leave them out."
        )
    site = read_hardware(hardware, nodes, notes)
    if trace is not None and jobs is None:
        load = workload.from_log(trace, start, window_s, columns, zone, cores_per_node, notes)
    elif trace is None and start is None and not columns and not cores_per_node:
        size = sum(partition.size for partition in partitions_of(site, _SYNTHETIC_NODES))
        load = workload.synthetic(rng, _SYNTHETIC_JOBS if jobs is None else jobs, size, window_s)
    else:
        raise InputError(
            "--jobs draws synthetic jobs, and --start, --columns and --cores-per-node describe a --trace. Give one "
            "kind."
        )
    partitions, pue = partitions_of(site, load.size), site.pue or 1
    if not partitions[0].size:
        raise InputError(f"{origin}: does not show the cluster's size. Give --nodes.")
    if not 1 <= round(window_s / tick) <= MAX_TICK / 2 or slack_s / tick > MAX_TICK / 2:
        raise InputError(f"--window must be at least one --tick, and it and --slack at most {MAX_TICK // 2:,} ticks.")
    dropped = Counter(load.dropped)
    fields: Fields = {
        "tick_s": tick,
        "horizon": round(window_s / tick),
        "partitions": [partition_fields(p.name, p.size, p.node, tick, pue, p.never_off) for p in partitions if p.node],
        "power_cap_watts": power_cap and pue * power_cap,
        "jobs": _job_fields(load.jobs, partitions, tick, int(round(slack_s / tick, 6)), intensity, dropped, notes),
    }
    instance = _under_the_cap(batch.Instance.parse(fields, origin), dropped, origin)
    ends = simulate(instance, "easy", None).state.jobs["end"]
    needed_s = max(float(ends.max(initial=0)) * tick + slack_s, window_s)
    signals = [aligned(one, load.unix_start, needed_s, starts_of(signal_start), zone, fill_gaps) for one in signals]
    for signal in signals or [daily_wave(rng, needed_s + SPARE_S)] * daily_carbon:
        notes += signal.notes
        instance = instance.replace(tariff=tariff_fields(signal, needed_s + SPARE_S, tick, surcharge, notes))
    size = sum(partition.size for partition in partitions)
    kept = f"Kept {len(instance.jobs):,} jobs, on {size:,} nodes" + (
        f"; left out: {reasons(+dropped)}." if +dropped else "."
    )
    counts = {"start_s": load.start_s, "kept": len(instance.jobs), "dropped": dict(+dropped)}
    if hardware and is_platform(hardware) and len(partitions) > 1:
        counts["machines"] = machine_order(site)
    return instance.replace(meta={**counts, "notes": [kept, *_load_notes(instance, size), *notes]})


def _job_fields(
    jobs: pd.DataFrame,
    partitions: tuple[Partition, ...],
    tick_s: float,
    slack: int,
    intensity: float | None,
    dropped: Counter[str],
    notes: list[str],
) -> list[Fields]:
    """A job runs in the partition that the log names, if the hardware has it, and else in any that is large enough.

    Moments round down to a tick, and lengths to the nearest one.
    """
    moments = {name: np.floor((jobs[name] / tick_s).round(6)) for name in ("submit", "start")}
    lengths = {name: np.floor(jobs[name] / tick_s + 0.5).clip(lower=1) for name in ("run_time", "requested")}
    by_name, listed, measured = {partition.name: partition for partition in partitions}, list[Fields](), 0
    for job in jobs.assign(**moments, **lengths).to_dict("records"):
        named = [by_name[job["partition"]]] if job["partition"] in by_name else partitions
        if not (fitting := [partition for partition in named if job["nodes"] <= partition.size]):
            dropped["wider than its partition" if len(named) < len(partitions) else "wider than every partition"] += 1
            continue
        own, node = intensity, fitting[0].node
        if own is None and job["watts"] > 0 and node and node.busy_watts and node.busy_watts > node.idle_watts:
            own = round(
                min(max((job["watts"] - node.idle_watts) / (node.busy_watts - node.idle_watts), 0), MAX_INTENSITY), 4
            )
            measured += 1
        listed.append(
            {
                "id": job["id"],
                "submit": int(job["submit"]),
                "nodes": int(job["nodes"]),
                "work": {partition.name: int(job["run_time"]) for partition in fitting},
                "requested": int(min(job["requested"], MAX_TICK)),
                "slack": 0 if job["running"] else slack,
                "intensity": 1 if own is None else own,
                "recorded_start": None if pd.isna(job["start"]) else int(job["start"]),
            }
        )
    if measured:
        notes.append(f"The intensity of {measured:,} jobs comes from their measured energy.")
    if len(jobs) and not listed:
        raise InputError("Every job is wider than the cluster. Check --nodes and --cores-per-node.")
    return listed


def _under_the_cap(instance: batch.Instance, dropped: Counter[str], origin: str) -> batch.Instance:
    fits = np.diff(batch.mode_table(instance).first) > 0
    if fits.all():
        return instance
    if not fits.any():
        raise InputError(f"{origin}: each job alone draws more than --power-cap. It is in watts, for all running jobs.")
    dropped["over the power cap even alone"] += int((~fits).sum())
    return instance.replace(jobs=[job for job, kept in zip(instance.jobs, fits, strict=True) if kept])


def _load_notes(instance: batch.Instance, size: int) -> list[str]:
    node_ticks = sum(job.nodes * min(job.work.values()) for job in instance.jobs)
    return [
        f"Their work would fill {node_ticks / size / instance.horizon:.0%} of the window. Nothing arrives after it, "
        "which flatters delay, so results give the share of work that runs past it."
    ]
