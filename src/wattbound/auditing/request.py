"""The steps from the options of an audit to its result."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from wattbound.auditing.busy_watts import settle_busy_watts
from wattbound.auditing.findings import Findings, Pricing, find
from wattbound.auditing.lever_rows import Levers
from wattbound.auditing.meter import MeterOptions, fit_watts, meter_error, read_meter
from wattbound.auditing.occupancy import RECORDED
from wattbound.auditing.policies import KWH, Weights
from wattbound.auditing.result import Audit
from wattbound.auditing.shedding import NOTICES_S, find_shedding
from wattbound.auditing.timeline import Scope, Timeline, read_timeline
from wattbound.core.errors import InputError, hearing_ctrl_c
from wattbound.core.garbage import collector_paused
from wattbound.core.schema import MAX_MACHINES
from wattbound.core.settings import Settings
from wattbound.core.steps import Steps
from wattbound.instances.cluster.holdings import with_counts
from wattbound.instances.cluster.notes import Notes
from wattbound.instances.cluster.tariffs import Signals, read_signals, signal_for
from wattbound.instances.readers.jobs import read_job_log
from wattbound.instances.readers.signals import Fill, Signal, Source, aligned
from wattbound.instances.readers.site import Node, Site, read_site
from wattbound.instances.readers.units import seconds_in

TIMEOUT_MINUTES = (0, 5, 15, 30, 60, 240)
_MAX_TIMEOUTS = 100
_MAX_MINUTES = 10**6
_MAX_LENGTHS = 20
# A year's figure from a shorter period than this is called rough.
_REPRESENTATIVE_S = 28 * 86_400


@dataclass(frozen=True)
class Request:
    """The options of `wattbound.audit`."""

    log: Path
    hardware: Path | None
    scope: Scope
    columns: str | None
    nodes: int | None
    cores_per_node: int | None
    gpus_per_node: int | None
    timeouts: Sequence[float]
    signals: Sequence[Source]
    signal_starts: Sequence[object]
    fill_gaps: Fill | None
    surcharge: float
    shifts: Sequence[str | float]
    shed: str | float | None
    notices: Sequence[str | float]
    meter: MeterOptions | None
    settings: Settings


def run_audit(request: Request) -> Audit:
    notes, zone = Notes(), request.scope.zone
    site = _site(request)
    timeouts = _timeouts(request)
    shifts = _lengths(request.shifts, "--shift")
    notices = _lengths(request.notices, "--notice") or NOTICES_S
    shed_s = None if request.shed is None else round(seconds_in(request.shed, "--shed"))
    tables = {str(source.kind): read_signals(source, site, zone) for source in request.signals}
    _require_sense(request, site, tables, shed_s)

    log = read_job_log(request.log, request.columns, zone)
    site = with_counts(site, log, request.cores_per_node, request.gpus_per_node)
    timeline = read_timeline(log, site, request.scope, notes)
    if log.unzoned or request.scope.down:
        notes.assumptions.append(
            f"Times that name no zone are taken as {zone}. If they are not, give --timezone. If only one file's are "
            'not, name its zone in its header, as in "time (Europe/Berlin)".'
        )
    if log.epoch is None:
        notes.assumptions.append("The log has no dates. In the rows, its second 0 is written as 1970-01-01 in UTC.")

    pue = site.pue or 1
    meter = request.meter and read_meter(request.meter, timeline)
    if meter and request.meter:
        fit_watts(meter, timeline, pue, request.meter.base_watts is not None, notes)
    settle_busy_watts(timeline.cluster, site.origin, notes)
    if not request.scope.whole_nodes:
        _drop_limits_on_unknown_gpus(timeline, notes)
    signals = {kind: _by_pool(table, timeline, request) for kind, table in tables.items()}
    currency = signals["price"][0].unit if "price" in signals and timeline.has_watts else None
    error = meter_error(meter, timeline, pue, notes) if meter else None
    pricing = Pricing(_weights(timeline, signals), pue, currency, error)
    _state_the_model(timeline, pue, signals, notes)

    findings = find(timeline, timeouts, pricing)
    with collector_paused():
        levers = _packing_and_levels(timeline, findings, timeouts, pricing, notes)
    if shed_s:
        levers.shed += find_shedding(timeline, findings, shed_s, notices, pue, notes)
    audit = Audit(timeline, pricing, findings, levers, meter, notes.warnings, notes.assumptions)
    return _with_shifts(audit, shifts, signals, request.settings) if shifts else audit


def _site(request: Request) -> Site:
    site = read_site(request.hardware, may_fit=request.meter is not None) if request.hardware else Site()
    if request.nodes is not None and not 1 <= request.nodes <= MAX_MACHINES:
        raise InputError(f"--nodes must be from 1 to {MAX_MACHINES:,}, not {request.nodes}.")
    if request.nodes and site.partitions:
        raise InputError(f"{site.origin}: gives the nodes of each partition, so --nodes does not apply. Leave it out.")
    return replace(site, size=request.nodes or site.size)


def _timeouts(request: Request) -> list[float]:
    timeouts = sorted({float(minutes) for minutes in request.timeouts})
    if not 0 < len(timeouts) <= _MAX_TIMEOUTS or not all(0 <= minutes <= _MAX_MINUTES for minutes in timeouts):
        raise InputError(f"--timeout takes minutes from 0 to {_MAX_MINUTES:,}, up to {_MAX_TIMEOUTS} times.")
    return timeouts


def _lengths(given: Sequence[str | float], option: str) -> list[int]:
    lengths = sorted({round(seconds_in(length, option)) for length in given})
    if len(lengths) > _MAX_LENGTHS:
        raise InputError(f"{option} can be given up to {_MAX_LENGTHS} times.")
    return lengths


def _require_sense(request: Request, site: Site, tables: Mapping[str, Signals], shed_s: int | None) -> None:
    for option, is_given in (("--shift", request.shifts), ("--shed", shed_s)):
        if is_given and not site.has_watts:
            raise InputError(f"{option} needs the nodes' watts. Give a site file with --hardware.")
    if request.meter and not site.has_watts:
        raise InputError("--meter shows only idle and busy watts. Give off_watts, boot and shutdown with --hardware.")
    if shed_s == 0 or (request.notices and not shed_s):
        raise InputError("Give --shed the length of an event, such as 3h. --notice is the warning before it.")
    if request.signal_starts and not any(signal.dated for table in tables.values() for signal in table.values()):
        raise InputError("--signal-start picks a date in a table of --price or --carbon. Give one, or leave it out.")
    if not abs(request.surcharge) < 1e12 or (request.surcharge and "price" not in tables):
        raise InputError("--surcharge is a fee per kWh that is added to --price. Give both, or neither.")


def _drop_limits_on_unknown_gpus(timeline: Timeline, notes: Notes) -> None:
    """What a power limit saves goes by the GPUs that were in use."""
    if timeline.cluster.runs.gpus.gt(0).any():
        return
    limited = [(pool, pool.node) for pool in timeline.pools if pool.node and pool.node.has_lower_gpu_limits]
    for pool, node in limited:
        top = node.top_level
        pool.node = replace(node, levels=(node.levels[top],), gpu_limits=(node.gpu_limits[top],))
    if limited:
        notes.warnings.append(
            "The log shows no job with a GPU, so what a power limit would save is not known. Export gres/gpu in "
            "AllocTRES, or name the column as in --columns THEIR_NAME=gpus. If each job used all the GPUs of its "
            "nodes, give --whole-nodes."
        )


def _by_pool(table: Signals, timeline: Timeline, request: Request) -> list[Signal]:
    """Each pool's signal, on the period's clock, and with any fees."""
    period = timeline.period
    begin = None if period.epoch is None else period.epoch + period.start
    on_the_clock = {}
    for column, signal in table.items():
        signal = aligned(signal, begin, period.seconds, request.signal_starts, period.zone, request.fill_gaps)
        if signal.kind == "price" and request.surcharge:
            note = f"Fees of {request.surcharge:g} {signal.unit} per kWh are added to the price."
            signal = replace(signal, values=signal.values + request.surcharge, notes=(*signal.notes, note))
        on_the_clock[column] = signal
    return [signal_for(on_the_clock, pool) for pool in timeline.pools]


def _weights(timeline: Timeline, signals: Mapping[str, list[Signal]]) -> list[Weights]:
    return [
        {KWH: Steps.constant(), **{kind: by_pool[index].steps for kind, by_pool in signals.items()}}
        if pool.node
        else {}
        for index, pool in enumerate(timeline.pools)
    ]


def _packing_and_levels(
    timeline: Timeline, findings: Findings, timeouts: Sequence[float], pricing: Pricing, notes: Notes
) -> Levers:
    levers = Levers()
    if not timeline.shares_nodes and not timeline.has_levels:
        return levers
    # The simulator takes a while to import, and an audit of whole nodes at one level has no use for it.
    from wattbound.auditing.packing import find_packing
    from wattbound.auditing.replay import Replay
    from wattbound.auditing.slowing import find_levels

    replay = Replay(timeline.cluster, timeline.period)
    if timeline.shares_nodes:
        levers.packed, levers.packed_policies = find_packing(timeline, replay, findings, timeouts, pricing, notes)
        notes.assumptions.append(
            "With packed placement, each job starts at its recorded time on the fullest nodes that have room in its "
            "partition, or waits for room. Its bound holds for any placement that delays no job."
        )
    if timeline.has_levels:
        levers.levels += find_levels(timeline, replay, findings, pricing, notes)
    return levers


def _with_shifts(audit: Audit, shifts: list[int], signals: Mapping[str, list[Signal]], settings: Settings) -> Audit:
    """Ctrl-C keeps all that is finished."""
    notes = Notes(audit.warnings, audit.assumptions)
    try:
        with hearing_ctrl_c():
            # The oracle takes a while to import, and most audits have no use for it.
            from wattbound.auditing.shifting import find_shifts

            for row in find_shifts(audit.timeline, shifts, signals, audit.pricing.pue, settings, notes):
                audit.shifts.append(row)
    except KeyboardInterrupt:
        notes.warnings.append("The search for what moving jobs could save was interrupted. All else is complete.")
        return replace(audit, interrupted=True)
    return audit


def _state_the_model(timeline: Timeline, pue: float, signals: Mapping[str, list[Signal]], notes: Notes) -> None:
    say = notes.assumptions.append
    say(
        "The comparison is with every node always on. If some are switched off already, part of the saving is yours "
        "already."
    )
    say(
        "Nodes are on at the period's start. Jobs keep their recorded times: one that waits for a boot delays no other."
    )
    pooled = "with pooled placement, any idle node of the partition serves, the last to fall idle first"
    if RECORDED in timeline.placements:
        say(
            f"A range spans two placements. With recorded placement, each job is on its real nodes; {pooled}. "
            "Slurm prefers nodes that are on, so expect something between the two."
        )
    else:
        say(f"The log names no nodes, so {pooled}. A real scheduler would save somewhat less.")
    if not timeline.has_watts:
        say("No watts or boot times are assumed, so a node counts as off from the moment that its time-out ends.")
        if signals:
            notes.warnings.append("With no watts, --price and --carbon weigh nothing. Give --hardware too.")
        return
    kinds: dict[Node | None, list[str]] = {}
    for pool in timeline.pools:
        kinds.setdefault(pool.node, []).append(pool.label)
    for node, labels in kinds.items():
        assert node is not None
        say(
            f"A node{'' if len(kinds) == 1 else ' of ' + ', '.join(labels)} draws {node.busy_watts:,.0f} W busy, "
            f"{node.idle_watts:g} W idle and {node.off_watts:g} W off. It boots in {node.boot.ticks} s at "
            f"{node.boot.watts:g} W, and shuts down in {node.shutdown.ticks} s at {node.shutdown.watts:g} W."
        )
    say(
        "The waits are those under the lines for slurm.conf: a node does not boot until its SuspendTimeout is over, "
        "and any number switch at once. Slurm's own polling adds up to about a minute to each wait."
    )
    say(
        f"All energy is multiplied by a PUE of {pue:g}, as if cooling fell in step with the nodes' draw."
        if pue != 1
        else "Only the nodes are counted: no cooling, network or storage. For overheads, give pue in the site file."
    )
    say("No boot fails, and switching wears nothing out. Weigh the boots yourself.")
    notes.assumptions += dict.fromkeys(note for by_pool in signals.values() for one in by_pool for note in one.notes)
    if signals:
        say("Each second's energy is weighed by the price or carbon then in force. The optimum is that in kWh.")
    rough = " From a period of under four weeks, that is rough." if timeline.period.seconds < _REPRESENTATIVE_S else ""
    say(f"The figures for a year suppose that it is all like this period.{rough}")
