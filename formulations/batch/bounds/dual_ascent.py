"""Finding good multipliers: L-BFGS-B on the Lagrangian dual, with each job's minimum made soft (Nesterov, 2005).

A node's price is written as its idle cost, plus a `scarcity` that is not negative, plus the slope of a `switching`
potential. While that potential stays between minus the cost of a boot and the cost of a shutdown, no node gains by
switching, so the nodes' side of the dual is linear. Nothing here can make a bound wrong.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import Bounds, minimize

from wattbound.core.schema import Floats, Ints
from wattbound.core.timing import Clock, spend
from wattbound.formulations.batch.bounds import relaxation
from wattbound.formulations.batch.bounds.arcs import Arcs, cheapest, room_for, scan
from wattbound.formulations.batch.bounds.relaxation import FIRST_ROW
from wattbound.formulations.batch.bounds.rows import Multipliers, row_count
from wattbound.formulations.batch.bounds.soft_choice import soft_total
from wattbound.formulations.batch.scales import scales
from wattbound.problems import batch
from wattbound.problems.batch.tables import cap_milliwatts

# An arc takes 48 bytes.
MAX_ARCS = 12_000_000
# In one run, the price of service moves by at most this factor, so that the arcs listed at its lowest price suffice.
_SERVICE_RANGE = 6
# A step in the potential is scaled to this share of one in the scarcity, as the dual curves more sharply in it.
_SWITCHING_STEP = 0.3
# Where the service limit cannot be met, the dual rises without end. A node's price stops at so many times its cost.
_MOST_SCARCITY = 1e6
_CORRECTIONS = 8


class Iterate(NamedTuple):
    """For each row: its `scarcity` per tick from each of `ticks` on, and its `switching` potential at them."""

    ticks: Ints
    scarcity: Floats
    switching: Floats
    service_price: float

    @classmethod
    def flat(cls, instance: batch.Instance, service_price: float = 0.0) -> "Iterate":
        scarcity, switching = np.zeros((2, row_count(instance), 1))
        return cls(np.zeros(1, np.int64), scarcity, switching, service_price)

    def on(self, ticks: Ints) -> "Iterate":
        """On another grid, with the same sum of scarcity in each cell."""
        sums = np.column_stack(
            [0 * self.scarcity[:, :1], np.cumsum(self.scarcity[:, :-1] * np.diff(self.ticks), axis=1)]
        )
        scarcity = np.array([np.append(np.diff(np.interp(ticks, self.ticks, row)) / np.diff(ticks), 0) for row in sums])
        switching = np.array([np.interp(ticks, self.ticks, row) for row in self.switching])
        return Iterate(ticks, scarcity.clip(0), switching, self.service_price)

    def multipliers(self, instance: batch.Instance) -> Multipliers:
        """Where the potential would make a price negative, it is raised."""
        lengths, sums = np.diff(self.ticks), self.switching.copy()
        sums[:, 1:] += np.cumsum(idle_costs(instance, self.ticks) + self.scarcity[:, :-1] * lengths, axis=1)
        return Multipliers(self.ticks, np.diff(np.maximum.accumulate(sums, axis=1)) / lengths, self.service_price)


def idle_costs(instance: batch.Instance, ticks: Ints) -> Floats:
    """By row and cell: what a node that is idle adds to staying off."""
    watts = np.zeros(row_count(instance))
    watts[: len(instance.partitions)] = [own.idle_watts - own.off_watts for own in instance.partitions]
    inside = ticks.clip(0, instance.horizon)
    return np.outer(watts, batch.prices(instance).over(inside[:-1], inside[1:]))


class Softness(NamedTuple):
    """A typical job's temperature, as a share of its cost. Arcs within `reach` temperatures of the best are listed."""

    share: float
    reach: float


class Ascent:
    """The smoothed dual on the grid of `start`, which must hold the horizon and the tariff's steps up to its own end.

    The price of service moves, unless there is no limit for it to refund.
    """

    def __init__(self, instance: batch.Instance, start: Iterate, service_limit: float, softness: Softness) -> None:
        own, ticks, partitions = scales(instance), start.ticks, instance.partitions
        self._instance, self._start, self._lengths = instance, start, np.diff(ticks)
        self._limit = service_limit if service_limit < np.inf else 0
        spread = _SERVICE_RANGE if self._limit else 1
        self._service_range = start.service_price / spread, start.service_price * spread
        self._idle = idle_costs(instance, ticks)
        rows, cells = self._idle.shape
        size = np.array([*(partition.nodes for partition in partitions), max(cap_milliwatts(instance), 1)], float)[
            :rows
        ]
        self._supply, self._warm = np.repeat(size[:, None], cells, axis=1), np.zeros(rows)
        self._lowest, self._highest = np.zeros((2, rows, cells + 1))
        for k, partition in enumerate(partitions):
            boot, self._highest[k] = relaxation.switching_costs(instance, partition, ticks)
            self._lowest[k], self._warm[k] = -boot, partition.initially_on
            self._supply[k, ticks[:-1] < partition.boot.ticks] = partition.initially_on
        # A long job is softer than a short one, but less than in proportion: its cost changes only at its two ends.
        per_node = softness.share * own.rate * own.length
        self._temperature = per_node * batch.job_table(instance).nodes * np.sqrt(own.ticks / own.length)
        # The variables are scaled so that the dual curves about alike in all of them.
        self._unit = per_node * size[: len(partitions)].max()
        self._switching_step = np.repeat(_SWITCHING_STEP * self._unit / size[:, None], cells + 1, axis=1)
        self._scarcity_step = self._unit / size[:, None] * np.sqrt(self._lengths / own.length)
        self._service_step = np.sqrt(start.service_price * self._unit / max(self._limit, 1)) or 1.0
        self._most_scarcity = _MOST_SCARCITY / softness.share * np.sqrt(self._lengths / own.length) * np.ones((rows, 1))
        self._stiffness = size[:, None] ** 2 / self._unit
        self._listed = self._list_arcs(service_limit, softness.reach)

    @property
    def usable(self) -> bool:
        """False if a job has no arc, or if the arcs would not fit in memory."""
        return self._listed is not None

    def _list_arcs(self, service_limit: float, reach: float) -> Arcs | None:
        jobs = relaxation.windows_of(self._instance, service_limit)
        curves, price = (
            relaxation.curves_of(self._instance, self._start.multipliers(self._instance)),
            self._service_range[0],
        )
        least = cheapest(curves, jobs, self._start.service_price)
        ceiling = least + reach * self._temperature
        count = scan(curves, jobs, price, ceiling, least, room_for(0, len(jobs.ticks)))
        if count > MAX_ARCS or np.isinf(least).any():
            return None
        scan(curves, jobs, price, ceiling, least, arcs := room_for(count, len(jobs.ticks)))
        # The curves go on past this grid, where no price moves.
        beyond = arcs.cells >= (last := len(self._lengths))
        arcs.cells[beyond] = last - 1
        arcs.into[:] = np.where(beyond, 1, arcs.into / self._lengths[arcs.cells])
        self._jobs = jobs._replace(
            curve=jobs.curve[:, FIRST_ROW:] - FIRST_ROW, weight=jobs.weight[:, FIRST_ROW:].copy()
        )
        self._listed_sums, self._share = curves.sums[FIRST_ROW:, : last + 1], np.empty(count)
        return arcs

    def run(self, steps: int, clock: Clock) -> Iterate:
        def stop(_: Floats) -> None:
            spend(3e-4 + 1e-8 * len(self._share))
            if clock() >= 1:
                raise StopIteration

        start, lowest, highest = self._start, self._lowest, self._highest
        x = self._packed(
            start.scarcity[:, :-1] * self._lengths, start.switching.clip(lowest, highest), start.service_price
        )
        bounds = Bounds(
            self._packed(0 * self._idle, lowest, self._service_range[0]),
            self._packed(self._most_scarcity * self._scarcity_step, highest, self._service_range[1]),
        )
        options = {"maxiter": steps, "ftol": 1e-12, "gtol": 0, "maxcor": _CORRECTIONS}
        result = minimize(self._loss, x, jac=True, method="L-BFGS-B", bounds=bounds, callback=stop, options=options)
        scarcity, switching, price = self._unpacked(result.x)
        return Iterate(start.ticks, np.column_stack([scarcity / self._lengths, 0 * self._warm]), switching, price)

    def _packed(self, scarcity: Floats, switching: Floats, price: float) -> Floats:
        parts = scarcity / self._scarcity_step, switching / self._switching_step, price / self._service_step
        return np.concatenate(parts, axis=None)

    def _unpacked(self, x: Floats) -> tuple[Floats, Floats, float]:
        scarcity, switching = (
            x[: self._idle.size].reshape(self._idle.shape),
            x[self._idle.size : -1].reshape(self._lowest.shape),
        )
        return scarcity * self._scarcity_step, switching * self._switching_step, float(x[-1] * self._service_step)

    def _loss(self, x: Floats) -> tuple[float, Floats]:
        """Minus the smoothed dual, and its gradient. Here the scarcity is by cell, not by tick."""
        assert self._listed is not None
        scarcity, switching, price = self._unpacked(x)
        sums, flow = switching - switching[:, :1], np.empty_like(switching)
        sums[:, 1:] += np.cumsum(self._idle + scarcity, axis=1)
        moved, dearer = sums - self._listed_sums, price - self._service_range[0]
        total, lateness = soft_total(self._jobs, self._listed, moved, dearer, self._temperature, self._share, flow)
        # A price below 0 is penalised. The penalty's slope is the number of nodes that would idle.
        below = np.minimum(np.diff(sums), 0)
        idle = -self._stiffness * below
        total += (
            np.sum(self._warm * switching[:, 0])
            + np.sum(idle * below / 2 - self._supply * scarcity)
            - price * self._limit
        )
        flow[:, 1:] += idle
        flow[:, :-1] -= idle
        by_scarcity = np.cumsum(flow[:, :0:-1], axis=1)[:, ::-1] - self._supply
        flow[:, 0] += self._warm
        slopes = (
            by_scarcity * self._scarcity_step,
            flow * self._switching_step,
            (lateness - self._limit) * self._service_step,
        )
        return -total / self._unit, np.concatenate(slopes, axis=None) / -self._unit
