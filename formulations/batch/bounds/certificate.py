"""Certificates: the multipliers, and nothing else."""

import math

import numpy as np

from wattbound.core.errors import InvalidAnswer
from wattbound.core.results import Bound, certified
from wattbound.core.schema import Fields
from wattbound.formulations.batch.bounds import relaxation
from wattbound.formulations.batch.bounds.multipliers import Multipliers
from wattbound.problems import batch


def certified_bound(instance: batch.Instance, duals: Multipliers, limit: float, proved: float) -> Bound:
    """`proved` must be the value of these multipliers."""

    def numbers() -> Fields:
        return {"ticks": duals.ticks.tolist(), "prices": list(duals.prices), "service_price": duals.service_price}

    return certified(batch.Certificate, instance, proved, limit, numbers)


def value(instance: batch.Instance, certificate: batch.Certificate) -> float:
    ticks = np.array(certificate.ticks, np.int64)
    rows = len(batch.resource_table(instance).names)
    if ticks[0] != 0 or (np.diff(ticks) <= 0).any():
        raise InvalidAnswer("ticks must start at 0, and rise")
    if [len(row) for row in certificate.prices] != [len(ticks) - 1] * rows:
        raise InvalidAnswer(f"prices must be {rows} lists, each with one price for every cell between the ticks")
    prices = np.array(certificate.prices).reshape(rows, len(ticks) - 1).clip(0)
    return relaxation.value(
        instance, Multipliers(ticks, prices, certificate.service_price), math.floor(certificate.service_limit)
    )
