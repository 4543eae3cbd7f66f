"""What CP-SAT solves: the compact model where that is small, and else one of intervals, which ticks do not enlarge."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np
from ortools.sat.python import cp_model

from wattbound.core.ledger import Emit
from wattbound.core.problem import Rules
from wattbound.formulations.exact import rising, seconds_until, solve_model
from wattbound.formulations.modelling import require_size
from wattbound.formulations.solvers.cpsat import Values, minimise
from wattbound.formulations.workflow import compact
from wattbound.formulations.workflow.units import is_small
from wattbound.problems import workflow
from wattbound.problems.workflow.fat_tree import HOST, KINDS, Kind
from wattbound.problems.workflow.graph import Plan, assemble, communications, graph
from wattbound.problems.workflow.windows import windows

# The compact model is nearly all clauses, and its linear relaxation is weak. Raising the bound core by core suits it.
_BY_CORES = {
    "optimize_with_core": True,
    "linearization_level": 0,
    "cp_model_probing_level": 0,
    "symmetry_level": 0,
    "max_presolve_iterations": 1,
}


def solve(
    emit: Emit[workflow.Solution], instance: workflow.Instance, lateness_limit: float, deadline: float, cutoff: float
) -> None:
    spans = windows(instance, lateness_limit)
    g = graph(instance)
    if not spans.possible:
        emit(math.inf)
        return
    if is_small(instance, spans):
        solve = partial(solve_model, milp=compact.build, rules=Rules(workflow.evaluate, workflow.floor), solver="cpsat")
        solve(emit, instance, lateness_limit, deadline, cutoff=cutoff, tuning=_BY_CORES)
        return
    require_size(10 * instance.network.hosts * (len(g.ticks) + 3 * len(g.parent)))
    model = _Model(instance, spans.earliest.tolist(), spans.latest.tolist())
    work = workflow.work_watt_ticks(instance)
    prove = rising(emit)
    minimise(
        model.cp,
        model.ticks_on,
        np.array(model.watts),
        np.full(len(model.watts), model.horizon),
        seconds_until(deadline),
        cutoff=cutoff / instance.tick_s - work,
        on_solution=lambda value: emit(model.decode(value)),
        on_bound=lambda bound: prove(instance.tick_s * (work + bound)),
    )


class _Holder(NamedTuple):
    """What keeps a host or a network element on, if it is `present`, and how much of its capacity that takes."""

    start: cp_model.LinearExprT
    ticks: int
    present: cp_model.IntVar
    demand: cp_model.LinearExprT


class _Model:
    def __init__(self, instance: workflow.Instance, earliest: list[int], latest: list[int]) -> None:
        self.instance = instance
        self.g = graph(instance)
        self.cp = cp_model.CpModel()
        self.hosts = range(instance.network.hosts)
        self.tasks = range(len(earliest))
        self.horizon = int(np.max(latest + self.g.ticks, initial=0))
        self.start = [self.cp.new_int_var(a, b, "") for a, b in zip(earliest, latest, strict=True)]
        room = np.minimum(self.g.instances, instance.host.cores // self.g.cores).tolist()
        self.put = [[self.cp.new_int_var(0, room[u], "") for _ in self.hosts] for u in self.tasks]
        self.uses = [[self._reaches(count, 1) for count in row] for row in self.put]
        self.ticks_on: list[cp_model.IntVar] = []
        self.watts: list[float] = []
        self._hosts_hold_their_tasks()
        self._children_wait(self._communications_hold_their_subtrees())

    def decode(self, value: Values) -> workflow.Solution:
        hosts = [h for row in self.put for h, count in enumerate(row) for _ in range(value(count))]
        return assemble(self.instance, Plan(np.array([value(start) for start in self.start]), np.array(hosts)))

    def _hosts_hold_their_tasks(self) -> None:
        g, cores = self.g, self.instance.host.cores
        for u in self.tasks:
            self.cp.add(sum(self.put[u]) == int(g.instances[u]))
        for h in self.hosts:
            holders = [
                _Holder(self.start[u], int(g.ticks[u]), self.uses[u][h], self.put[u][h] * int(g.cores[u]))
                for u in self.tasks
            ]
            awake = self._power(self.instance.host.idle_watts, holders, cores)
            self.cp.add(cores * awake >= sum(ticks * demand for _, ticks, _, demand in holders))

    def _communications_hold_their_subtrees(self) -> dict[tuple[int, int], cp_model.IntVar]:
        """Returns, for each communication's two tasks, whether they use more than one host."""
        network, remote = self.instance.network, {}
        holders: dict[tuple[Kind, int], list[_Holder]] = {
            (k, group): [] for k in KINDS for group in network.groups(k.tier)
        }
        for message in communications(self.instance):
            touches = [
                [
                    self._reaches(
                        sum(sum(self.uses[u][k * size : (k + 1) * size]) for u in {message.other, message.task}), 1
                    )
                    for k in network.groups(tier)
                ]
                for tier, size in enumerate(map(network.group_size, range(4)))
            ]
            crosses = [self._reaches(sum(touched), 2) for touched in touches]
            remote[message.other, message.task] = crosses[HOST]
            for (kind, group), found in holders.items():
                holds = self._reaches(touches[kind.tier][group] + crosses[kind.across], 2)
                found.append(_Holder(self.start[message.task] + message.offset, message.ticks, holds, 1))
        for (kind, _), found in holders.items():
            if found and len(network.groups(kind.across)) > 1:
                self._power(network.watts(kind), found, len(found))
        return remote

    def _children_wait(self, remote: dict[tuple[int, int], cp_model.IntVar]) -> None:
        g = self.g
        for parent, child, transfer in zip(g.parent.tolist(), g.child.tolist(), g.transfer.tolist(), strict=True):
            wait = transfer * remote[parent, child] if transfer else 0
            self.cp.add(self.start[child] >= self.start[parent] + int(g.ticks[parent]) + wait)

    def _power(self, watts: float, holders: list[_Holder], capacity: int) -> cp_model.IntVar:
        """The ticks for which a host or network element is on.

        It sleeps in intervals that take its whole capacity, and n holders leave at most n + 1 of those.
        """
        cp = self.cp
        on = self.cp.new_int_var(0, self.horizon, "")
        intervals = [
            cp.new_optional_fixed_size_interval_var(start, ticks, present, "") for start, ticks, present, _ in holders
        ]
        spells = [[cp.new_int_var(0, self.horizon, "") for _ in range(3)] for _ in holders]
        woke, busy = 0, None
        for begin, length, end in spells:
            cp.add(begin + length == end)
            sleep = cp.new_int_var(0, self.horizon, "")
            intervals.append(cp.new_interval_var(woke, sleep, begin, ""))
            # Spells in use come first and never touch, so that each schedule has one form.
            was_busy = busy
            busy = self._reaches(length, 1)
            cp.add(begin == self.horizon).only_enforce_if(~busy)
            if was_busy is not None:
                cp.add(sleep >= 1).only_enforce_if(busy)
            woke = end
        intervals.append(cp.new_interval_var(woke, cp.new_int_var(0, self.horizon, ""), self.horizon, ""))
        cp.add_cumulative(intervals, [h.demand for h in holders] + [capacity] * (len(holders) + 1), capacity)
        cp.add(on == sum(length for _, length, _ in spells))
        for _, ticks, present, _ in holders:
            cp.add(on >= ticks * present)
        self.ticks_on.append(on)
        self.watts.append(watts)
        return on

    def _reaches(self, total: cp_model.LinearExprT, least: int) -> cp_model.IntVar:
        flag = self.cp.new_bool_var("")
        self.cp.add(total >= least).only_enforce_if(flag)
        self.cp.add(total < least).only_enforce_if(~flag)
        return flag
