"""The cluster's metered watts: fitting a node's idle and busy watts to them, and checking the audit against them."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from wattbound.auditing.findings import draw_under
from wattbound.auditing.occupancy import summed
from wattbound.auditing.policies import ALWAYS_ON
from wattbound.auditing.timeline import Timeline
from wattbound.core.errors import InputError
from wattbound.core.schema import Flags, Floats
from wattbound.core.steps import Steps
from wattbound.instances.cluster.notes import Notes
from wattbound.instances.readers.dates import moment
from wattbound.instances.readers.power import read_watts
from wattbound.instances.readers.site import NOMINAL_MHZ, require_sense
from wattbound.problems.batch.hardware import Level

# The period is compared in so many equal stretches.
BINS = 360
# A reading holds for at most so many of the meter's usual steps.
_LONGEST_STEPS = 3
# The share of a stretch, and of each half of the period, for which there must be readings.
_LEAST_COVER = 0.5
# To tell busy watts from idle ones, the load must vary by this share of the nodes.
_LEAST_SPREAD = 0.01
# A greater error than this earns a warning.
_TOLERANCE = 0.05


class MeterOptions(NamedTuple):
    """`base_watts` is what else the meter measures, if that is known."""

    path: Path
    columns: str | None
    start: object
    base_watts: float | None


@dataclass(frozen=True)
class Meter:
    """The mean `watts`, less the base, between each two `edges`. They are NaN where there are too few readings."""

    origin: str
    edges: Floats
    watts: Floats

    def half(self, second: bool) -> Flags:
        return ~np.isnan(self.watts) & ((np.arange(BINS) >= BINS // 2) == second)


def read_meter(options: MeterOptions, timeline: Timeline) -> Meter:
    period = timeline.period
    times, watts, is_dated = read_watts(options.path, period.zone, options.columns)
    if is_dated and options.start is None and period.epoch is not None:
        times = times - period.epoch
    elif options.start is not None:
        times = times - is_dated * times[0] + moment(options.start, "--meter-start", period.zone, period.epoch or 0)
    elif is_dated or period.epoch is not None:
        raise InputError(
            f"{options.path}: only one of the meter and the log has dates. Give --meter-start: the moment on the log's "
            "clock at which the meter's times begin."
        )
    # No cluster draws nothing, so a reading of 0 is one that failed.
    is_reading = watts > 0
    times = times[is_reading] - period.start
    watts = watts[is_reading] - (options.base_watts or 0)
    if len(times) < 2:
        raise InputError(f"{options.path}: has fewer than two readings.")
    until = np.minimum(np.append(times[1:], np.inf), times + _LONGEST_STEPS * np.median(np.diff(times)))
    changes = np.append(-np.inf, np.column_stack([times, until]))
    edges = np.linspace(0, period.seconds, BINS + 1)
    drawn, cover = (
        Steps(changes.clip(-1), np.append(0, np.column_stack([values, np.zeros(len(times))]))).means(edges)
        for values in (watts, np.ones(len(times)))
    )
    meter = Meter(str(options.path), edges, drawn / np.where(cover >= _LEAST_COVER, cover, np.nan))
    covered = [meter.half(second).sum() / (BINS / 2) for second in (False, True)]
    if min(covered) < _LEAST_COVER:
        first, last = (period.shown(period.start + second) for second in (times[0], times[-1]))
        raise InputError(
            f"{options.path}: its readings, from {first} to {last}, miss too much of the period, which is from "
            f"{period.shown(period.start)} to {period.shown(period.end)}. They cover {covered[0]:.0%} of its first "
            f"half and {covered[1]:.0%} of its second, and each needs {_LEAST_COVER:.0%}. Look for holes in them, and "
            "check the unit of their times, --meter-start, --from and --to."
        )
    return meter


def fit_watts(meter: Meter, timeline: Timeline, pue: float, has_base: bool, notes: Notes) -> None:
    """Fills in the idle and busy watts that the site file leaves out, by least squares on the first half."""
    nodes = [pool.node for pool in timeline.pools if pool.node]
    if not any(math.isnan(node.idle_watts) or not node.levels for node in nodes):
        return
    if len({(pool.node, *sorted((pool.counts | pool.resources).items())) for pool in timeline.pools}) > 1:
        raise InputError(
            f"{meter.origin}: one meter cannot tell unlike partitions apart. Give their idle_watts and busy_watts."
        )
    node, first = nodes[0], meter.half(second=False)
    size = sum(pool.size for pool in timeline.pools)
    load = summed([(1, one.load) for one in timeline.activities]).means(meter.edges)[first]
    down = summed([(1, one.occupancy.down.steps) for one in timeline.activities]).means(meter.edges)[first]
    terms = np.column_stack([size - down - load, load])
    watts = np.array([node.idle_watts, node.busy_watts or math.nan])
    is_fitted = np.isnan(watts)
    if (is_fitted.all() and load.std() < _LEAST_SPREAD * size) or not terms[:, is_fitted].any(axis=0).all():
        raise InputError(
            f"{meter.origin}: the load varies too little to fit the watts. Give idle_watts and busy_watts."
        )
    unexplained = meter.watts[first] / pue - terms[:, ~is_fitted] @ watts[~is_fitted]
    watts[is_fitted] = np.linalg.lstsq(terms[:, is_fitted], unexplained)[0]
    idle_watts, busy_watts = watts.round(1).tolist()
    levels = node.levels or (Level(mhz=NOMINAL_MHZ, watts=max(busy_watts, 0)),)
    fitted = require_sense(replace(node, idle_watts=idle_watts, levels=levels), f"{meter.origin}: as fitted to it")
    for pool in timeline.pools:
        pool.node = fitted
    which = " and ".join(np.array(["idle", "busy"])[is_fitted])
    notes.assumptions.append(f"A node's {which} watts are fitted to the meter, on the first half of the period.")
    if is_fitted[0] and not has_base:
        notes.warnings.append(
            "The savings are upper limits, as storage or switches on the same meter pass for idle nodes. Give their "
            "watts as --meter-base."
        )


def meter_error(meter: Meter, timeline: Timeline, pue: float, notes: Notes) -> float:
    """By what share the audit's kWh with every node on exceed the meter's, on the second half."""
    second = meter.half(second=True)
    modelled = pue * draw_under(timeline, [ALWAYS_ON] * len(timeline.pools)).means(meter.edges)
    if not meter.watts[second].sum() > 0:
        raise InputError(f"{meter.origin}: shows no load above --meter-base in the second half of the period.")
    error = float(modelled[second].sum() / meter.watts[second].sum() - 1)
    (notes.warnings if abs(error) > _TOLERANCE else notes.assumptions).append(
        f"On the second half of the period, the energy with every node on is {abs(error):.1%} "
        f"{'above' if error > 0 else 'below'} the meter's."
        + (" The meter is taken to include the overheads that the PUE stands for." if pue != 1 else "")
    )
    return error
