"""A certificate's multipliers as prices that people can read."""

from itertools import pairwise

import numpy as np

from wattbound.problems.batch.model import Certificate, Instance
from wattbound.problems.batch.tables import EVERY_PARTITION, NEVER, resource_table

_HOUR_S, _MILLIWATTS_PER_KW = 3600, 1e6


def price_rows(instance: Instance, certificate: Certificate) -> list[dict[str, object]]:
    """What an hour of each resource is worth in each stretch of time, in the objective's unit."""
    resources = resource_table(instance)
    objective = instance.tariffs[0].unit if instance.tariffs[0] else "J"
    per_hour = instance.scale * _HOUR_S / instance.tick_s
    is_limited = resources.capacity_at(np.array(certificate.ticks[:-1], np.int64)) < NEVER
    rows: list[dict[str, object]] = []
    for row, (name, prices) in enumerate(zip(resources.names, certificate.prices, strict=True)):
        is_power = resources.partition[row] == EVERY_PARTITION
        factor = per_hour * (_MILLIWATTS_PER_KW if is_power else 1)
        unit = f"{objective} per kWh" if is_power else f"{objective} an hour, for one"
        for cell, (begin, end) in enumerate(pairwise(certificate.ticks)):
            price = factor * max(prices[cell], 0) if is_limited[row, cell] else 0.0
            times = {"from_s": begin * instance.tick_s, "to_s": end * instance.tick_s}
            rows.append({"resource": name, "unit": unit, **times, "price": price})
    return rows
