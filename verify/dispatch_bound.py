"""The bound for dispatch and two-stage; see docs/bounds/dispatch.md, whose symbols the comments use.

Delays, energies, watts and square roots are rounded down. That lowers every cost, and lets more jobs under a cap. The
bound holds for any prices, tangents and ends of ranges, so those are rounded to whole numbers first.
"""

from collections.abc import Sequence
from fractions import Fraction
from itertools import chain
from math import isqrt
from typing import NamedTuple, Optional

from .dispatch import Certificate, DelayRange, Instance, TwoStageInstance
from .exact import fine_scale, scaled
from .guards import STEPS_TO_STORE, Budget, require, require_length
from .placement_bound import least_watts

STEPS_TO_FIND_COSTS = 3 * STEPS_TO_STORE


class Alone(NamedTuple):
    """A job alone in a centre: t, e and v."""

    delay: int
    energy: int
    vms: int


class Offer(NamedTuple):
    """A job in a centre under some prices: e, then q × v − u, and the most jobs among which it is under the cap."""

    energy: int
    price: int
    most_jobs: int


class Costs:
    """For each centre, its jobs alone and its W, in the objective's unit at one scale."""

    def __init__(self, instance: Instance, budget: Budget) -> None:
        jobs, centers = instance.jobs, instance.centers
        budget.spend(STEPS_TO_FIND_COSTS * len(jobs) * len(centers))
        vms = [0] * len(jobs)
        power = [[Fraction(0)] for _ in centers]
        if isinstance(instance, TwoStageInstance):
            vms = [job.vms for job in instance.jobs]
            tables = [least_watts(center.servers, sum(vms), budget) for center in instance.centers]
            power = [[instance.power_weight * watts for watts in table] for table in tables]
        delays = [[instance.delay_weight * center.seconds(job) for job in jobs] for center in centers]
        energies = [[instance.energy_weight * center.joules(job) for job in jobs] for center in centers]
        self.scale = scale = fine_scale(chain(*delays, *energies, *power))
        self.power = [[scaled(cost, scale) for cost in table] for table in power]
        self.alone = [
            [Alone(scaled(delay, scale), scaled(energy, scale), count) for delay, energy, count in zip(*rows, vms)]
            for rows in zip(delays, energies)
        ]


def bound(instance: Instance, certificate: Certificate, budget: Budget) -> Fraction:
    """The least, over the ranges of the largest delay, of the range's low end plus its rest."""
    require_length(certificate.tangents, len(instance.centers), "tangents")
    for each in certificate.ranges:
        require((each.job_prices is None) == (each.vm_prices is None), "a range has both kinds of price, or neither")
        if each.job_prices is not None and each.vm_prices is not None:
            require_length(each.job_prices, len(instance.jobs), "job_prices")
            require_length(each.vm_prices, len(instance.centers), "vm_prices")
    if not instance.jobs:
        return Fraction(0)

    costs = Costs(instance, budget)
    any_rest = max(_tangent_bound(costs, certificate.tangents), 0)
    low = _least_delay(costs)
    bounds = []
    for each in certificate.ranges:
        cap = None if each.high is None else scaled(each.high, costs.scale)
        bounds.append(low + max(any_rest, _rest(costs, each, cap, budget)))
        if cap is not None:
            low = max(low, cap)
    return Fraction(min(bounds), costs.scale)


def _least_delay(costs: Costs) -> int:
    """D₀."""
    slowest_job = max(min(alone.delay for alone in choices) for choices in zip(*costs.alone))
    by_count = [
        count * delay for jobs in costs.alone for count, delay in enumerate(sorted(job.delay for job in jobs), start=1)
    ]
    return max(slowest_job, sorted(by_count)[len(costs.alone[0]) - 1])


def _tangent_bound(costs: Costs, given: Sequence[Fraction]) -> int:
    scale = costs.scale
    tangents = [max(scaled(tangent, scale), 0) for tangent in given]  # z
    per_vm = [min((cost // vms for vms, cost in enumerate(table) if vms), default=0) for table in costs.power]  # g
    # Products of two scaled numbers are at the square of the scale, until the last line.
    paid = [
        [2 * tangent * isqrt(job.energy * scale) + vm_cost * job.vms * scale for job in jobs]
        for jobs, tangent, vm_cost in zip(costs.alone, tangents, per_vm)
    ]
    return (sum(map(min, zip(*paid))) - sum(tangent**2 for tangent in tangents)) // scale


def _rest(costs: Costs, delays: DelayRange, cap: Optional[int], budget: Budget) -> int:
    """rest(cap), or 0 for a range with no prices."""
    if delays.job_prices is None or delays.vm_prices is None:
        return 0
    job_prices = [scaled(price, costs.scale) for price in delays.job_prices]
    rest = sum(job_prices)
    for jobs, power, given in zip(costs.alone, costs.power, delays.vm_prices):
        budget.spend(2 * len(jobs) + len(power))
        vm_price = scaled(given, costs.scale)
        offers = []
        for job, price in zip(jobs, job_prices):
            most_jobs = len(jobs) if cap is None or job.delay == 0 else cap // job.delay
            offers.append(Offer(job.energy, vm_price * job.vms - price, most_jobs))
        rest += _cheapest_jobs(offers, budget) + min(cost - vm_price * vms for vms, cost in enumerate(power))
    return rest


def _cheapest_jobs(offers: Sequence[Offer], budget: Budget) -> int:
    """jobs(k).

    A best choice needs no job whose value is not negative: without it, the others are cheaper and quicker too. Values
    and delays grow with the count, so a job that has dropped out stays out.
    """
    cheapest, count = 0, 1
    while len(offers) >= count:
        budget.spend(len(offers))
        offers = [offer for offer in offers if count <= offer.most_jobs and count * offer.energy + offer.price < 0]
        if len(offers) >= count:
            values = sorted([count * offer.energy + offer.price for offer in offers])
            cheapest = min(cheapest, sum(values[:count]))
        count += 1
    return cheapest
