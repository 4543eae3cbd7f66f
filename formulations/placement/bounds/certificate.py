"""Certificates. One proves the better of the migration bound and, if it has their prices, the turnover bound."""

import numpy as np

from wattbound.core.errors import InvalidAnswer
from wattbound.core.results import Bound, certified
from wattbound.core.schema import Fields, Floats
from wattbound.formulations.placement.bounds import turnover
from wattbound.formulations.placement.bounds.migration import Migration, power_table
from wattbound.problems import placement


def migration_bound(instance: placement.Instance, rejection_limit: float, most_cells: int) -> Bound:
    """At the best price of a rejection, if finding it takes a table of at most so many cells, and else at none."""
    relaxation = Migration(instance, power_table(instance), rejection_limit)
    price = relaxation.find_price(most_cells)
    return certified(
        placement.Certificate, instance, relaxation.value(price), rejection_limit, lambda: {"rejection_price": price}
    )


def turnover_bound(instance: placement.Instance, prices: Floats, rejection_limit: float, proved: float) -> Bound:
    """`proved` must be the value of these prices."""

    def numbers() -> Fields:
        return {"rejection_price": 0, "start_prices": prices[turnover.STARTS], "end_prices": prices[turnover.ENDS]}

    return certified(placement.Certificate, instance, proved, rejection_limit, numbers)


def value(instance: placement.Instance, certificate: placement.Certificate) -> float:
    limit = certificate.service_limit
    prices = (certificate.start_prices, certificate.end_prices)
    proved = Migration(instance, power_table(instance), limit).value(certificate.rejection_price)
    if not any(prices):
        return proved
    if not instance.vms or set(map(len, prices)) != {len(placement.segments(instance).ticks) + 1}:
        raise InvalidAnswer(
            "start_prices and end_prices must each have one price for every tick with a start or an end"
        )
    if turnover.steps(instance) > turnover.MAX_STEPS:
        raise InvalidAnswer("start_prices and end_prices would take too long to check on an instance of this size")
    return max(proved, turnover.Turnover(instance, limit).value(np.array(prices)).joules)
