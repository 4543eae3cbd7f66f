"""The potential bound and the spell bound for dvfs; see docs/bounds/dvfs.md, whose symbols the comments use.

Both hold for any potential and any prices. So those are rounded to whole numbers first, and the rest is exact.
"""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from fractions import Fraction
from itertools import accumulate
from typing import Callable, Optional

from .curves import Curve
from .dvfs import Certificate, Instance, SpellPrices
from .dvfs_costs import Costs, Demand, total
from .dvfs_search import Search
from .exact import divide_up, scaled
from .guards import Budget, require, require_length
from .machines import Stop, cheapest_cold_life, cheapest_warm_life

# The tolerance τ of each grade that is searched, as a share of C.
TOLERANCES = {1: Fraction(0), 2: Fraction("0.003"), 3: Fraction("0.012"), 4: Fraction("0.04")}
LARGEST_SEARCHED_GROUP = 2000


def bound(instance: Instance, certificate: Certificate, budget: Budget) -> Optional[Fraction]:
    """The better of the two bounds, in joules. None means that more tasks must be late than the limit allows."""
    costs = Costs(instance, certificate, budget)
    bounds = [_potential_bound(instance, certificate, costs, budget)]
    if certificate.spells is not None:
        bounds.append(_spell_bound(instance, certificate, certificate.spells, costs, budget))
    finite = [each for each in bounds if each is not None]
    return instance.tick_s * Fraction(max(finite), costs.scale) if finite else None


def _potential_bound(instance: Instance, certificate: Certificate, costs: Costs, budget: Budget) -> Optional[int]:
    horizon = instance.horizon
    given = _given_potential(certificate, costs.scale, [0, instance.boot.ticks, horizon])
    potential = _repaired(given, lambda tick: costs.idle if tick < horizon else costs.idle + costs.base)
    nodes, values = potential.nodes, potential.values

    net_rates = [rate - costs.base if tick < horizon else rate for tick, rate in zip(nodes, potential.rates)]
    net = Curve(nodes, net_rates)  # P, but for a constant
    _charge_for_arcs(costs.tasks, net, budget)
    on_time = [
        min((mode.gross + net.cheapest(window) for mode, window in task.on_time()), default=None)
        for task in costs.tasks
    ]
    steepest_fall = -min(potential.rates)  # F. The last rate is 0.
    deepest_fall = max(peak - value for peak, value in zip(accumulate(values, max), values))  # D
    tasks = total(on_time, costs.late(steepest_fall, deepest_fall), certificate.limit)
    if tasks is None:
        return None

    stops = [Stop(tick, begin=costs.boot + value, end=costs.shutdown - value) for tick, value in zip(nodes, values)]
    warm = cheapest_warm_life(stops, opening=values[0], first_begin=0)
    cold = cheapest_cold_life(stops, first_begin=instance.boot.ticks)
    return tasks + instance.initially_on * warm + (instance.servers - instance.initially_on) * cold + costs.fixed


def _spell_bound(
    instance: Instance, certificate: Certificate, spells: SpellPrices, costs: Costs, budget: Budget
) -> Optional[int]:
    require_length(spells.prices, len(costs.tasks), "spells.prices")
    require_length(spells.grades, len(costs.tasks), "spells.grades")
    idle = scaled(spells.idle_share, costs.idle)  # σ × I
    given = _given_potential(certificate, costs.scale, [0])
    potential = _repaired({tick: min(max(value, 0), costs.switch) for tick, value in given.items()}, lambda _: idle)

    prices: list[Optional[int]] = [None] * len(costs.tasks)
    reduced_costs = 0
    for group in _groups(costs, idle):
        tasks = [costs.tasks[j] for j in group]
        grade = spells.grades[group[0]]
        if grade in TOLERANCES:
            require(len(group) <= LARGEST_SEARCHED_GROUP, f"a searched group has over {LARGEST_SEARCHED_GROUP} tasks")
            group_prices = [scaled(spells.prices[j], costs.scale) for j in group]
            tolerance = scaled(TOLERANCES[grade], costs.switch)
            search = Search(tasks, group_prices, costs.switch, idle, tolerance, budget)
            reduced_costs += sum(search.negative_reduced_costs()) - tolerance * len(group)
        else:
            _charge_for_arcs(tasks, potential, budget)
            group_prices = [
                min(mode.energy + potential.cheapest(window) for mode, window in task.on_time()) for task in tasks
            ]
        for j, price in zip(group, group_prices):
            prices[j] = price

    paid = total(prices, costs.late(idle, costs.switch), certificate.limit)
    return None if paid is None else paid + reduced_costs + costs.fixed - instance.initially_on * costs.boot


def _given_potential(certificate: Certificate, scale: int, more_nodes: Iterable[int]) -> dict[int, int]:
    """The value of π at each of its nodes, and at some more."""
    ticks = certificate.ticks
    values = {tick: scaled(value, scale) for tick, value in zip(ticks, certificate.potential)}
    for tick in set(more_nodes) - values.keys():
        after = bisect_right(ticks, tick)
        left = ticks[max(after - 1, 0)]
        right = ticks[min(after, len(ticks) - 1)]
        values[tick] = values[left]
        if left < right:
            values[tick] += (values[right] - values[left]) * (tick - left) // (right - left)
    return values


def _repaired(values: dict[int, int], steepest_fall: Callable[[int], int]) -> Curve:
    """The potential, raised from left to right so that it falls no faster than is allowed after each node.

    Slopes are rounded towards 0, so that the result stays between the least and the largest of the values.
    """
    nodes = sorted(values)
    reached, rates = values[0], []
    for begin, end in zip(nodes, nodes[1:]):
        change, ticks = values[end] - reached, end - begin
        rate = change // ticks if change >= 0 else max(divide_up(change, ticks), -steepest_fall(begin))
        rates.append(rate)
        reached += rate * ticks
    return Curve(nodes, [*rates, 0], initial=values[0])


def _groups(costs: Costs, idle: int) -> list[list[int]]:
    """The tasks that can be on time, cut wherever idling through a quiet period costs as much as switching."""
    punctual = [j for j, task in enumerate(costs.tasks) if task.on_time()]
    groups: list[list[int]] = []
    latest_deadline = 0
    for j in sorted(punctual, key=lambda j: costs.tasks[j].earliest):
        if not groups or idle * (costs.tasks[j].earliest - latest_deadline) >= costs.switch:
            groups.append([])
        groups[-1].append(j)
        latest_deadline = max(latest_deadline, costs.tasks[j].deadline)
    return groups


def _charge_for_arcs(tasks: Sequence[Demand], curve: Curve, budget: Budget) -> None:
    budget.spend(sum(curve.steps(window) for task in tasks for _, window in task.on_time()))
