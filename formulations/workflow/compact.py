"""The exact model in which no host has a number: it says which instances share a host, a rack and a pod.

Hosts are alike, so a model that numbers them holds each schedule many times over. This one holds it once. Task
instances are called units here, and go by falling work. See docs/workflow.md.
"""

from collections import defaultdict
from itertools import combinations, permutations
from typing import Any, NamedTuple

import numpy as np
import pyomo.core as pyo

from wattbound.core.results import Formulation
from wattbound.core.schema import Flags
from wattbound.formulations.modelling import chosen, row, whole
from wattbound.formulations.workflow import milp
from wattbound.formulations.workflow.units import is_small, tasks_of_units
from wattbound.problems import workflow
from wattbound.problems.workflow.fat_tree import HOST, KINDS, POD, RACK, TREE, Network
from wattbound.problems.workflow.graph import Communication, Graph, Plan, assemble, communications, graph
from wattbound.problems.workflow.windows import windows

_TIERS = (HOST, RACK, POD)
# A unit that stands in the places of the last pod that have no host.
_FILLER = -1


class _Counted(NamedTuple):
    """The `groups` that hold an active unit, and for each unit the earlier ones that are active `beside` it."""

    groups: pyo.Var
    beside: dict[int, dict[int, pyo.Var]]


def build(instance: workflow.Instance, lateness_limit: float) -> Formulation[workflow.Solution]:
    """With many units or many ticks, this is the model with numbered hosts."""
    spans = windows(instance, lateness_limit)
    if not is_small(instance, spans):
        return milp.build(instance, lateness_limit)
    task = tasks_of_units(instance).tolist()
    filled = _filled_places(instance.network)
    traffic = communications(instance)
    starts = [range(a, b + 1) for a, b in zip(spans.earliest.tolist(), spans.latest.tolist(), strict=True)]

    model = pyo.ConcreteModel("workflow")
    model.units = pyo.RangeSet(_FILLER if filled else 0, len(task) - 1)
    model.start = pyo.Var([(u, t) for u, ticks in enumerate(starts) for t in ticks], domain=pyo.Binary)
    model.shares = pyo.Var(_TIERS, list(combinations(model.units, 2)), domain=pyo.Binary)
    model.crosses = pyo.Var(range(len(traffic)), _TIERS, domain=pyo.Binary)
    model.flags = pyo.VarList(domain=pyo.Binary)
    model.counts = pyo.VarList(domain=pyo.NonNegativeIntegers, bounds=(0, len(model.units)))
    model.counting = pyo.ConstraintList()
    model.starts_once = pyo.Constraint(range(len(starts)), rule=lambda m, u: sum(m.start[u, t] for t in starts[u]) == 1)
    _sharing_is_transitive(model)
    _groups_fit_in_the_tree(model, instance.network, filled)
    awake = _hosts_are_awake_and_hold_their_units(model, instance, task)
    network = _communications_hold_their_subtrees(model, instance.network, task, traffic)
    milp.children_wait(model, instance, traffic, starts)
    watt_ticks = workflow.work_watt_ticks(instance) + instance.host.idle_watts * awake + network
    model.objective = pyo.Objective(expr=instance.tick_s * watt_ticks)

    def decode(solved: pyo.ConcreteModel) -> workflow.Solution:
        start = np.array([tick for _, tick in chosen(solved.start)])
        hosts = np.array(_numbered_hosts(solved, instance.network, filled))
        return assemble(instance, Plan(start, hosts[np.argsort(task)]))

    return Formulation(model, decode, is_whole=False)


def _filled_places(network: Network) -> dict[int, int]:
    """By tier, the filler's hosts in its rack and its racks in its pod. Empty if the last pod is full."""
    missing = -network.hosts % network.group_size(POD)
    whole_racks, hosts = divmod(missing - 1, network.group_size(RACK))
    return {HOST: hosts + 1, RACK: whole_racks + 1} if missing else {}


def _shares(model: pyo.ConcreteModel, tier: int, one: int, other: int) -> Any:
    return model.shares[tier, min(one, other), max(one, other)]


def _sharing_is_transitive(model: pyo.ConcreteModel) -> None:
    model.transitive = pyo.Constraint(
        _TIERS,
        [(a, b, c) for a, b, c in permutations(model.units, 3) if a < c],
        rule=lambda m, tier, a, b, c: _shares(m, tier, a, b) + _shares(m, tier, b, c) <= 1 + m.shares[tier, a, c],
    )
    model.nested = pyo.Constraint(
        [HOST, RACK],
        list(combinations(model.units, 2)),
        rule=lambda m, tier, a, b: m.shares[tier, a, b] <= m.shares[tier + 1, a, b],
    )


def _groups_fit_in_the_tree(model: pyo.ConcreteModel, network: Network, filled: dict[int, int]) -> None:
    """Each group is counted at its first unit. A rack has room for k/2 hosts, and a pod for as many racks."""
    units = list(model.units)
    model.is_first = pyo.Var(_TIERS, units, domain=pyo.Binary)
    model.has_a_first = pyo.Constraint(
        list(model.is_first),
        rule=lambda m, tier, b: m.is_first[tier, b] + sum(m.shares[tier, a, b] for a in units if a < b) >= 1,
    )
    model.is_sibling = pyo.Var([HOST, RACK], list(combinations(units, 2)), domain=pyo.Binary)
    model.siblings = pyo.Constraint(
        list(model.is_sibling),
        rule=lambda m, tier, a, b: m.is_first[tier, b] + m.shares[tier + 1, a, b] <= 1 + m.is_sibling[tier, a, b],
    )

    def has_room(m: pyo.ConcreteModel, tier: int, a: int) -> object:
        taken = filled[tier] if a == _FILLER else 1
        return row(m, taken + sum(m.is_sibling[tier, a, b] for b in units if a < b) <= network.k // 2)

    model.has_room = pyo.Constraint([HOST, RACK], units, rule=has_room)
    model.pods_suffice = pyo.Constraint(expr=sum(model.is_first[POD, a] for a in units) <= len(network.groups(POD)))
    if filled:
        model.filler_is_alone = pyo.Constraint(units[1:], rule=lambda m, b: m.shares[HOST, _FILLER, b] == 0)


def _during(model: pyo.ConcreteModel, task: int, offset: int, ticks: int) -> dict[int, pyo.Var]:
    """For each tick, a flag that it is among so many from `offset` after the task's start."""
    causes = defaultdict(list)
    for (u, start), starts_then in model.start.items():
        if u == task:
            for tick in range(start + offset, start + offset + ticks):
                causes[tick].append(starts_then)
    flags = {tick: model.flags.add() for tick in causes}
    for tick, flag in flags.items():
        model.counting.add(flag == sum(causes[tick]))
    return flags


def _count_groups(
    model: pyo.ConcreteModel, tier: int, active: dict[int, pyo.Var], apart: Flags | None = None
) -> _Counted:
    """An active unit counts, unless an earlier one in its group is active too. Those `apart` are never both active."""
    beside: dict[int, dict[int, pyo.Var]] = {}
    counted = []
    for unit in sorted(active):
        beside[unit] = {earlier: model.flags.add() for earlier in beside if apart is None or not apart[earlier, unit]}
        for earlier, flag in beside[unit].items():
            model.counting.add(flag <= active[earlier])
            model.counting.add(flag <= model.shares[tier, earlier, unit])
        counted.append(model.flags.add())
        model.counting.add(active[unit] <= counted[-1] + sum(beside[unit].values()))
    groups = model.counts.add()
    model.counting.add(groups >= sum(counted))
    return _Counted(groups, beside)


def _hosts_are_awake_and_hold_their_units(
    model: pyo.ConcreteModel, instance: workflow.Instance, task: list[int]
) -> Any:
    """Returns the host-ticks."""
    g = graph(instance)
    cores = g.cores[task].tolist()
    runs = [_during(model, u, 0, ticks) for u, ticks in enumerate(g.ticks.tolist())]
    apart = _are_related(g)[np.ix_(task, task)]
    model.cores_suffice = pyo.ConstraintList()
    awake = []
    for tick in sorted(set().union(*runs)):
        running = {unit: runs[u][tick] for unit, u in enumerate(task) if tick in runs[u]}
        hosts, beside = _count_groups(model, HOST, running, apart)
        awake.append(hosts)
        for unit, flags in beside.items():
            for earlier, flag in flags.items():
                model.counting.add(running[earlier] + model.shares[HOST, earlier, unit] <= 1 + flag)
            others = sum(cores[earlier] * flag for earlier, flag in flags.items())
            model.cores_suffice.add(cores[unit] * running[unit] + others <= instance.host.cores)
            model.counting.add(running[unit] <= hosts)
        model.cores_suffice.add(
            sum(cores[unit] * flag for unit, flag in running.items()) <= instance.host.cores * hosts
        )
    return sum(awake)


def _are_related(g: Graph) -> Flags:
    """For each two tasks, whether one is an ancestor of the other."""
    descends = np.zeros((len(g.ticks), len(g.ticks)), bool)
    for parent, child in zip(g.parent, g.child, strict=True):
        descends[child] |= descends[parent]
        descends[child, parent] = True
    return descends | descends.T


def _communications_hold_their_subtrees(
    model: pyo.ConcreteModel, network: Network, task: list[int], traffic: list[Communication]
) -> Any:
    """Returns the network's watt-ticks. A unit is sending at a tier if its communication crosses that tier's groups."""
    model.subtree = pyo.ConstraintList()
    sending: dict[tuple[int, int], dict[int, pyo.Var]] = defaultdict(lambda: defaultdict(model.flags.add))
    is_crossed: dict[tuple[int, int], pyo.Var] = defaultdict(model.flags.add)
    for f, message in enumerate(traffic):
        first, *others = units = [unit for unit, u in enumerate(task) if u in (message.other, message.task)]
        during = _during(model, message.task, message.offset, message.ticks)
        for tier in _TIERS:
            shared = [model.shares[tier, first, other] for other in others]
            model.subtree.add(model.crosses[f, tier] + sum(shared) <= len(shared))
            for flag in shared:
                model.subtree.add(model.crosses[f, tier] + flag >= 1)
            for tick, is_under_way in during.items():
                for flag in (is_crossed[tier, tick], *(sending[tier, tick][unit] for unit in units)):
                    model.subtree.add(is_under_way + model.crosses[f, tier] <= 1 + flag)
    watt_ticks = []
    for (across, tick), active in sending.items():
        for kind in (kind for kind in KINDS if kind.across == across):
            if kind.tier == TREE:
                held = is_crossed[across, tick]
            else:
                held = _count_groups(model, kind.tier, active).groups
                model.subtree.add(held >= is_crossed[across, tick] + is_crossed[kind.tier, tick])
            watt_ticks.append(network.watts(kind) * held)
    return sum(watt_ticks)


def _numbered_hosts(model: pyo.ConcreteModel, network: Network, filled: dict[int, int]) -> list[int]:
    """Each group takes the next free place in the one above it. With a filler, places count from the end."""
    units = list(model.units)
    place = dict.fromkeys(units, 0)
    for tier in reversed(_TIERS):
        above = dict(place)
        used: dict[int, int] = defaultdict(int)
        for unit in units:
            first = next(a for a in units if a == unit or whole(model.shares[tier, a, unit]))
            if first == unit:
                used[above[unit]] += filled.get(tier, 1) if unit == _FILLER else 1
                place[unit] = above[unit] + (used[above[unit]] - 1) * network.group_size(tier)
            else:
                place[unit] = place[first]
    last = len(network.groups(POD)) * network.group_size(POD) - 1
    return [last - place[unit] if filled else place[unit] for unit in units if unit != _FILLER]
