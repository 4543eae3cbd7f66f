"""The jobs' side of the smoothed dual: what a sample of them pays at some prices, and the gradient of that."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from wattbound.core.schema import Flags, Floats
from wattbound.formulations.batch.bounds import relaxation
from wattbound.formulations.batch.bounds.arcs import Arcs, Curves, cheapest, room_for, scan
from wattbound.formulations.batch.bounds.loose_ticks import soft_ticks_total
from wattbound.formulations.batch.bounds.multipliers import Multipliers
from wattbound.formulations.batch.bounds.relaxation import FIRST_DEMAND
from wattbound.formulations.batch.bounds.sampling import Sample, sample
from wattbound.formulations.batch.bounds.soft_choice import NEGLIGIBLE, soft_total
from wattbound.formulations.batch.scales import scales
from wattbound.problems import batch

# A job is taken to pause if it is so many times as long as its restart, and has room for so many restarts.
_RESTARTS_IN_A_RUN, _RESTARTS_IN_THE_SLACK = 12, 3
# A job with at most so many starts to choose from is never left out of a sample.
_FEW_STARTS = 6
# The demand that a sample misses would leave a cell whose price rose, so it fades over about this rise. The unit is the
# row's usual price, times the root of the softness.
_FADE = 3.5
# An arc takes 48 bytes.
_MOST_ARCS, _ARCS_AT_ONCE = 12_000_000, 1_000_000


class Softness(NamedTuple):
    """How the jobs are smoothed.

    Attributes:
        share: A typical job's temperature, as a share of its cost.
        reach: Arcs within so many temperatures of their job's best are listed.
        arcs: About how many arcs the sample of jobs may have.
    """

    share: float
    reach: float
    arcs: float


class SoftJobs:
    """A sample of the jobs. What it misses of the whole demand at the first `duals` is added as a fixed demand, as in
    stochastic variance-reduced gradients (Johnson and Zhang, 2013). It is not `usable` if a job has no arc.
    """

    def __init__(
        self,
        instance: batch.Instance,
        duals: Multipliers,
        service_limit: float,
        softness: Softness,
        lowest_service_price: float,
    ) -> None:
        area = scales(instance).area
        windows = relaxation.windows_of(instance, service_limit)
        curves = relaxation.curves_of(instance, duals)
        self.usable = bool(np.isfinite(cheapest(curves, windows, duals.service_price)).all())
        if not self.usable:
            return
        cells = np.searchsorted(duals.ticks, windows.latest) - np.searchsorted(duals.ticks, windows.earliest)
        arcs = np.add.reduceat(2.0 * cells.clip(0) + 2, windows.first_mode[:-1])
        middle = (windows.earliest + windows.due + windows.ticks)[windows.first_mode[:-1]]
        is_tight = arcs <= _FEW_STARTS * np.diff(windows.first_mode)
        # A job that stood for others would have to be late for them too, so all are kept where lateness has a price.
        most_arcs = softness.arcs if service_limit == 0 else _MOST_ARCS
        drawn = sample(area, arcs, is_tight, np.argsort(middle), most_arcs)
        listed = partial(_Listed, instance, duals, curves, service_limit, lowest_service_price)
        self._sample = listed(softness, drawn)
        self.size = self._sample.size
        self._first_sums = curves.sums[: len(duals.prices), : len(duals.ticks)]
        missed = np.zeros_like(self._first_sums)
        if len(drawn.jobs) < len(area):
            # The whole demand is found only at the first prices, where farther arcs have no share.
            near = softness._replace(reach=NEGLIGIBLE)
            missed -= self._sample.cost(self._first_sums, duals.service_price)[2]
            for jobs in np.array_split(np.arange(len(area)), math.ceil(arcs.sum() / _ARCS_AT_ONCE)):
                missed += listed(near, Sample(jobs, np.ones(len(jobs)))).cost(self._first_sums, duals.service_price)[2]
        # Both are by row and cell.
        self._missed_units = -np.cumsum(missed, axis=1)[:, :-1]
        self._fade = _FADE * math.sqrt(softness.share) * np.outer(scales(instance).whole_rows, np.diff(duals.ticks))

    def cost(self, sums: Floats, service_price: float) -> tuple[float, float, Floats]:
        """At these running sums of the rows' prices: the jobs' cost, their lateness, and the gradient in the sums."""
        cost, late, gradient = self._sample.cost(sums, service_price)
        dearer = np.diff(sums - self._first_sums)
        fades = (self._missed_units > 0) & (dearer > 0)
        share_left = np.exp(-np.where(fades, dearer / self._fade, 0))
        cost += float(np.sum(self._missed_units * np.where(fades, self._fade * (1 - share_left), dearer)))
        gradient[:, 1:] += self._missed_units * share_left
        gradient[:, :-1] -= self._missed_units * share_left
        return cost, late, gradient


class _Listed:
    """Some jobs, whose arcs are listed once, at the `duals` and at `lowest_service_price`."""

    def __init__(
        self,
        instance: batch.Instance,
        duals: Multipliers,
        curves: Curves,
        service_limit: float,
        lowest_service_price: float,
        softness: Softness,
        drawn: Sample,
    ) -> None:
        typical, (jobs, stands_for) = scales(instance), drawn
        self._curves = curves
        self._lengths = np.diff(duals.ticks)
        self._listed_sums = curves.sums[: len(duals.prices), : len(duals.ticks)]
        self._lowest_service_price = lowest_service_price
        # A long job is softer than a short one, but less than in proportion: its cost changes only at its two ends.
        temperature = softness.share * typical.rate * np.sqrt(typical.ticks * typical.length) * typical.width
        temperature = temperature[jobs] * stands_for
        pauses = _would_pause(instance)[jobs]

        self._temperature = temperature[~pauses]
        unbroken = relaxation.windows_of(instance, service_limit).of_jobs(jobs[~pauses], stands_for[~pauses])
        least = cheapest(curves, unbroken, duals.service_price)
        ceiling = least + softness.reach * self._temperature
        count = scan(curves, unbroken, lowest_service_price, ceiling, least, room_for(0, len(unbroken.ticks)))
        self._arcs = room_for(count, len(unbroken.ticks))
        scan(curves, unbroken, lowest_service_price, ceiling, least, self._arcs)
        self._in_shares_of_cells(self._arcs)
        demands = np.s_[:, FIRST_DEMAND:]
        self._unbroken = unbroken._replace(curve=unbroken.curve[demands].copy(), weight=unbroken.weight[demands].copy())
        self._share = np.empty(count)

        self._pausing = relaxation.pausing_windows(instance, service_limit).of_jobs(jobs[pauses], stands_for[pauses])
        self._pausing.latest[:] = np.minimum(self._pausing.latest, duals.ticks[-1] - self._pausing.ticks)
        self._restart = batch.job_table(instance).restart[jobs[pauses]]
        self._pausing_temperature = temperature[pauses]
        self._thresholds = np.zeros(len(self._pausing.ticks))
        pausing_cells = np.searchsorted(duals.ticks, self._pausing.latest + self._pausing.ticks)
        self.size = count + int(np.sum(pausing_cells - np.searchsorted(duals.ticks, self._pausing.earliest)))

    def cost(self, sums: Floats, service_price: float) -> tuple[float, float, Floats]:
        """At these running sums of the rows' prices: the jobs' cost, their lateness, and the gradient in the sums."""
        gradient = np.empty_like(sums)
        moved = sums - self._listed_sums
        dearer = service_price - self._lowest_service_price
        cost, late = soft_total(self._unbroken, self._arcs, moved, dearer, self._temperature, self._share, gradient)
        if not len(self._restart):
            return cost, late, gradient
        rates = self._curves.rates.copy()
        rates[: len(sums), : len(self._lengths)] = np.diff(sums) / self._lengths
        curves = Curves(self._curves.ticks, rates, self._curves.sums)
        use = np.empty_like(rates)
        room = max(len(curves.ticks) + 1, len(self._thresholds))
        scratch = self._pausing_temperature, self._thresholds, np.empty((2, room)), np.empty(room, np.int64), use
        more_cost, more_late = soft_ticks_total(curves, self._pausing, self._restart, service_price, *scratch)
        units = use[: len(sums), : len(self._lengths)] / self._lengths
        gradient[:, 1:] += units
        gradient[:, :-1] -= units
        return cost + more_cost, late + more_late, gradient

    def _in_shares_of_cells(self, arcs: Arcs) -> None:
        """The curves go on past the duals' grid, where no price moves."""
        beyond = arcs.cells >= len(self._lengths)
        arcs.cells[beyond] = len(self._lengths) - 1
        arcs.into[:] = np.where(beyond, 1, arcs.into / self._lengths[arcs.cells])


def _would_pause(instance: batch.Instance) -> Flags:
    jobs = batch.job_table(instance)
    ticks = scales(instance).ticks
    slack = jobs.deadline - jobs.submit - ticks
    is_long = ticks > _RESTARTS_IN_A_RUN * jobs.restart
    return (jobs.restart >= 0) & is_long & (slack > _RESTARTS_IN_THE_SLACK * jobs.restart)
