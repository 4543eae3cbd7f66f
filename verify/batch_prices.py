"""The prices of a batch certificate, and what jobs and nodes pay at them; see docs/bounds/batch.md for the symbols.

Only a job's watts are rounded, and they are rounded down.
"""

from collections.abc import Sequence
from fractions import Fraction
from itertools import accumulate, chain
from typing import NamedTuple

from .batch import Certificate, Instance, Job
from .batch_hardware import Level, Partition, milliwatts
from .batch_score import tariff_curve
from .curves import Curve, price_curve
from .exact import exact_scale, fine_scale, scaled
from .guards import STEPS_TO_STORE, Budget, require_length
from .machines import Stop, cheapest_cold_life, cheapest_warm_life


class Load(NamedTuple):
    """What a running job pays for: x and h × idle_watts at the scale of watts, and q for each row that it uses."""

    partition: int
    extra_watts: int
    idle_watts: int
    demands: tuple[tuple[int, int], ...]


class Prices:
    """The tariffs and the rows' prices, on one grid. The scale of a cost is that of watts times the tariff's."""

    def __init__(self, instance: Instance, certificate: Certificate, budget: Budget) -> None:
        self.instance = instance
        partitions, caps = instance.partitions, instance.caps
        self.first_row = list(accumulate((len(_supply(partition)) for partition in partitions), initial=0))
        require_length(certificate.prices, self.first_row[-1] + (1 if caps else 0), "prices")
        tariffs = [instance.tariff_of(partition) for partition in partitions]
        budget.spend(STEPS_TO_STORE * sum(len(tariff.ticks) for tariff in tariffs))
        self.grid = sorted({instance.horizon, *certificate.ticks, *caps, *chain(*(each.ticks for each in tariffs))})
        budget.spend(STEPS_TO_STORE * len(self.grid) * (len(certificate.prices) + len(tariffs)))

        intensity_scale = exact_scale(job.intensity for job in instance.jobs)
        self.watts_scale = intensity_scale * fine_scale(chain(*map(_all_watts, partitions)))
        values = chain([certificate.service_price], *certificate.prices, *(tariff.values for tariff in tariffs))
        tariff_scale = exact_scale(values)
        self.scale = self.watts_scale * tariff_scale
        self.service_price = scaled(certificate.service_price, self.scale)  # μ
        self.tariffs = [self._on_grid(tariff_curve(tariff, tariff_scale)) for tariff in tariffs]  # c
        self.least_tariffs = [min(tariff.rates) for tariff in self.tariffs]
        self.rows = [self._on_grid(price_curve(certificate.ticks, row, self.scale)) for row in certificate.prices]  # λ
        self.refund = self._price_the_cap() if caps else 0

    def load(self, job: Job, index: int, level: Level) -> Load:
        """The job in a partition, at a level."""
        partition = self.instance.partitions[index]
        takes = job.takes(partition) or [1]
        shares = [resource.share for resource in partition.resources] or [Fraction(1)]
        lead = shares.index(max(shares))
        count = _supply(partition)[lead]
        demands = [(self.first_row[index] + place, job.nodes * units) for place, units in enumerate(takes) if units]
        if len(self.rows) > self.first_row[-1]:
            shared_idle = 0 if job.needs is None else takes[lead] * milliwatts(partition.idle_watts) // count
            demands.append((self.first_row[-1], job.milliwatts(partition, level) + job.nodes * shared_idle))
        extra_watts = scaled(job.extra_watts(partition, level), self.watts_scale)
        idle_watts = job.nodes * takes[lead] * scaled(partition.idle_watts, self.watts_scale) // count
        return Load(index, extra_watts, idle_watts, tuple(demands))

    def running_cost(self, load: Load, cells: range) -> Curve:
        """The running sum of r(t), over just these cells of the grid."""
        part = slice(cells.start, cells.stop)
        horizon = self.instance.horizon
        whole = load.extra_watts + load.idle_watts
        tariff = zip(self.grid[part], self.tariffs[load.partition].rates[part])
        rates = [value * (load.extra_watts if tick < horizon else whole) for tick, value in tariff]
        for row, units in load.demands:
            rates = [rate + units * price for rate, price in zip(rates, self.rows[row].rates[part])]
        return Curve(self.grid[part], rates)

    def most_saved(self, load: Load, begin: int, end: int) -> int:
        """No run of as many ticks costs less than this one by more. Counting idle watts throughout overstates it."""
        cost = (load.extra_watts + load.idle_watts) * self.tariffs[load.partition].rise(begin, end)
        cost += sum(units * self.rows[row].rise(begin, end) for row, units in load.demands)
        return cost - load.extra_watts * self.least_tariffs[load.partition] * (end - begin)

    def nodes_cost(self, index: int) -> int:
        """nodes(p): the cheapest lives of all the nodes of a partition."""
        partition = self.instance.partitions[index]
        horizon = self.instance.horizon
        boot, shutdown = partition.boot, partition.shutdown
        idle_watts, boot_watts, shutdown_watts = (
            scaled(watts - partition.off_watts, self.watts_scale)
            for watts in (partition.idle_watts, boot.watts, shutdown.watts)
        )
        earnings = list(zip(_supply(partition), self.rows[self.first_row[index] : self.first_row[index + 1]]))

        def charged(begin: int, end: int) -> int:  # C
            return self.tariffs[index].rise(min(max(begin, 0), horizon), min(end, horizon))

        steps = [tick for tick in self.instance.tariff_of(partition).ticks if tick < horizon] + [horizon]
        shifted = [tick + boot.ticks for tick in steps] + [max(tick - shutdown.ticks, 0) for tick in steps]
        stops = []
        for tick in sorted({*self.grid, *shifted}):
            paid = idle_watts * charged(0, tick) - sum(units * price.at(tick) for units, price in earnings)
            begin = boot_watts * charged(tick - boot.ticks, tick) - paid
            stops.append(Stop(tick, begin, end=paid + shutdown_watts * charged(tick, tick + shutdown.ticks)))
        warm = cheapest_warm_life(stops, opening=0, first_begin=boot.ticks)
        cold = cheapest_cold_life(stops, first_begin=boot.ticks)
        off = partition.nodes * scaled(partition.off_watts, self.watts_scale) * charged(0, horizon)
        return partition.initially_on * warm + (partition.nodes - partition.initially_on) * cold + off

    def _price_the_cap(self) -> int:
        """Set the last row's price to 0 where there is no cap. Returns what the cap is worth at its prices."""
        caps, cap = self.instance.caps, None
        rates, worth = [], []
        for tick, price in zip(self.grid, self.rows[-1].rates):
            cap = caps.get(tick, cap)
            rates.append(0 if cap is None else price)
            worth.append(price * (cap or 0))
        self.rows[-1] = Curve(self.grid, rates)
        return Curve(self.grid, worth).values[-1]

    def _on_grid(self, curve: Curve) -> Curve:
        return Curve(self.grid, [curve.rate(tick) for tick in self.grid])


def _supply(partition: Partition) -> Sequence[int]:
    """What a node has of each of the partition's rows."""
    return [resource.count for resource in partition.resources] or [1]


def _all_watts(partition: Partition) -> list[Fraction]:
    resting = [partition.idle_watts, partition.off_watts, partition.boot.watts, partition.shutdown.watts]
    return resting + [level.watts for level in partition.levels]
