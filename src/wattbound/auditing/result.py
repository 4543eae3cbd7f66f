"""A finished audit, and the steps that make one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from wattbound.auditing import advice
from wattbound.auditing.cluster import Cluster, read_cluster
from wattbound.auditing.findings import AuditRow, Findings, find
from wattbound.auditing.notes import Notes
from wattbound.core.errors import InputError
from wattbound.core.schema import MAX_MACHINES
from wattbound.core.settings import Settings
from wattbound.instances.readers.dates import zone_of
from wattbound.instances.readers.jobs import read_job_log
from wattbound.instances.readers.signals import Fill, Signal, Source, aligned, read_signal
from wattbound.instances.readers.site import Node, Site, read_site
from wattbound.instances.readers.units import seconds_in

if TYPE_CHECKING:
    from wattbound.auditing.shifting import ShiftRow

TIMEOUT_MINUTES = (0, 5, 15, 30, 60, 240)
_MAX_TIMEOUTS, _MAX_MINUTES, _MAX_SHIFTS = 100, 10**6, 20
# A year's figure from a shorter period than this is called rough.
_REPRESENTATIVE_S = 28 * 86_400


@dataclass(frozen=True)
class Request:
    """The options of `wattbound.audit`."""

    log: Path
    hardware: Path | None
    bounds: tuple[object, object]
    timezone: str | None
    columns: str | None
    nodes: int | None
    cores_per_node: int | None
    down: Path | None
    timeouts: Sequence[float]
    signals: Sequence[Source]
    signal_starts: Sequence[object]
    fill_gaps: Fill | None
    started_at_submit: bool
    shifts: Sequence[str | float]
    settings: Settings


@dataclass(frozen=True)
class Audit:
    """What switching idle nodes off would have saved, and `shifts` what moving jobs could add.

    `rows` are those of `--json`, and `table` is them as a frame.
    """

    cluster: Cluster
    findings: Findings
    shifts: "list[ShiftRow]"
    warnings: list[str]
    assumptions: list[str]

    @property
    def rows(self) -> "list[AuditRow | ShiftRow]":
        return [*self.findings.rows, *self.shifts]

    @cached_property
    def table(self) -> pd.DataFrame:
        return pd.DataFrame(self.rows)

    @property
    def summary(self) -> list[str]:
        """The finding, in a few sentences."""
        return [*advice.summary(self.cluster, self.findings), *advice.moving_jobs(self.shifts)]

    @property
    def slurm_conf(self) -> list[str]:
        """The lines that set the recommended time-outs; none, if the nodes are best left on."""
        return advice.slurm_conf(self.cluster, self.findings)

    @property
    def site_template(self) -> list[str]:
        """The lines of a site file to fill in; none, if the audit had watts."""
        return [] if self.cluster.pools[0].node else advice.site_template(self.cluster.pools)


def run_audit(request: Request) -> Audit:
    notes, zone, timeouts = Notes(), zone_of(request.timezone), sorted({float(minutes) for minutes in request.timeouts})
    if not 0 < len(timeouts) <= _MAX_TIMEOUTS or not all(0 <= minutes <= _MAX_MINUTES for minutes in timeouts):
        raise InputError(f"--timeout takes minutes from 0 to {_MAX_MINUTES:,}, up to {_MAX_TIMEOUTS} times.")
    site, signals = _site(request), [read_signal(source, zone) for source in request.signals]
    shifts = sorted({round(seconds_in(shift, "--shift")) for shift in request.shifts})
    if len(shifts) > _MAX_SHIFTS:
        raise InputError(f"--shift can be given up to {_MAX_SHIFTS} times.")
    if shifts and not site.has_watts:
        raise InputError("--shift needs the nodes' watts. Give a site file with --hardware.")
    if request.signal_starts and not any(signal.dated for signal in signals):
        raise InputError("--signal-start picks a date in a table of --price or --carbon. Give one, or leave it out.")
    log = read_job_log(request.log, request.columns, zone)
    cluster = read_cluster(
        log, site, request.bounds, zone, request.cores_per_node, request.down, request.started_at_submit, notes
    )
    period = cluster.period
    if log.unzoned or request.down:
        notes.assumptions.append(f"Times that name no zone are taken as {zone}. If they are not, give --timezone.")
    if log.epoch is None:
        notes.assumptions.append("The log has no dates. In the rows, its second 0 is written as 1970-01-01 in UTC.")
    begin = None if log.epoch is None else log.epoch + period.start
    weights = {
        str(one.kind): aligned(one, begin, period.seconds, request.signal_starts, zone, request.fill_gaps)
        for one in signals
    }
    _state_the_model(cluster, site, weights, notes)
    findings, moved = find(cluster, timeouts, weights, site.pue or 1), []
    if shifts:
        # The oracle takes a while to import, and most audits have no use for it.
        from wattbound.auditing.shifting import find_shifts

        moved = find_shifts(cluster, shifts, weights, site.pue or 1, request.settings, notes)
    return Audit(cluster, findings, moved, notes.warnings, notes.assumptions)


def _site(request: Request) -> Site:
    site = read_site(request.hardware) if request.hardware else Site()
    for option, value in (("--nodes", request.nodes), ("--cores-per-node", request.cores_per_node)):
        if value is not None and not 1 <= value <= MAX_MACHINES:
            raise InputError(f"{option} must be from 1 to {MAX_MACHINES:,}, not {value}.")
    if request.nodes and site.partitions:
        raise InputError(f"{site.origin}: gives the nodes of each partition, so --nodes does not apply. Leave it out.")
    return replace(site, size=request.nodes or site.size)


def _state_the_model(cluster: Cluster, site: Site, signals: Mapping[str, Signal], notes: Notes) -> None:
    say = notes.assumptions.append
    say(
        "The comparison is with every node always on. If some are switched off already, part of the saving is yours "
        "already."
    )
    say(
        "Nodes are on at the period's start. Jobs keep their recorded times: one that waits for a boot delays no other."
    )
    pooled = "with pooled placement, any idle node of the partition serves, the last to fall idle first"
    if "recorded" in cluster.placements:
        say(
            f"A range spans two placements. With recorded placement, each job is on its real nodes; {pooled}. "
            "Slurm prefers nodes that are on, so expect something between the two."
        )
    else:
        say(f"The log names no nodes, so {pooled}. A real scheduler would save somewhat less.")
    if not site.has_watts:
        say("No watts or boot times are assumed, so a node counts as off from the moment that its time-out ends.")
        if signals:
            notes.warnings.append("With no watts, --price and --carbon weigh nothing. Give --hardware too.")
        return
    kinds: dict[Node | None, list[str]] = {}
    for pool in cluster.pools:
        kinds.setdefault(pool.node, []).append(pool.label)
    for node, labels in kinds.items():
        assert node is not None
        say(
            f"A node{'' if len(kinds) == 1 else ' of ' + ', '.join(labels)} draws {node.busy_watts:,.0f} W busy, "
            f"{node.idle_watts:g} W idle and {node.off_watts:g} W off. It boots in {node.boot.seconds} s at "
            f"{node.boot.watts:g} W, and shuts down in {node.shutdown.seconds} s at {node.shutdown.watts:g} W."
        )
    say(
        f"All energy is multiplied by a PUE of {site.pue:g}, as if cooling fell in step with the nodes' draw."
        if site.pue and site.pue != 1
        else "Only the nodes are counted: no cooling, network or storage. For overheads, give pue in the site file."
    )
    say("No boot fails, and switching wears nothing out. Weigh the boots yourself.")
    notes.assumptions += [note for signal in signals.values() for note in signal.notes]
    if signals:
        say("Each second's energy is weighed by the price or carbon then in force. The optimum is that in kWh.")
    rough = " From a period of under four weeks, that is rough." if cluster.period.seconds < _REPRESENTATIVE_S else ""
    say(f"The figures for a year suppose that it is all like this period.{rough}")
