"""The Lagrangian bound for batch; see docs/bounds/batch.md, whose symbols the comments use."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from fractions import Fraction
from heapq import merge
from typing import NamedTuple, Optional

from .batch import Certificate, Instance, Job
from .batch_hardware import milliwatts
from .batch_prices import Load, Prices
from .curves import Curve, Window
from .documents import NO_LIMIT
from .exact import scaled
from .guards import STEPS_TO_STORE, Budget, require

STEPS_PER_MODE = 150


class Mode(NamedTuple):
    """A job in one partition at one level.

    `window` has the unbroken starts that are worth trying. With a pause, the job runs for `paused_ticks` or more, which
    is 0 if it cannot pause. It runs only in these `cells` of the grid.
    """

    job: Job
    window: Window
    paused_ticks: int
    cells: range


def bound(instance: Instance, certificate: Certificate, budget: Budget) -> Optional[Fraction]:
    """The bound, in the objective's unit. None means that some job has no mode and start."""
    require(certificate.limit != NO_LIMIT or certificate.service_price == 0, "with no limit, service_price must be 0")
    prices = Prices(instance, certificate, budget)

    # All the work is charged first, so that a refusal comes at once.
    levels = {partition.name: len(partition.levels) for partition in instance.partitions}
    budget.spend(STEPS_PER_MODE * sum(levels[name] for job in instance.jobs for name in job.work))
    by_load = defaultdict(list)
    for load, mode in _modes(prices, certificate.limit):
        by_load[load].append(mode)
        budget.spend(prices.tariffs[0].steps(mode.window) + (len(mode.cells) if mode.paused_ticks else 0))
    groups = [(load, cells, modes) for load, alike in by_load.items() for cells, modes in _overlapping(alike)]
    budget.spend(sum(len(cells) * len(load.demands) for load, cells, _ in groups))

    least: dict[str, int] = {}
    for load, cells, modes in groups:
        running = prices.running_cost(load, cells)
        for mode in modes:
            cost = _unbroken_cost(running, mode, prices.service_price)
            if mode.paused_ticks:
                cost = min(cost, _paused_cost(running, mode, prices.service_price, certificate.limit))
            least[mode.job.id] = min(cost, least.get(mode.job.id, cost))
    if len(least) < len(instance.jobs):
        return None
    total = sum(least.values()) + sum(map(prices.nodes_cost, range(len(instance.partitions))))
    total += sum(_stranded(prices, index, certificate.limit, budget) for index in range(len(instance.partitions)))
    total -= prices.refund + prices.service_price * certificate.limit
    return instance.cost_unit * Fraction(total, prices.scale)


def _modes(prices: Prices, limit: int) -> Iterator[tuple[Load, Mode]]:
    """The modes in which each job has a start."""
    instance, cell = prices.instance, prices.tariffs[0].cell
    indices = {partition.name: index for index, partition in enumerate(instance.partitions)}
    caps = [cap for cap in instance.caps.values() if cap is not None]
    highest_cap = max(caps) if caps and len(caps) == len(instance.caps) else None
    for job in instance.jobs:
        for name, work in job.work.items():
            partition = instance.partitions[indices[name]]
            first = job.submit if job.nodes <= partition.initially_on else max(job.submit, partition.boot.ticks)
            shared_idle = 0 if job.needs is None or highest_cap is None else milliwatts(partition.idle_watts)
            for level in partition.levels if job.fits(partition) else ():
                ticks = partition.run_ticks(work, level, job.sensitivity)
                # Past the grid nothing changes, so a later start is no cheaper.
                last = min(job.due + limit - ticks, job.submit if job.started else max(first, prices.grid[-1]))
                if first > last:
                    continue
                if highest_cap is not None and job.milliwatts(partition, level) + job.nodes * shared_idle > highest_cap:
                    continue
                load = prices.load(job, indices[name], level)
                if prices.service_price:
                    # Further lateness would cost more than any start could save on the first.
                    worth_waiting = prices.most_saved(load, first, first + ticks) // prices.service_price
                    last = min(last, max(first, job.due - ticks) + worth_waiting)
                can_pause = job.restart is not None and first + ticks + job.restart < job.due + limit
                paused_ticks = ticks + (job.restart or 0) if can_pause else 0
                end = job.due + limit if can_pause else last + ticks
                yield load, Mode(job, Window(ticks, first, last), paused_ticks, range(cell(first), cell(end) + 1))


def _stranded(prices: Prices, index: int, limit: int, budget: Budget) -> int:
    """stranded(p), rounded down."""
    instance = prices.instance
    partition = instance.partitions[index]
    if not partition.resources:
        return 0
    budget.spend(STEPS_TO_STORE * len(instance.jobs))
    lead = max(range(len(partition.resources)), key=lambda place: partition.resources[place].share)
    count = partition.resources[lead].count
    # At each tick, the changes: a label, or None for the units that jobs could be using; and by how much.
    changes: dict[int, list[tuple[Optional[int], int]]] = defaultdict(list)
    for job in instance.jobs:
        if job.needs is None or partition.name not in job.work or not job.fits(partition):
            continue
        units = job.nodes * job.takes(partition)[lead]
        changes[job.submit].append((None, units))
        changes[job.due + limit].append((None, -units))
        if job.started and job.restart is None and len(job.work) == 1:
            for label in job.recorded_hosts or ():
                changes[job.submit].append((label, 1))
                changes[job.submit + job.work[partition.name]].append((label, -1))
    present: Counter[Optional[int]] = Counter()
    held = unused = before = 0
    for tick in sorted(changes):
        charged = prices.tariffs[index].rise(max(before, instance.horizon), max(tick, instance.horizon))
        unused += max(held * count - present[None], 0) * charged
        for key, change in changes[tick]:
            was_held = present[key] > 0
            present[key] += change
            if key is not None:
                held += (present[key] > 0) - was_held
        before = tick
    return unused * scaled(partition.idle_watts, prices.watts_scale) // count


def _overlapping(modes: Sequence[Mode]) -> Iterator[tuple[range, list[Mode]]]:
    """Groups of modes whose cells overlap, each with all its cells. They can share one curve."""
    first, *others = sorted(modes, key=lambda mode: mode.cells.start)
    cells, group = first.cells, [first]
    for mode in others:
        if mode.cells.start >= cells.stop:
            yield cells, group
            cells, group = mode.cells, []
        cells = range(cells.start, max(cells.stop, mode.cells.stop))
        group.append(mode)
    yield cells, group


def _unbroken_cost(running: Curve, mode: Mode, service_price: int) -> int:
    """The least that the job pays in this mode with no pause, lateness included."""
    ticks, first, last = mode.window
    last_on_time = mode.job.due - ticks
    costs = []
    if first <= last_on_time:
        costs.append(running.cheapest(Window(ticks, first, min(last, last_on_time))))
    if last > last_on_time:
        late = Window(ticks, max(first, last_on_time), last)
        costs.append(running.cheapest(late, service_price) - service_price * last_on_time)
    return min(costs)


def _paused_cost(running: Curve, mode: Mode, service_price: int, limit: int) -> int:
    """The cheapest ticks of the window. Each from the due tick on costs μ more."""
    first, due = mode.window.first, mode.job.due
    on_time = _cheapest_first(running, first, due, 0)
    late = _cheapest_first(running, max(first, due), due + limit, service_price)
    wanted, cost = mode.paused_ticks, 0
    for rate, ticks in merge(on_time, late):
        cost += rate * min(ticks, wanted)
        wanted -= ticks
        if wanted <= 0:
            break
    return cost


def _cheapest_first(running: Curve, begin: int, end: int, surcharge: int) -> Iterator[tuple[int, int]]:
    """The cost per tick, and the ticks, of each cell's part of [begin, end)."""
    cells = range(running.cell(begin), running.cell(end) + 1) if begin < end else range(0)
    for cell in sorted(cells, key=running.rates.__getitem__):
        until = end if cell == cells[-1] else running.nodes[cell + 1]
        yield running.rates[cell] + surcharge, until - max(running.nodes[cell], begin)
