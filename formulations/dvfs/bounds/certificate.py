"""Certificates. One proves the better of its potential's bound and, if it has spell prices, theirs."""

import math

import numpy as np

from wattbound.core.errors import InvalidAnswer
from wattbound.core.results import Bound, certified
from wattbound.core.schema import Fields
from wattbound.formulations.dvfs.bounds import potential
from wattbound.formulations.dvfs.bounds.potential import Potential
from wattbound.formulations.dvfs.bounds.spells import MAX_GROUP, TOLERANCES, LabelLimits, Spells
from wattbound.problems import dvfs

# Well above what an oracle allows itself, so that a check never gives up on a search that an oracle finished.
_CHECK_LIMITS = LabelLimits(labels=600_000, comparisons=20_000_000)


def certified_bound(
    instance: dvfs.Instance, duals: Potential, limit: float, proved: float, spells: Fields | None = None
) -> Bound:
    """`proved` must be the value of the potential or of the spell prices, and the potential must be feasible."""

    def numbers() -> Fields:
        return {"ticks": duals.ticks.tolist(), "potential": duals.values, "spells": spells}

    return certified(dvfs.Certificate, instance, proved, limit, numbers)


def potential_bound(instance: dvfs.Instance, duals: Potential, limit: float) -> Bound:
    duals = potential.feasible(instance, duals)
    return certified_bound(instance, duals, limit, potential.value(instance, duals, limit))


def value(instance: dvfs.Instance, certificate: dvfs.Certificate) -> float:
    duals = Potential(np.array(certificate.ticks, np.int64), np.array(certificate.potential))
    if len(duals.ticks) != len(duals.values):
        raise InvalidAnswer(f"there are {len(duals.ticks):,} ticks but {len(duals.values):,} values of the potential")
    if (out_of_order := np.diff(duals.ticks) <= 0).any():
        raise InvalidAnswer(f"ticks[{np.argmax(out_of_order) + 1}] is not after the tick before it")
    proved = potential.value(instance, duals, certificate.service_limit)
    if certificate.spells is None:
        return proved
    return max(proved, _spell_bound(instance, duals, certificate.spells, certificate.service_limit))


def _spell_bound(instance: dvfs.Instance, duals: Potential, listed: dvfs.SpellPrices, limit: float) -> float:
    if not len(listed.prices) == len(listed.grades) == len(instance.tasks):
        raise InvalidAnswer("spells: there must be one price and one grade for each task")
    spells = Spells(instance, listed.idle_share, _CHECK_LIMITS)
    given = np.array(listed.prices)
    shortfalls = []
    prices = spells.potential_prices(duals)
    for members in spells.groups():
        if grade := listed.grades[members[0]]:
            searchable = grade < len(TOLERANCES) and len(members) <= MAX_GROUP
            if not searchable or (priced := spells.price(spells.group(members, grade), given[members])) is None:
                first_task = instance.tasks[members[0]].id
                raise InvalidAnswer(f'spells: the search from task "{first_task}" on is past its limits')
            prices[members] = given[members]
            shortfalls.append(priced.shortfall)
    return spells.value(prices, math.fsum(shortfalls), limit)
