"""What the planner expects a watt to cost in each slot of the coming days: the tariff, and a price of scarcity.

The price of scarcity comes from water-filling. If the work at hand would fill 40% of the coming day, it would take the
cheapest 40% of its slots. One more job in those slots then pushes work into the next cheapest, so they all cost as much
as that one. This is the dual of the bound's capacity rows, for work that can be divided and moved freely.
"""

import math
from typing import NamedTuple

import numpy as np

from wattbound.core.cells import cell_of
from wattbound.core.kernel import inner
from wattbound.core.schema import Floats
from wattbound.heuristics.batch.forecast import Day, Tariffs, look_ahead, new_day, sum_until

_SLOTS_A_DAY = 48
_DAYS = 4


class Outlook(NamedTuple):
    """Slots of `slot` ticks, of which a day has `daily`, from the tick of the last pricing. Arrays are by partition.

    Attributes:
        usual: The mean of the tariffs that have been seen, by slot of the day.
        rates: The expected tariff, by slot.
        rising: The first day's rates, sorted.
        tariff, scarcity: The sums of the rates and of the prices of scarcity, up to each slot.
    """

    slot: int
    daily: int
    day: Day
    usual: Floats
    rates: Floats
    rising: Floats
    tariff: Floats
    scarcity: Floats


def new_outlook(tariffs: Tariffs) -> Outlook:
    slot = math.ceil(tariffs.day / _SLOTS_A_DAY)
    daily = round(tariffs.day / slot)
    usual, rising = np.zeros((2, len(tariffs.values), daily))
    rates, tariff, scarcity = np.zeros((3, len(tariffs.values), _DAYS * daily + 3))
    return Outlook(slot, daily, new_day(tariffs), usual, rates, rising, tariff, scarcity)


@inner
def expect_tariff(
    outlook: Outlook, tariffs: Tariffs, partition: int, now: int, novelty: float, fading_days: float
) -> None:
    """The forecast for a day, and then the usual tariff for the time of day.

    The forecast's present error carries over into the first, and its last departure from the usual into the second.
    Both fade. `novelty` is the weight of this forecast in what is usual.
    """
    daily, slot = outlook.daily, outlook.slot
    rates = outlook.rates[partition]
    usual = outlook.usual[partition]
    rising = outlook.rising[partition]
    steps = look_ahead(tariffs, partition, now, outlook.day)
    present = cell_of(tariffs.ticks, now)
    surprise = tariffs.values[partition, present] - tariffs.forecast[partition, present]
    kept = 1 - 1 / (1 + fading_days * daily)
    for ahead in range(daily):
        rate = (sum_until(outlook.day, steps, (ahead + 1) * slot) - sum_until(outlook.day, steps, ahead * slot)) / slot
        surprise *= kept
        if ahead * slot >= outlook.day.ticks[1]:
            rate = max(rate + surprise, 0.0)
        rates[ahead] = rate
        time_of_day = (now // slot + ahead) % daily
        usual[time_of_day] += novelty * (rate - usual[time_of_day])
        place = ahead
        while place and rising[place - 1] > rate:
            rising[place] = rising[place - 1]
            place -= 1
        rising[place] = rate
    surprise = rates[daily - 1] - usual[(now // slot - 1) % daily]
    for ahead in range(daily, len(rates)):
        surprise *= kept
        rates[ahead] = max(usual[(now // slot + ahead) % daily] + surprise, 0.0)
    for ahead in range(len(rates) - 1):
        outlook.tariff[partition, ahead + 1] = outlook.tariff[partition, ahead] + rates[ahead]


@inner
def price_scarcity(outlook: Outlook, partition: int, load: float, steepness: float) -> None:
    """`load` is the share of a day that the work at hand fills. Past 1, the level goes on rising at this steepness."""
    rates = outlook.rates[partition]
    rising = outlook.rising[partition]
    sums = outlook.scarcity[partition]
    level = rising[min(int(load * outlook.daily), outlook.daily - 1)] * (1 + steepness * max(load - 1, 0.0))
    for ahead in range(len(rates) - 1):
        sums[ahead + 1] = sums[ahead] + max(level - rates[ahead], 0.0)


@inner
def sum_over(sums: Floats, daily: int, start: float, length: float) -> float:
    """From a `start` within the first day, in slots. Days past the outlook cost as much as its last."""
    last = _DAYS * daily
    days = max(math.ceil((start + length - last) / daily), 0) if start + length > last else 0
    beyond = days * (sums[last] - sums[last - daily])
    return _sum_until(sums, start + length - days * daily) - _sum_until(sums, start) + beyond


@inner
def _sum_until(sums: Floats, slots: float) -> float:
    whole = int(slots)
    return sums[whole] + (slots - whole) * (sums[whole + 1] - sums[whole])
