"""Certificates: the duals, and nothing else."""

import math

import numpy as np

from wattbound.core.errors import InvalidAnswer
from wattbound.core.results import Bound, certified
from wattbound.core.schema import Fields
from wattbound.formulations.priority.bounds.relaxation import EndDuals, Relaxation, ServiceDuals, kinds_of
from wattbound.problems import priority


def certified_bound(
    instance: priority.Instance, end: EndDuals, service: ServiceDuals, limit: float, proved: float
) -> Bound:
    """`proved` must be the value of these duals."""

    def numbers() -> Fields:
        last_end = {"cuts": end.cuts, "by_cut": list(end.by_cut), "by_task": end.by_task}
        return last_end | {
            "service_price": service.price,
            "ticks": service.ticks.tolist(),
            "core_prices": list(service.core_prices),
        }

    return certified(priority.Certificate, instance, proved, limit, numbers)


def value(instance: priority.Instance, certificate: priority.Certificate) -> float:
    kinds = len(kinds_of(instance).cores)
    cuts = np.array(certificate.cuts, np.int64)
    ticks = np.array(certificate.ticks, np.int64)
    if ticks[0] != 0 or (np.diff(ticks) <= 0).any() or (np.diff(cuts) <= 0).any():
        raise InvalidAnswer("cuts and ticks must rise, and ticks must start at 0")
    shapes = (
        [len(row) for row in certificate.by_cut],
        len(certificate.by_task),
        [len(row) for row in certificate.core_prices],
    )
    if shapes != ([kinds] * len(cuts), len(instance.tasks), [len(ticks) - 1] * kinds):
        raise InvalidAnswer("by_cut, by_task or core_prices does not have the shape that the instance needs")
    if not instance.tasks:
        return 0.0
    end = EndDuals(cuts, np.reshape(certificate.by_cut, (-1, kinds)).clip(0), np.array(certificate.by_task).clip(0))
    prices = np.reshape(certificate.core_prices, (kinds, len(ticks) - 1)).clip(0)
    relaxation = Relaxation(instance, end, math.floor(certificate.service_limit))
    return relaxation.value(ServiceDuals(certificate.service_price, ticks, prices)).value
