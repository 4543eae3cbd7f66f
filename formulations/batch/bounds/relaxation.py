"""The Lagrangian bound of `batch`. `dual_ascent.py` finds the multipliers, and any are valid.

The rows "nodes in use ≤ nodes on", the power cap and the service limit are relaxed. Each
job then takes its cheapest partition, level and start alone. Each node earns the price of its partition while it is
on, and takes its cheapest life. Their sum, less what the other rows refund, is a bound. See docs/bounds/batch.md.
"""

import math

import numpy as np

from wattbound.core.kernel import leaf
from wattbound.core.rounding import margin
from wattbound.core.schema import Floats, Ints, float_column
from wattbound.core.ticks import union
from wattbound.formulations.batch.bounds.arcs import Curves, Windows, cheapest
from wattbound.formulations.batch.bounds.rows import Multipliers
from wattbound.problems import batch
from wattbound.problems.batch.tables import cap_milliwatts
from wattbound.problems.batch.windows import start_windows

# The roundings of any term, beyond those of the running sums.
_TERM_ROUNDINGS = 16
# The curves, in order: the tariff, the tariff from the horizon on, and then the rows' prices.
TARIFF, PAST_HORIZON, FIRST_ROW = range(3)


def value(instance: batch.Instance, duals: Multipliers, service_limit: float) -> float:
    """A lower bound on the objective. With no service limit, the price of service must be 0."""
    refund = duals.service_price * service_limit if duals.service_price else 0.0
    return lagrangian(instance, duals, service_limit, refund)


def lagrangian(instance: batch.Instance, duals: Multipliers, service_limit: float, refund: float) -> float:
    """A lower bound on the objective + `scale` × (the price of service × the service − `refund`), within the limit."""
    curves, jobs = curves_of(instance, duals), windows_of(instance, service_limit)
    costs = cheapest(curves, jobs, duals.service_price)
    if np.isinf(costs).any():
        return math.inf
    refunds = [refund, *(cap_milliwatts(instance) * curves.sums[FIRST_ROW + len(instance.partitions) :, -1])]
    lives = [_nodes(instance, index, curves) for index in range(len(instance.partitions))]
    total = math.fsum([*costs, *(life for life, _ in lives), *(-one for one in refunds)])
    # An arc's cost is a difference of running sums, which at most reach the curves' totals and one more run.
    at_most = curves.sums[jobs.curve, -1] + curves.rates[jobs.curve, -1] * _last_end_beyond(curves, jobs)
    by_mode = (jobs.weight * at_most).sum(axis=1)
    running_sums = 2 * float(np.maximum.reduceat(np.append(by_mode, 0), jobs.first_mode[:-1]).sum())
    magnitude = math.fsum([running_sums, *np.abs(costs), *(size for _, size in lives), *refunds])
    return instance.scale * (total - margin(len(curves.ticks) + len(curves.rates) + _TERM_ROUNDINGS, magnitude))


def _last_end_beyond(curves: Curves, jobs: Windows) -> int:
    return int(np.max(np.maximum(jobs.earliest - curves.ticks[-1], 0) + jobs.ticks, initial=0))


def curves_of(instance: batch.Instance, duals: Multipliers) -> Curves:
    tariff = batch.prices(instance)
    ticks = union(duals.ticks, tariff.ticks, [instance.horizon])
    own = tariff.at(ticks)
    return Curves.of(ticks, np.vstack([own, np.where(ticks >= instance.horizon, own, 0), duals.at(ticks)]))


def windows_of(instance: batch.Instance, service_limit: float) -> Windows:
    """Before the horizon, a node pays the idle watts and its job the rest. From then on, the job pays all."""
    jobs, modes = batch.job_table(instance), batch.mode_table(instance)
    idle, nodes = float_column(instance.partitions, "idle_watts")[modes.partition], jobs.nodes[modes.job]
    curve = np.tile([TARIFF, PAST_HORIZON, FIRST_ROW, FIRST_ROW + len(instance.partitions)], (len(nodes), 1))
    curve[:, FIRST_ROW] += modes.partition
    weight = np.column_stack([nodes * modes.extra_watts, nodes * idle, nodes, modes.milliwatts])
    if instance.power_cap_watts is None:
        curve, weight = curve[:, :-1].copy(), weight[:, :-1].copy()
    earliest, latest = start_windows(instance, batch.mode_table(instance), service_limit)
    return Windows(modes.first, modes.ticks, earliest, jobs.deadline[modes.job] - modes.ticks, latest, curve, weight)


def switching_costs(instance: batch.Instance, partition: batch.Partition, ticks: Ints) -> tuple[Floats, Floats]:
    """What a boot that ends at each tick, and a shutdown that begins at it, add to staying off."""
    over, horizon, boot, shutdown = batch.prices(instance).over, instance.horizon, partition.boot, partition.shutdown
    at = ticks.clip(0, horizon)
    return (
        (boot.watts - partition.off_watts) * over((ticks - boot.ticks).clip(0, horizon), at),
        (shutdown.watts - partition.off_watts) * over(at, (ticks + shutdown.ticks).clip(0, horizon)),
    )


def _nodes(instance: batch.Instance, index: int, curves: Curves) -> tuple[float, float]:
    """The cost of a partition's nodes, and its magnitude."""
    partition, tariff, horizon = instance.partitions[index], batch.prices(instance), instance.horizon
    steps, boot_ticks = np.append(tariff.ticks[tariff.ticks < horizon], horizon), partition.boot.ticks
    ticks = union(curves.ticks, steps + boot_ticks, (steps - partition.shutdown.ticks).clip(0))
    cell = np.searchsorted(curves.ticks, ticks, side="right") - 1
    earned = curves.sums[FIRST_ROW + index, cell] + curves.rates[FIRST_ROW + index, cell] * (ticks - curves.ticks[cell])
    until = tariff.over(0 * ticks, ticks.clip(0, horizon))
    boot, shutdown = switching_costs(instance, partition, ticks)
    # What a node that is on has paid by each tick, net of staying off.
    paid, first_cold = (
        (partition.idle_watts - partition.off_watts) * until - earned,
        int(np.searchsorted(ticks, boot_ticks)),
    )
    warm, cold = (_cheapest_life(paid, boot, shutdown, first_cold, on) for on in (True, False))
    cost = partition.initially_on * warm + (partition.nodes - partition.initially_on) * cold
    # No number in the pass over the ticks exceeds twice this, and each tick adds four roundings.
    largest = float(partition.idle_watts * until[-1] + earned[-1] + boot.max() + shutdown.max())
    return cost + partition.nodes * partition.off_watts * float(until[-1]), 8 * partition.nodes * largest * len(
        ticks
    ) / len(curves.ticks)


@leaf
def _cheapest_life(paid: Floats, boot: Floats, shutdown: Floats, first_cold: int, starts_on: bool) -> float:
    """One node's least cost. A boot may overlap the shutdown before it, which only admits more lives.

    `entered` is the cost up to the last boot, less `paid` at that time. After the last tick, staying on is free.
    """
    entered, off = (0.0, np.inf) if starts_on else (np.inf, 0.0)
    for k in range(len(paid)):
        off = min(off, entered + paid[k] + shutdown[k])
        if k >= first_cold:
            entered = min(entered, off + boot[k] - paid[k])
    return off
