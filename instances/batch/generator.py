"""The options of `generate batch`, and the steps from them to an instance."""

from collections import Counter
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import Field

from wattbound.core.errors import InputError
from wattbound.core.schema import MAX_MACHINES, MAX_TICK, column
from wattbound.heuristics.batch.methods import simulate
from wattbound.instances.batch import service, workload
from wattbound.instances.batch.assembly import Assembly
from wattbound.instances.batch.hardware import read_hardware, with_default_nodes
from wattbound.instances.batch.opening import from_time_zero, with_started_jobs
from wattbound.instances.batch.power_cap import read_power_caps
from wattbound.instances.batch.tariff import SPARE_S, daily_wave, tariff_fields
from wattbound.instances.cluster.holdings import with_counts
from wattbound.instances.cluster.notes import Notes
from wattbound.instances.cluster.pools import Pool
from wattbound.instances.cluster.tariffs import Signals, read_signals, signal_for
from wattbound.instances.readers.batsim import is_workload, read_workload
from wattbound.instances.readers.dates import as_date, moment, zone_of
from wattbound.instances.readers.jobs import Columns, Start, read_job_log, reasons
from wattbound.instances.readers.signals import Fill, Signal, aligned, read_signal, sources, starts_of
from wattbound.instances.readers.simgrid import is_platform, machine_order
from wattbound.instances.readers.units import seconds_in
from wattbound.problems import batch
from wattbound.problems.batch.hardware import PowerCaps
from wattbound.problems.batch.model import MAX_INTENSITY

_SYNTHETIC_JOBS = 400
_Size = Annotated[int | None, Field(ge=1, le=MAX_MACHINES)]
_Length = str | float
_NOTHING_FITS = (
    "Check --nodes and --cores-per-node, and any --power-cap. That is in watts, for all running jobs, and a table's "
    "last value holds for ever."
)


def generate(
    rng: np.random.Generator,
    *,
    trace: Annotated[Path | None, Field(description="A job log with widths, or a Batsim workload.")] = None,
    start: Start = None,
    window: Annotated[_Length, Field(description="How long jobs arrive for, in seconds or like 36h.")] = "7d",
    warm_up: Annotated[_Length, Field(description="How long a log with no starts runs before the window.")] = "2d",
    slack: Annotated[
        _Length, Field(description="How long a job may wait, like 12h; 6h:2h,24h gives 6 h to jobs of up to 2 h.")
    ] = "0",
    estimates: Annotated[
        service.Estimates | None, Field(description="The requested times (default: the log's, or else drawn).")
    ] = None,
    restart: Annotated[_Length | None, Field(description="Lets jobs pause, at this cost in run time, like 5m.")] = None,
    nodes: Annotated[_Size, Field(description="The cluster's size (default: the log's).")] = None,
    cores_per_node: Annotated[_Size, Field(description="The cores of a node. Smaller jobs share one.")] = None,
    gpus_per_node: Annotated[_Size, Field(description="The GPUs of a node. Smaller jobs share one.")] = None,
    whole_nodes: Annotated[bool, Field(description="Round every job up to whole nodes, which it has alone.")] = False,
    anywhere: Annotated[bool, Field(description="Let a job run in any partition that fits it.")] = False,
    tick: Annotated[float, Field(ge=1e-6, le=86_400, description="Seconds in a tick.")] = 1,
    hardware: Annotated[Path | None, Field(description="A site file, or a SimGrid platform (.xml).")] = None,
    intensity: Annotated[
        float | None, Field(ge=0, le=MAX_INTENSITY, description="Every job's share of the watts above idle.")
    ] = None,
    power_cap: Annotated[
        Path | float | None, Field(description="The most watts for all running jobs, or a table of time and watts.")
    ] = None,
    price: Annotated[Path | float | None, Field(description="A table of time and price, or one price per kWh.")] = None,
    price_unit: Annotated[str | None, Field(description="Such as EUR/MWh, where the header does not say.")] = None,
    price_column: Annotated[str | None, Field(description="The column of prices, where there are several.")] = None,
    carbon: Annotated[Path | float | None, Field(description="A table of time and intensity, or gCO2 per kWh.")] = None,
    carbon_unit: Annotated[str | None, Field(description="Such as kg/kWh, where it is not g/kWh.")] = None,
    carbon_column: Annotated[
        str | None, Field(description="The column of intensities, where there are several.")
    ] = None,
    forecast_column: Annotated[
        str | None, Field(description="The column that online methods see in place of future values.")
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
    found = Notes()
    notes = found.assumptions
    zone = zone_of(timezone)
    span = workload.Window(start, seconds_in(window, "--window"), seconds_in(warm_up, "--warm-up"), zone)
    classes = service.slack_classes(slack)
    if not 1 <= round(span.seconds / tick) <= MAX_TICK / 2 or max(classes).slack_s / tick > MAX_TICK / 2:
        raise InputError(f"--window must be at least one --tick, and it and --slack at most {MAX_TICK // 2:,} ticks.")
    site = read_hardware(hardware, nodes, notes)

    given = sources((price, price_unit, price_column), (carbon, carbon_unit, carbon_column), time_column)
    if len(given) + daily_carbon > 1:
        raise InputError("An instance has one tariff. Give only one of --price, --carbon and --daily-carbon.")
    signals = read_signals(given[0], site, zone) if given else {}
    cap = _as_cap(power_cap)
    has_dates = isinstance(cap, Path) or any(signal.dated for signal in signals.values())
    if (surcharge and not signals) or (signal_start is not None and not has_dates):
        raise InputError(
            "--signal-start and --surcharge describe a table of --price or --carbon. Give one, or leave them out."
        )
    if forecast_column and not (signals.keys() == {None} and len(signals[None].times) > 1):
        raise InputError(
            "--forecast-column needs a table of --price or --carbon, and nodes with no column of their own."
        )
    forecast = read_signal(given[0]._replace(column=forecast_column), zone) if forecast_column else None

    if trace is not None and jobs is None:
        log = read_workload(trace) if is_workload(trace) else read_job_log(trace, columns, zone)
        load = workload.from_log(log, with_counts(site, log, cores_per_node, gpus_per_node), span, whole_nodes, found)
    elif trace is None and start is None and not (columns or cores_per_node or gpus_per_node):
        load = workload.synthetic(rng, _SYNTHETIC_JOBS if jobs is None else jobs, site, span.seconds)
    else:
        raise InputError(
            "--jobs draws synthetic jobs, and --start, --columns, --cores-per-node and --gpus-per-node describe a "
            "--trace. Give one kind."
        )

    pue = site.pue or 1
    limit: float | PowerCaps | None = None
    if isinstance(cap, Path):
        zeros = [moment(one, "--signal-start", zone) for one in starts_of(signal_start)]
        zeros += [] if load.unix_start is None else [load.unix_start]
        limit = read_power_caps(cap, zeros, span.seconds, tick, pue, zone)
    elif cap:
        limit = pue * cap
    pools = with_default_nodes(load.pools, notes)
    restart_s = None if restart is None else seconds_in(restart, "--restart")
    assembly = Assembly(str(trace or "generate batch"), pools, tick, pue, limit, anywhere, intensity, restart_s)
    dropped = Counter(load.dropped)
    listed = load.jobs.assign(
        requested=service.requests(load.jobs, estimates, rng.spawn(1)[0], notes),
        slack=service.slacks(load.jobs, classes, notes),
    )
    listed = from_time_zero(listed, assembly, dropped, notes) if trace else listed.assign(running=False)
    instance = assembly.instance(with_started_jobs(listed, assembly, notes), span.seconds, dropped, notes)
    if len(listed) and not instance.jobs:
        raise InputError(f"{assembly.origin}: no job is left: {reasons(+dropped)}. {_NOTHING_FITS}")

    if signals or daily_carbon:
        needed_s = max(_last_end(instance) * tick, span.seconds)

        def on_the_clock(signal: Signal) -> Signal:
            return aligned(signal, load.unix_start, needed_s, starts_of(signal_start), zone, fill_gaps)

        signals = {name: on_the_clock(signal) for name, signal in signals.items()}
        signals = signals or {None: daily_wave(rng, needed_s + SPARE_S)}
        forecast = forecast and on_the_clock(forecast)
        instance = _with_tariffs(instance, pools, signals, forecast, needed_s + SPARE_S, surcharge, notes)
    counts = {"start_s": load.start_s, "kept": len(instance.jobs), "dropped": dict(+dropped)}
    for zero in {signal.zero for signal in signals.values() if signal.zero is not None}:
        counts["signal_start"] = as_date(zero, zone).replace(" ", "T").removesuffix("T00:00:00")
    if hardware and is_platform(hardware) and len(pools) > 1:
        counts["machines"] = machine_order(site)
    all_notes = [*_load_notes(instance, +dropped), *found.warnings, *dict.fromkeys(notes)]
    return instance.replace(meta={**counts, "notes": all_notes})


def _as_cap(given: Path | float | None) -> Path | float | None:
    """On the command line, a number looks like the name of a file."""
    try:
        watts = float(str(given))
    except ValueError:
        return given
    if not 0 < watts < np.inf:
        raise InputError(f"--power-cap must be above 0 watts, not {given}.")
    return watts


def _last_end(instance: batch.Instance) -> float:
    """The tick at which the last job ends under EASY, plus the longest slack."""
    ends = simulate(instance, "easy", None).schedule().end
    return float(ends.max(initial=0) + column(instance.jobs, "slack").max(initial=0))


def _with_tariffs(
    instance: batch.Instance,
    pools: list[Pool],
    signals: Signals,
    forecast: Signal | None,
    seconds: float,
    surcharge: float,
    notes: list[str],
) -> batch.Instance:
    """The signal under None is the instance's tariff. A partition that names a column has its own."""
    tariffs = {}
    for name, signal in signals.items():
        seen = forecast if name is None else None
        notes += signal.notes
        notes += [f"The forecast: {note}" for note in seen.notes] if seen else []
        tariffs[id(signal)] = tariff_fields(signal, seconds, instance.tick_s, surcharge, notes, seen)
    common = signals.get(None)
    partitions = []
    for partition, pool in zip(instance.partitions, pools, strict=True):
        signal = common if common and len(signals) == 1 else signal_for(signals, pool)
        partitions.append(partition if signal is common else dict(partition) | {"tariff": tariffs[id(signal)]})
    return instance.replace(partitions=partitions, tariff=tariffs.get(id(common)))


def _load_notes(instance: batch.Instance, dropped: Counter[str]) -> list[str]:
    size = sum(partition.nodes for partition in instance.partitions)
    modes = batch.mode_table(instance)
    fastest = modes.first[:-1]
    node_ticks = float(modes.held_nodes[fastest] @ modes.ticks[fastest])
    left_out = f"; left out: {reasons(dropped)}" if dropped else ""
    return [
        f"Kept {len(instance.jobs):,} jobs, on {size:,} nodes{left_out}.",
        f"Their work would fill {node_ticks / size / instance.horizon:.0%} of the window. Nothing arrives after it, "
        "which flatters delay, so results give the share of work that runs past it.",
    ]
