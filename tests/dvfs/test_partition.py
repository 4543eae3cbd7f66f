"""Listing spells and partitioning the tasks, against plain enumeration."""

import math
from itertools import permutations, product

import numpy as np
import pytest
from properties import optimum
from support import bound_with

import wattbound
from wattbound import catalogue
from wattbound.bench.agreement import tiny
from wattbound.core.settings import Settings
from wattbound.core.timing import never
from wattbound.formulations.dvfs.bounds.covering import cheapest_partition
from wattbound.formulations.dvfs.bounds.partition import GroupSpells
from wattbound.formulations.dvfs.bounds.spells import Spells
from wattbound.formulations.dvfs.bounds.subsets import subset_bounds
from wattbound.formulations.dvfs.parameters import Parameters

NO_OTHER_PROOF = Parameters(subset_tasks=0, exact_variables=0)


def cheapest_spell(spells, order):
    """Tick by tick: the least cost of running these tasks in this order, with no wait that costs a switch."""
    by_end = None
    for task in order:
        ends = {}
        for level, start in product(range(spells.ticks.shape[1]), range(spells.first[task], spells.deadline[task])):
            waits = [(spells.idle * (start - end), cost) for end, cost in (by_end or {}).items() if end <= start]
            before = [spells.switch] if by_end is None else [w + cost for w, cost in waits if w < spells.switch]
            if before and (end := start + spells.ticks[task, level]) <= spells.deadline[task]:
                ends[end] = min(ends.get(end, math.inf), min(before) + spells.energy[task, level])
        by_end = ends
    return min(by_end.values(), default=math.inf)


def test_every_spell_within_the_threshold_is_listed():
    longest = 0
    for seed in range(25):
        rng = np.random.default_rng(seed)
        instance = tiny(catalogue.problem("dvfs")).draw(rng)[0]
        spells = Spells(instance)
        prices = spells.energy.min(axis=1) + rng.uniform(-0.2, 0.8, len(instance.tasks)) * spells.switch
        threshold = rng.uniform(0, 0.5) * spells.switch
        for members in spells.groups():
            listed = GroupSpells(spells, members, prices).within(threshold, 10_000, never)
            found = dict(zip(*(listed.labels[name][listed.spells] for name in ("memory", "cost")), strict=True))
            for tasks in range(1, 2 ** len(members)):
                chosen = [task for place, task in enumerate(members) if tasks >> place & 1]
                reduced = min(cheapest_spell(spells, order) for order in permutations(chosen)) - prices[chosen].sum()
                if reduced <= threshold:
                    assert found[tasks] <= reduced + 1e-6
                    longest = max(longest, len(chosen))
    assert longest >= 3


def partitions(tasks, sets, cost):
    """The cost of each."""
    if not tasks:
        yield 0.0
    for one, price in zip(sets, cost, strict=True):
        if one & tasks == one and one & tasks & -tasks:
            yield from (price + rest for rest in partitions(tasks - one, sets, cost))


@pytest.mark.parametrize("seed", range(10))
def test_the_cheapest_partition_is_found_if_it_is_cheap_enough(seed):
    rng = np.random.default_rng(seed)
    sets = rng.choice(np.arange(1, 64), 25, replace=False)
    cost = rng.random(25)
    least = min(partitions(63, sets.tolist(), cost), default=math.inf)
    found = cheapest_partition(6, sets, cost, 1.0, 10_000, never)
    assert found.cost == pytest.approx(least if least <= 1 else math.inf)
    assert not found.chosen or (sets[found.chosen].sum(), cost[found.chosen].sum()) == (63, pytest.approx(least))


def test_partitions_stay_below_the_optimum():
    for seed in range(20):
        instance = tiny(catalogue.problem("dvfs")).draw(np.random.default_rng(seed))[0]
        found = bound_with(NO_OTHER_PROOF, instance, Settings(0.2, by_effort=True), 0)
        assert (math.inf if found.lower_bound is None else found.lower_bound) <= optimum(instance, 0)


def test_partitions_prove_what_the_search_over_all_subsets_does():
    provers = set()
    for seed in range(6):
        instance = wattbound.generate("dvfs", tasks=10, seed=seed)
        found = bound_with(NO_OTHER_PROOF, instance, Settings(2, by_effort=True))
        exhaustive = subset_bounds(instance, 0)[0]
        assert (found.status, found.objective) == ("optimal", pytest.approx(exhaustive, rel=1e-6))
        provers.add(found.proved_by)
    assert "the listed spells" in provers
