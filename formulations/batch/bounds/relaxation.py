"""The Lagrangian bound of `batch`. `dual_ascent.py` finds the multipliers, and any are valid.

The rows "a resource's demand ≤ its supply" and the service limit are relaxed. Each job then takes its cheapest
partition, level and start alone. Each node earns the prices of all its resources while it is on, and takes its cheapest
life. Their sum, less what the other rows refund, is a bound. See docs/bounds/batch.md.
"""

import math
from typing import NamedTuple

import numpy as np

from wattbound.core.kernel import leaf
from wattbound.core.rounding import margin
from wattbound.core.schema import Floats, Ints, float_column
from wattbound.core.ticks import union
from wattbound.formulations.batch.bounds.arcs import Curves, Windows, cheapest
from wattbound.formulations.batch.bounds.loose_ticks import lower_by_pausing
from wattbound.formulations.batch.bounds.multipliers import Multipliers
from wattbound.formulations.batch.bounds.stranded import stranded_cost
from wattbound.problems import batch
from wattbound.problems.batch.modes import last_ends, start_windows
from wattbound.problems.batch.switching import idle_tariffs

# The roundings of any term, beyond those of the running sums: a job's share of the watts takes up to 4 for each of 8
# resources, and the rest of a term fewer than 24.
_TERM_ROUNDINGS = 56
# In the pass over a node's ticks, each adds so many roundings, of numbers up to so many times its costs and earnings.
# Four are the pass's own, and the rest those of what has been paid by that tick, for up to 8 resources.
_LIFE_ROUNDINGS, _LIFE_MAGNITUDE = 32, 2
# A mode's first terms are its partition's tariff, and that tariff from the horizon on. The rest are its demands.
FIRST_DEMAND = 2


class _Part(NamedTuple):
    """A part of the bound, and the most that rounding can have added to it."""

    value: float
    margin: float


def value(instance: batch.Instance, duals: Multipliers, service_limit: float) -> float:
    """A lower bound on the objective. With no service limit, the price of service must be 0."""
    refund = duals.service_price * service_limit if duals.service_price else 0.0
    return lagrangian(instance, duals, service_limit, refund)


def lagrangian(instance: batch.Instance, duals: Multipliers, service_limit: float, refund: float) -> float:
    """A lower bound on the objective + `scale` × (the price of service × the service − `refund`), within the limit."""
    curves = curves_of(instance, duals)
    depth = len(curves.ticks) + _TERM_ROUNDINGS
    refunds = refund + _fixed_supply(instance, curves)
    stranded = stranded_cost(instance, service_limit)
    parts = [
        _jobs(instance, curves, duals.service_price, service_limit, depth),
        *(_nodes(instance, index, curves, depth) for index in range(len(instance.partitions))),
        _Part(stranded, margin(_TERM_ROUNDINGS, stranded)),
        _Part(-refunds, margin(depth, refunds)),
    ]
    if parts[0].value == math.inf:
        return math.inf
    return instance.scale * math.fsum([*(part.value for part in parts), *(-part.margin for part in parts)])


def curves_of(instance: batch.Instance, duals: Multipliers) -> Curves:
    """The prices of the resources' rows; then each distinct tariff; and then each of those from the horizon on."""
    resources = batch.resource_table(instance)
    ticks = union(duals.ticks, resources.tariff_ticks, resources.ticks, [instance.horizon])
    prices = np.where(resources.capacity_at(ticks) == batch.NEVER, 0, duals.at(ticks))
    tariffs = np.array([tariff.at(ticks) for tariff in dict.fromkeys(resources.tariffs)])
    return Curves.of(ticks, np.vstack([prices, tariffs, np.where(ticks >= instance.horizon, tariffs, 0)]))


def windows_of(instance: batch.Instance, service_limit: float) -> Windows:
    """Before the horizon, a node pays the idle watts and its jobs the rest. From then on, the jobs pay all."""
    jobs, modes, resources = batch.job_table(instance), batch.mode_table(instance), batch.resource_table(instance)
    distinct = list(dict.fromkeys(resources.tariffs))
    tariff = len(resources.names) + np.array([distinct.index(one) for one in resources.tariffs])[modes.partition]
    idle_watts = modes.held_nodes * float_column(instance.partitions, "idle_watts")[modes.partition]
    curve = np.column_stack([tariff, tariff + len(distinct), modes.row])
    weight = np.column_stack([modes.extra_watts, idle_watts, modes.demand])
    earliest, latest = start_windows(instance, modes, service_limit)
    return Windows(modes.first, modes.ticks, earliest, jobs.deadline[modes.job] - modes.ticks, latest, curve, weight)


def pausing_windows(instance: batch.Instance, service_limit: float) -> Windows:
    """A job that has started may still pause, and end as late as any other."""
    windows, modes = windows_of(instance, service_limit), batch.mode_table(instance)
    latest = last_ends(instance, service_limit)[modes.job] - modes.ticks
    return windows._replace(latest=np.where(windows.earliest <= windows.latest, latest, windows.latest))


def _jobs(instance: batch.Instance, curves: Curves, service_price: float, service_limit: float, depth: int) -> _Part:
    windows, restart = windows_of(instance, service_limit), batch.job_table(instance).restart
    costs = cheapest(curves, windows, service_price)
    if (restart >= 0).any():
        lower_by_pausing(curves, pausing_windows(instance, service_limit), restart, service_price, costs)
    if np.isinf(costs).any():
        return _Part(math.inf, 0.0)
    # An arc's cost is a difference of two running sums, which at most reach the curves' totals and one more run.
    past_the_grid = int(np.max(np.maximum(windows.earliest - curves.ticks[-1], 0) + windows.ticks, initial=0))
    highest_sums = curves.sums[windows.curve, -1] + curves.rates[windows.curve, -1] * past_the_grid
    by_mode = (windows.weight * highest_sums).sum(axis=1)
    running_sums = 2 * float(np.maximum.reduceat(np.append(by_mode, 0), windows.first_mode[:-1]).sum())
    return _Part(math.fsum(costs), margin(depth, running_sums + math.fsum(np.abs(costs))))


def _fixed_supply(instance: batch.Instance, curves: Curves) -> float:
    """What the rows that no node supplies are worth at their prices."""
    resources = batch.resource_table(instance)
    rows = np.flatnonzero(resources.per_node == 0)
    supply = resources.capacity_at(curves.ticks[:-1])[rows] * np.diff(curves.ticks).astype(float)
    return math.fsum((supply * curves.rates[rows, :-1]).ravel())


def switching_costs(instance: batch.Instance, index: int, ticks: Ints) -> tuple[Floats, Floats]:
    """In one partition: what a boot that ends at each tick, and a shutdown that begins at it, add to staying off."""
    partition, tariff = instance.partitions[index], idle_tariffs(instance)[index]
    boot, shutdown = partition.boot, partition.shutdown
    return (
        (boot.watts - partition.off_watts) * tariff.over((ticks - boot.ticks).clip(0), ticks),
        (shutdown.watts - partition.off_watts) * tariff.over(ticks, ticks + shutdown.ticks),
    )


def _nodes(instance: batch.Instance, index: int, curves: Curves, depth: int) -> _Part:
    """The cheapest lives of a partition's nodes."""
    partition, tariff = instance.partitions[index], idle_tariffs(instance)[index]
    resources = batch.resource_table(instance)
    ticks = union(curves.ticks, tariff.edges + partition.boot.ticks, (tariff.edges - partition.shutdown.ticks).clip(0))
    cell = np.searchsorted(curves.ticks, ticks, side="right") - 1
    rows = resources.rows_of(index)
    sums = curves.sums[rows][:, cell] + curves.rates[rows][:, cell] * (ticks - curves.ticks[cell])
    earned = resources.per_node[rows] @ sums
    tariff_so_far = tariff.over(np.zeros_like(ticks), ticks)
    boot, shutdown = switching_costs(instance, index, ticks)
    # What a node that is on has paid by each tick, net of staying off.
    paid = (partition.idle_watts - partition.off_watts) * tariff_so_far - earned
    first_cold = int(np.searchsorted(ticks, partition.boot.ticks))
    warm, cold = (_cheapest_life(paid, boot, shutdown, first_cold, starts_on) for starts_on in (True, False))
    lives = partition.initially_on * warm + (partition.nodes - partition.initially_on) * cold
    staying_off = partition.nodes * partition.off_watts * float(tariff_so_far[-1])
    turnover = float(partition.idle_watts * tariff_so_far[-1] + earned[-1] + boot.max() + shutdown.max())
    magnitude = partition.nodes * _LIFE_MAGNITUDE * turnover
    # The errors of the running sums telescope: a life's spells are disjoint, so each cell's rounding counts once.
    return _Part(lives + staying_off, margin(depth + _LIFE_ROUNDINGS * len(ticks), magnitude))


@leaf
def _cheapest_life(paid: Floats, boot: Floats, shutdown: Floats, first_cold: int, starts_on: bool) -> float:
    """One node's least cost. A boot may overlap the shutdown before it, which only admits more lives.

    The arrays have an entry for each tick at which a spell may begin or end. `entered` is the cost up to the last boot,
    less `paid` at that time. After the last tick, staying on is free.
    """
    entered = 0.0 if starts_on else np.inf
    off = np.inf if starts_on else 0.0
    for k in range(len(paid)):
        off = min(off, entered + paid[k] + shutdown[k])
        if k >= first_cold:
            entered = min(entered, off + boot[k] - paid[k])
    return off
