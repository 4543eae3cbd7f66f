"""Certificates: the multipliers, and nothing else."""

import math

import numpy as np

from wattbound.core.errors import InvalidAnswer
from wattbound.core.results import Bound
from wattbound.core.schema import fingerprint
from wattbound.formulations.batch.bounds import relaxation
from wattbound.formulations.batch.bounds.rows import Multipliers, row_count
from wattbound.problems import batch


def certified(instance: batch.Instance, duals: Multipliers, limit: float, proved: float) -> Bound:
    """`proved` must be the value of these multipliers."""
    if not math.isfinite(proved):
        return Bound(proved, limit)
    claim = {"instance_sha256": fingerprint(instance), "service_limit": min(limit, 1e20), "lower_bound": proved}
    numbers = {"ticks": duals.ticks.tolist(), "prices": list(duals.prices), "service_price": duals.service_price}
    return Bound(proved, limit, batch.Certificate.model_validate(claim | numbers))


def value(instance: batch.Instance, certificate: batch.Certificate) -> float:
    ticks, rows = np.array(certificate.ticks, np.int64), row_count(instance)
    if ticks[0] != 0 or (np.diff(ticks) <= 0).any():
        raise InvalidAnswer("ticks must start at 0, and rise")
    if [len(row) for row in certificate.prices] != [len(ticks) - 1] * rows:
        raise InvalidAnswer(f"prices must be {rows} lists, each with one price for every cell between the ticks")
    prices = np.array(certificate.prices).reshape(rows, len(ticks) - 1).clip(0)
    return relaxation.value(
        instance, Multipliers(ticks, prices, certificate.service_price), math.floor(certificate.service_limit)
    )
