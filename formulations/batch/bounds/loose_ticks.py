"""The cost of a job that pauses, relaxed: it takes the cheapest ticks of its window, and one restart's worth more."""

import numpy as np

from wattbound.core.cells import cell_of
from wattbound.core.kernel import inner, kernel, leaf
from wattbound.core.schema import Floats, Ints
from wattbound.formulations.batch.bounds.arcs import Curves, Windows
from wattbound.formulations.batch.bounds.soft_choice import NEGLIGIBLE

_NEWTON_STEPS, _NEWTON_TOLERANCE = 60, 1e-5


@kernel
def lower_by_pausing(curves: Curves, jobs: Windows, restart: Ints, service_price: float, least: Floats) -> None:
    """Lower each job's `least` cost to what it could pay with a pause. `restart` is negative if it cannot pause.

    Each tick from its deadline on costs `service_price` more. A mode's window ends where its `latest` start would.
    """
    rate = np.empty(len(curves.ticks) + 1)
    length = np.empty(len(curves.ticks) + 1, np.int64)
    for job in range(len(least)):
        for mode in range(jobs.first_mode[job], jobs.first_mode[job + 1] if restart[job] >= 0 else 0):
            wanted = jobs.ticks[mode] + restart[job]
            if jobs.earliest[mode] + restart[job] >= jobs.latest[mode]:
                continue
            count = _stretches(curves, jobs, mode, service_price, rate, length)
            if wanted * rate[:count].min() >= least[job]:
                continue
            cost = 0.0
            for stretch in np.argsort(rate[:count]):
                taken = min(wanted, length[stretch])
                cost += taken * rate[stretch]
                wanted -= taken
            least[job] = min(least[job], cost)


@inner
def _stretches(curves: Curves, jobs: Windows, mode: int, service_price: float, rate: Floats, length: Ints) -> int:
    """Cut the mode's window where its cost per tick changes. Returns how many stretches that makes."""
    tick = jobs.earliest[mode]
    stop = jobs.latest[mode] + jobs.ticks[mode]
    deadline = jobs.due[mode] + jobs.ticks[mode]
    cell = cell_of(curves.ticks, tick)
    count = 0
    while tick < stop:
        cell_end = curves.ticks[cell + 1] if cell + 1 < len(curves.ticks) else stop
        until = min(cell_end, stop, deadline if tick < deadline else stop)
        rate[count] = service_price if tick >= deadline else 0.0
        for term in range(jobs.curve.shape[1]):
            rate[count] += jobs.weight[mode, term] * curves.rates[jobs.curve[mode, term], cell]
        length[count] = until - tick
        count += 1
        tick = until
        if tick == cell_end:
            cell += 1
    return count


@leaf
def soft_ticks_total(
    curves: Curves,
    jobs: Windows,
    restart: Ints,
    service_price: float,
    temperature: Floats,
    threshold: Floats,
    scratch: Floats,
    length: Ints,
    use: Floats,
) -> tuple[float, float]:
    """The sum of the jobs' soft costs, and the ticks that they expect to run late.

    A job runs in a tick with the chance 1 / (1 + exp((its cost per tick − threshold) / softness)), and each mode's
    `threshold` is moved until those chances add up to its ticks. `use` gets, by curve and cell, the gradient in the
    curve's rate. `scratch` has two rows, each as long as `length`, the grid or the modes, whichever is longest.
    """
    rate, costs = scratch[0], scratch[1]
    total = lateness = 0.0
    use[:] = 0
    for job in range(len(temperature)):
        first = jobs.first_mode[job]
        stop = jobs.first_mode[job + 1]
        least, count = np.inf, 0
        for mode in range(first, stop):
            count = _stretches(curves, jobs, mode, service_price, rate, length)
            wanted = jobs.ticks[mode] + restart[job]
            costs[mode] = _settle(rate[:count], length, wanted, temperature[job] / wanted, threshold[mode : mode + 1])
            least = min(least, costs[mode])
        mass = 0.0
        for mode in range(first, stop):
            mass += np.exp((least - costs[mode]) / temperature[job])
        total += least - temperature[job] * np.log(mass)
        for mode in range(first, stop):
            share = np.exp((least - costs[mode]) / temperature[job]) / mass
            if share < np.exp(-NEGLIGIBLE):
                continue
            if stop - first > 1:
                count = _stretches(curves, jobs, mode, service_price, rate, length)
            softness = temperature[job] / (jobs.ticks[mode] + restart[job])
            tick = jobs.earliest[mode]
            cell = cell_of(curves.ticks, tick)
            for stretch in range(count):
                ticks = share * length[stretch] * _chance((threshold[mode] - rate[stretch]) / softness)
                if tick >= jobs.due[mode] + jobs.ticks[mode]:
                    lateness += ticks
                for term in range(jobs.curve.shape[1]):
                    use[jobs.curve[mode, term], cell] += jobs.weight[mode, term] * ticks
                tick += length[stretch]
                if cell + 1 < len(curves.ticks) and tick == curves.ticks[cell + 1]:
                    cell += 1
    return total, lateness


@inner
def _chance(advantage: float) -> float:
    if abs(advantage) > NEGLIGIBLE:
        return 1.0 if advantage > 0 else 0.0
    return 1 / (1 + np.exp(-advantage))


@inner
def _settle(rate: Floats, length: Ints, wanted: int, softness: float, threshold: Floats) -> float:
    """Move `threshold[0]` by Newton's method, within a bracket. Returns the soft cost, or infinity if too few ticks."""
    low, high = np.inf, -np.inf
    available = 0
    for stretch in range(len(rate)):
        low = min(low, rate[stretch])
        high = max(high, rate[stretch])
        available += length[stretch]
    if available < wanted:
        return np.inf
    low -= NEGLIGIBLE * softness
    high += NEGLIGIBLE * softness
    level = min(max(threshold[0], low), high)
    for _ in range(_NEWTON_STEPS):
        taken = slope = 0.0
        for stretch in range(len(rate)):
            chance = _chance((level - rate[stretch]) / softness)
            taken += length[stretch] * chance
            slope += length[stretch] * chance * (1 - chance) / softness
        if abs(taken - wanted) <= _NEWTON_TOLERANCE * wanted:
            break
        if taken < wanted:
            low = level
        else:
            high = level
        level = level + (wanted - taken) / slope if slope > 0 else high
        if not low < level < high:
            level = (low + high) / 2
    threshold[0] = level
    cost = level * wanted
    for stretch in range(len(rate)):
        advantage = (level - rate[stretch]) / softness
        smoothed = max(advantage, 0) if abs(advantage) > NEGLIGIBLE else np.log1p(np.exp(advantage))
        cost -= softness * length[stretch] * smoothed
    return cost
