"""Finding good multipliers: L-BFGS-B on the Lagrangian dual, with each job's minimum made soft (Nesterov, 2005).

`iterate.py` has the variables. Nothing here can make a bound wrong.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import Bounds, minimize

from wattbound.core.schema import Floats
from wattbound.core.timing import Clock, spend
from wattbound.formulations.batch.bounds import relaxation
from wattbound.formulations.batch.bounds.iterate import Iterate, idle_costs, leads
from wattbound.formulations.batch.bounds.soft_jobs import SoftJobs, Softness
from wattbound.formulations.batch.scales import scales
from wattbound.problems import batch

# In one run, the price of service moves by at most this factor, so that the arcs listed at its lowest price suffice.
_SERVICE_RANGE = 6
# A step in the potential is scaled to this share of one in the scarcity, as the dual curves more sharply in it.
_SWITCHING_STEP = 0.3
# Where the service limit cannot be met, the dual rises without end. A node's price stops at so many times its cost.
_MOST_SCARCITY = 1e6
_CORRECTIONS = 8
# The seconds of work in a step, and for each arc in it.
_STEP_S, _ARC_S = 6e-4, 2e-8


class _Point(NamedTuple):
    """The variables, or a figure for each: the scarcity by row and cell, the potential by row and node, and μ."""

    scarcity: Floats
    switching: Floats
    service_price: float

    def flat(self) -> Floats:
        return np.concatenate(self, axis=None)

    def like(self, flat: Floats) -> "_Point":
        cut = self.scarcity.size
        return _Point(flat[:cut].reshape(self.scarcity.shape), flat[cut:-1].reshape(self.switching.shape), flat[-1])


class Ascent:
    """The smoothed dual on the grid of `start`, which must hold each change of a tariff or a capacity up to its end.

    The price of service moves, unless there is no limit for it to refund.
    """

    def __init__(self, instance: batch.Instance, start: Iterate, service_limit: float, softness: Softness) -> None:
        self._start = start
        self.steps_taken = 0
        self._lengths = np.diff(start.ticks)
        self._leads = leads(instance)
        self._limit = service_limit if service_limit < np.inf else 0
        self._idle = idle_costs(instance, start.ticks)
        resources = batch.resource_table(instance)
        capacity = resources.capacity_at(start.ticks[:-1])
        self._supply = np.where(capacity == batch.NEVER, 0.0, capacity)
        size = resources.size[:, None]
        self._supply[self._leads.others] = 0
        self._on_at_first = np.zeros(len(size))

        # The variables are scaled so that the dual curves about alike in all of them.
        typical = scales(instance)
        self._unit = softness.share * typical.rate * typical.length * max(one.nodes for one in instance.partitions)
        self._stiffness = size.astype(float) ** 2 / self._unit
        self._step = _Point(
            scarcity=self._unit / size * np.sqrt(self._lengths / typical.length),
            switching=np.repeat(_SWITCHING_STEP * self._unit / size, len(start.ticks), axis=1),
            service_price=np.sqrt(start.service_price * self._unit / max(self._limit, 1)) or 1.0,
        )
        self._flat_step = self._step.flat()

        spread = _SERVICE_RANGE if self._limit else 1
        most_scarcity = _MOST_SCARCITY / softness.share * np.sqrt(self._lengths / typical.length) * self._step.scarcity
        most_scarcity[capacity == batch.NEVER] = 0
        self._lowest = _Point(np.zeros_like(self._idle), np.zeros_like(start.switching), start.service_price / spread)
        self._highest = _Point(most_scarcity, np.zeros_like(start.switching), start.service_price * spread)
        for index, row in enumerate(self._leads.row):
            boot, shutdown = relaxation.switching_costs(instance, index, start.ticks)
            self._lowest.switching[row] = -boot / resources.per_node[row]
            self._highest.switching[row] = shutdown / resources.per_node[row]
            self._on_at_first[row] = instance.partitions[index].initially_on * resources.per_node[row]
        self.jobs = SoftJobs(instance, start.multipliers(instance), service_limit, softness, self._lowest.service_price)

    def run(self, steps: int, clock: Clock) -> Iterate:
        def stop(_: Floats) -> None:
            self.steps_taken += 1
            spend(_STEP_S + _ARC_S * self.jobs.size)
            if clock() >= 1:
                raise StopIteration

        start = self._start
        lowest, highest = (limit.flat() / self._flat_step for limit in (self._lowest, self._highest))
        first = _Point(start.scarcity[:, :-1] * self._lengths, start.switching, start.service_price)
        result = minimize(
            self._loss,
            np.clip(first.flat() / self._flat_step, lowest, highest),
            jac=True,
            method="L-BFGS-B",
            bounds=Bounds(lowest, highest),
            callback=stop,
            options={"maxiter": steps, "ftol": 1e-12, "gtol": 0, "maxcor": _CORRECTIONS},
        )
        found = self._step.like(result.x * self._flat_step)
        scarcity = np.column_stack([found.scarcity / self._lengths, np.zeros(len(self._idle))])
        return Iterate(start.ticks, scarcity, found.switching, float(found.service_price))

    def _loss(self, scaled: Floats) -> tuple[float, Floats]:
        """Minus the smoothed dual, and its gradient."""
        point = self._step.like(scaled * self._flat_step)
        sums = point.switching - point.switching[:, :1]
        sums[:, 1:] += np.cumsum(self._idle + point.scarcity, axis=1)
        sums = self._leads.mixed(sums)
        jobs_pay, lateness, by_sums = self.jobs.cost(sums, point.service_price)

        # A price below 0 is penalised. The penalty's slope is the number of units that would idle.
        below_zero = np.minimum(np.diff(sums), 0)
        idle_units = -self._stiffness * below_zero
        penalty = np.sum(idle_units * below_zero) / 2
        by_sums[:, 1:] += idle_units
        by_sums[:, :-1] -= idle_units
        nodes_pay = np.sum(self._on_at_first * point.switching[:, 0]) - np.sum(self._supply * point.scarcity)
        dual = jobs_pay + penalty + nodes_pay - point.service_price * self._limit

        by_switching = self._leads.unmixed(by_sums)
        by_scarcity = np.cumsum(by_switching[:, :0:-1], axis=1)[:, ::-1] - self._supply
        by_switching[:, 0] += self._on_at_first
        gradient = _Point(by_scarcity, by_switching, lateness - self._limit)
        return -dual / self._unit, gradient.flat() * self._flat_step / -self._unit
