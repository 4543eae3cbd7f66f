"""The Lagrangian bound for batch; see docs/bounds/batch.md, whose symbols the comments use. Nothing is rounded."""

from collections.abc import Iterator
from fractions import Fraction
from itertools import chain
from typing import NamedTuple, Optional

from .batch import Certificate, Instance, Job, Partition
from .batch_score import tariff_curve
from .curves import Curve, Window, price_curve
from .documents import NO_LIMIT
from .exact import exact_scale, scaled
from .guards import STEPS_TO_STORE, Budget, require, require_length
from .machines import Stop, cheapest_cold_life, cheapest_warm_life, run_ticks, top_mhz

STEPS_PER_MODE = 150


class Mode(NamedTuple):
    """A job in one partition at one level: n(j), x, m, and the starts that are worth trying."""

    partition: int
    nodes: int
    extra_watts: int
    milliwatts: int
    window: Window


def bound(instance: Instance, certificate: Certificate, budget: Budget) -> Optional[Fraction]:
    """The bound, in the objective's unit. None means that some job has no mode and start."""
    partitions, cap = instance.partitions, instance.cap_milliwatts
    require_length(certificate.prices, len(partitions) + (0 if cap is None else 1), "prices")
    require(certificate.limit != NO_LIMIT or certificate.service_price == 0, "with no limit, service_price must be 0")
    relaxation = Relaxation(instance, certificate, budget)

    # All the work is charged first, so that a refusal comes at once.
    levels = {partition.name: len(partition.levels) for partition in partitions}
    budget.spend(STEPS_PER_MODE * sum(levels[name] for job in instance.jobs for name in job.work))
    modes = [list(relaxation.modes(job)) for job in instance.jobs]
    if not all(modes):
        return None
    budget.spend(sum(relaxation.steps(mode) for mode in chain(*modes)))

    total = sum(min(relaxation.cost(job, mode) for mode in own) for job, own in zip(instance.jobs, modes))
    total += sum(relaxation.nodes_cost(index) for index in range(len(partitions)))
    total -= (cap or 0) * relaxation.cap_price.values[-1] + relaxation.service_price * certificate.limit
    return instance.cost_unit * Fraction(total, relaxation.scale)


class Relaxation:
    """The prices that jobs and nodes face, on one grid. The scale of a cost is that of watts times the tariff's."""

    def __init__(self, instance: Instance, certificate: Certificate, budget: Budget) -> None:
        self.instance, self.limit = instance, certificate.limit
        self.indices = {partition.name: index for index, partition in enumerate(instance.partitions)}
        watts = chain(*map(_all_watts, instance.partitions))
        self.watts_scale = exact_scale(watts) * exact_scale(job.intensity for job in instance.jobs)
        self.idle_watts = [scaled(partition.idle_watts, self.watts_scale) for partition in instance.partitions]
        tariff = instance.tariff_in_force
        tariff_scale = exact_scale(chain(tariff.values, [certificate.service_price], *certificate.prices))
        self.scale = self.watts_scale * tariff_scale

        self.grid = sorted({instance.horizon, *tariff.ticks, *certificate.ticks})
        budget.spend(STEPS_TO_STORE * len(self.grid) * len(certificate.prices))
        self.tariff = self._on_grid(tariff_curve(instance, tariff_scale))  # c
        self.least_tariff = min(self.tariff.rates)
        self.service_price = scaled(certificate.service_price, self.scale)  # μ
        prices = [self._on_grid(price_curve(certificate.ticks, row, self.scale)) for row in certificate.prices]
        self.node_prices = prices[: len(instance.partitions)]  # λ
        self.cap_price = self._on_grid(Curve([0], [0])) if instance.cap_milliwatts is None else prices[-1]  # ν

    def modes(self, job: Job) -> Iterator[Mode]:
        """The modes in which the job has a start."""
        cap = self.instance.cap_milliwatts
        for name, work in job.work.items():
            index = self.indices[name]
            partition = self.instance.partitions[index]
            first = job.submit if job.nodes <= partition.initially_on else max(job.submit, partition.boot.ticks)
            for level in partition.levels:
                ticks = run_ticks(work, level, top_mhz(partition.levels))
                # Past the grid nothing changes, so a later start is no cheaper.
                last = min(job.due + self.limit - ticks, max(first, self.grid[-1]))
                milliwatts = job.milliwatts(partition, level)
                if job.nodes <= partition.nodes and first <= last and (cap is None or milliwatts <= cap):
                    extra = scaled(job.extra_watts(partition, level), self.watts_scale)
                    yield self._narrowed(job, Mode(index, job.nodes, extra, milliwatts, Window(ticks, first, last)))

    def steps(self, mode: Mode) -> int:
        """The work that `cost` takes."""
        ticks, first, last = mode.window
        return self.tariff.steps(mode.window) + self.tariff.cell(last + ticks) - self.tariff.cell(first)

    def cost(self, job: Job, mode: Mode) -> int:
        """The least that the job pays in this mode, lateness included."""
        ticks, first, last = mode.window
        running, last_on_time = self._running_cost(mode), job.due - ticks
        costs = []
        if first <= last_on_time:
            costs.append(running.cheapest(Window(ticks, first, min(last, last_on_time))))
        if last > last_on_time:
            late = Window(ticks, max(first, last_on_time), last)
            costs.append(running.cheapest(late, self.service_price) - self.service_price * last_on_time)
        return min(costs)

    def nodes_cost(self, index: int) -> int:
        """nodes(p): the cheapest lives of all the nodes of a partition."""
        partition, horizon = self.instance.partitions[index], self.instance.horizon
        boot, shutdown = partition.boot, partition.shutdown
        idle_watts, boot_watts, shutdown_watts = (
            scaled(watts - partition.off_watts, self.watts_scale)
            for watts in (partition.idle_watts, boot.watts, shutdown.watts)
        )

        def charged(begin: int, end: int) -> int:  # C
            return self.tariff.rise(min(max(begin, 0), horizon), min(end, horizon))

        steps = [tick for tick in self.instance.tariff_in_force.ticks if tick < horizon] + [horizon]
        shifted = [tick + boot.ticks for tick in steps] + [max(tick - shutdown.ticks, 0) for tick in steps]
        stops = []
        for tick in sorted({*self.grid, *shifted}):
            paid = idle_watts * charged(0, tick) - self.node_prices[index].at(tick)
            begin = boot_watts * charged(tick - boot.ticks, tick) - paid
            stops.append(Stop(tick, begin, end=paid + shutdown_watts * charged(tick, tick + shutdown.ticks)))
        warm = cheapest_warm_life(stops, opening=0, first_begin=boot.ticks)
        cold = cheapest_cold_life(stops, first_begin=boot.ticks)
        off = partition.nodes * scaled(partition.off_watts, self.watts_scale) * charged(0, horizon)
        return partition.initially_on * warm + (partition.nodes - partition.initially_on) * cold + off

    def _narrowed(self, job: Job, mode: Mode) -> Mode:
        """The mode without the starts whose further lateness costs more than they could save on the first start."""
        if self.service_price == 0:
            return mode
        ticks, first, last = mode.window
        end = first + ticks
        watts = mode.extra_watts + self.idle_watts[mode.partition]
        # This counts idle power before the horizon too, which can only overstate the saving.
        per_node = watts * self.tariff.rise(first, end) + self.node_prices[mode.partition].rise(first, end)
        per_node -= mode.extra_watts * self.least_tariff * ticks
        most_saved = mode.nodes * per_node + mode.milliwatts * self.cap_price.rise(first, end)
        last_useful = max(first, job.due - ticks) + most_saved // self.service_price
        return mode._replace(window=Window(ticks, first, min(last, last_useful)))

    def _running_cost(self, mode: Mode) -> Curve:
        """What the mode pays for running, over just the ticks in which it can."""
        ticks, first, last = mode.window
        cells = slice(self.tariff.cell(first), self.tariff.cell(last + ticks) + 1)
        horizon, extra = self.instance.horizon, mode.extra_watts
        whole = extra + self.idle_watts[mode.partition]
        curves = [self.tariff, self.node_prices[mode.partition], self.cap_price]
        rates = [
            mode.nodes * (tariff * (extra if tick < horizon else whole) + node_price) + mode.milliwatts * cap_price
            for tick, tariff, node_price, cap_price in zip(self.grid[cells], *(curve.rates[cells] for curve in curves))
        ]
        return Curve(self.grid[cells], rates)

    def _on_grid(self, curve: Curve) -> Curve:
        return Curve(self.grid, [curve.rate(tick) for tick in self.grid])


def _all_watts(partition: Partition) -> list[Fraction]:
    resting = [partition.idle_watts, partition.off_watts, partition.boot.watts, partition.shutdown.watts]
    return resting + [level.watts for level in partition.levels]
