"""What online methods see of the tariff: the next 24 hours. Beyond those, they take each day to be the same."""

import numpy as np

from wattbound.core.kernel import kernel, leaf
from wattbound.core.schema import MAX_TICK, Floats, Ints, column
from wattbound.problems import batch

DAY_S = 86_400
# A later start must be cheaper by this share, so that rounding holds no job back.
_WORTH_WAITING = 1e-9


def day_ticks(instance: batch.Instance) -> int:
    return max(round(min(DAY_S / instance.tick_s, MAX_TICK)), 1)


@kernel
def visible(ticks: Ints, values: Floats, now: int, day: int) -> tuple[Ints, Floats]:
    """The tariff's steps during [now, now + day), the first of them cut to begin now."""
    first, stop = np.searchsorted(ticks, now, side="right") - 1, np.searchsorted(ticks, now + day)
    return np.maximum(ticks[first:stop], now), values[first:stop].copy()


def cheapest_starts(instance: batch.Instance) -> Ints:
    """For each job, the earliest of the starts within its slack at which its request costs least."""
    jobs, tariff, slack = batch.job_table(instance), batch.prices(instance), column(instance.jobs, "slack")
    return _cheapest_starts(tariff.ticks, tariff.values, day_ticks(instance), jobs.submit, jobs.requested, slack)


@kernel
def _cheapest_starts(ticks: Ints, values: Floats, day: int, submit: Ints, length: Ints, slack: Ints) -> Ints:
    starts = submit.copy()
    for job in range(len(submit)):
        seen, price = visible(ticks, values, submit[job], day)
        steps = np.append(seen - submit[job], day)
        sums = np.append(0.0, np.cumsum(price * (steps[1:] - steps[:-1])))
        # Whole days of a job cost the same wherever it starts.
        rest, latest, least = length[job] % day, min(slack[job], day - 1), np.inf
        # The cost is linear until the start or the end meets a step.
        for delay in np.unique(np.minimum(np.append(steps, (steps - rest) % day), latest)):
            cost = _sum_until(steps, sums, price, delay + rest) - _sum_until(steps, sums, price, delay)
            if cost < least - _WORTH_WAITING * sums[-1]:
                least, starts[job] = cost, submit[job] + delay
    return starts


@leaf
def _sum_until(steps: Ints, sums: Floats, price: Floats, tick: int) -> float:
    days, tick = divmod(tick, steps[-1])
    step = np.searchsorted(steps, tick, side="right") - 1
    return days * sums[-1] + sums[step] + price[step] * (tick - steps[step])
