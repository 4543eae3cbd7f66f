"""Certificates. One proves the better of its potential's bound and, if it has spell prices, theirs."""

import math
from typing import Any

import numpy as np

from wattbound.core.errors import InvalidAnswer
from wattbound.core.problem import Bound
from wattbound.core.schema import Floats, Ints, fingerprint
from wattbound.formulations.dvfs.ascent import Potential
from wattbound.formulations.dvfs.potential import potential_bound
from wattbound.formulations.dvfs.spells import MAX_GROUP, TOLERANCES, Spells
from wattbound.problems import dvfs


def certified(
    instance: dvfs.Instance, potential: Potential, limit: float, spells: dict[str, Any] | None = None
) -> Bound:
    """The bound that these numbers prove, as `check` will find it."""
    claim = {
        "instance_sha256": fingerprint(instance),
        "service_limit": min(limit, len(instance.tasks)),
        "lower_bound": 0,
    }
    draft = dvfs.Certificate.model_validate(
        claim | {"ticks": potential.nodes.tolist(), "potential": potential.values, "spells": spells}
    )
    value = verify(instance, draft)
    return Bound(value, limit, draft.model_copy(update={"lower_bound": value}) if math.isfinite(value) else None)


def verify(instance: dvfs.Instance, certificate: dvfs.Certificate) -> float:
    ticks, potential = np.array(certificate.ticks, np.int64), np.array(certificate.potential)
    if len(ticks) != len(potential):
        raise InvalidAnswer(f"there are {len(ticks):,} ticks but {len(potential):,} values of the potential")
    if (np.diff(ticks) <= 0).any():
        raise InvalidAnswer(f"ticks[{np.argmax(np.diff(ticks) <= 0) + 1}] is not after the tick before it")
    value = potential_bound(instance, ticks, potential, certificate.service_limit)
    if certificate.spells is None:
        return value
    return max(value, _spell_bound(instance, ticks, potential, certificate.spells, certificate.service_limit))


def _spell_bound(
    instance: dvfs.Instance, ticks: Ints, potential: Floats, listed: dvfs.SpellPrices, limit: float
) -> float:
    if not len(listed.prices) == len(listed.grades) == len(instance.tasks):
        raise InvalidAnswer("spells: there must be one price and one grade for each task")
    spells, given, shortfall = Spells(instance, listed.idle_share), np.array(listed.prices), 0.0
    prices = spells.potential_prices(ticks, potential)
    for members in spells.groups():
        if grade := listed.grades[members[0]]:
            searchable = grade < len(TOLERANCES) and len(members) <= MAX_GROUP
            if not searchable or (priced := spells.price(spells.group(members, grade), given[members])) is None:
                raise InvalidAnswer(
                    f'spells: the search from task "{instance.tasks[members[0]].id}" on is past its limits'
                )
            prices[members], shortfall = given[members], shortfall + priced.shortfall
    return spells.bound(prices, shortfall, limit)
