"""Certificates: tangents, and ranges of the largest delay, each with its prices."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from wattbound.core.errors import InvalidAnswer
from wattbound.core.results import Bound, certified
from wattbound.core.schema import Fields
from wattbound.formulations.dispatch.bounds import relaxation
from wattbound.formulations.dispatch.bounds.subgradient import DelayRange
from wattbound.problems import dispatch, two_stage
from wattbound.problems.dispatch import Costs
from wattbound.problems.spread import costs_with_power

# A check values about jobs² cells for each range.
_MAX_CHECKED_CELLS = 2e10


def certified_bound(
    kind: type[dispatch.Ranges],
    instance: dispatch.Fields,
    costs: Costs,
    ranges: Sequence[DelayRange],
    *,
    with_prices: bool,
) -> Bound:
    """With no jobs, there are no ranges. A range that rests on the tangents alone needs no prices."""
    ordered = sorted(ranges, key=lambda one: (one.high, one.low))
    jobs = len(costs.vms)

    def numbers() -> Fields:
        listed: list[Fields] = [
            {"high": one.high if one.high < np.inf else None}
            | ({"job_prices": one.prices[:jobs], "vm_prices": one.prices[jobs:]} if with_prices else {})
            for one in ordered
        ]
        return {
            "tangents": relaxation.find_tangents(costs) if jobs else 0 * costs.power[:, 0],
            "ranges": listed or [{"high": None}],
        }

    return certified(kind, instance, min((one.bound for one in ordered), default=0.0), np.inf, numbers)


def _value(costs: Costs, certificate: dispatch.Ranges) -> float:
    jobs, centers = costs.delay.shape
    highs = [np.inf if one.high is None else one.high for one in certificate.ranges]
    if highs[-1] < np.inf or any(later < earlier for earlier, later in pairwise(highs)):
        raise InvalidAnswer("ranges: their high ends must not fall, and the last must be null")
    priced = [one for one in certificate.ranges if one.job_prices is not None]
    if len(certificate.tangents) != centers or any(
        (len(one.job_prices or ()), len(one.vm_prices or ())) != (jobs, centers) for one in priced
    ):
        raise InvalidAnswer("there must be a tangent and a VM price for each centre, and a price for each job")
    if len(priced) * jobs**2 > _MAX_CHECKED_CELLS:
        raise InvalidAnswer("ranges: so many would take too long to check")
    if not jobs:
        return 0.0
    least_delay = relaxation.least_delay(costs)
    tangent_rest = relaxation.tangent_bound(costs, np.array(certificate.tangents).clip(0))[1]
    bounds = []
    for one, low, high in zip(certificate.ranges, [0.0, *highs], highs, strict=False):
        rest = tangent_rest
        if one.job_prices is not None:
            rest = max(rest, relaxation.value(costs, np.array(one.job_prices + (one.vm_prices or ())), high).value)
        bounds.append(max(low, least_delay) + max(rest, 0))
    return min(bounds)


def value(instance: dispatch.Instance, certificate: dispatch.Certificate) -> float:
    return _value(dispatch.weighted_costs(instance), certificate)


def value_two_stage(instance: two_stage.Instance, certificate: dispatch.Certificate) -> float:
    return _value(costs_with_power(instance), certificate)
