"""The model for HiGHS: spells as paths through the tasks, along which the time flows.

Time on the arcs needs no large constants in the rows (Maffioli and Sciomachen, 1997). See docs/dvfs.md.
"""

import math
from collections import defaultdict

import pyomo.core as pyo

from wattbound.core.results import Formulation
from wattbound.formulations.dvfs import milp
from wattbound.formulations.dvfs.extent import extent
from wattbound.formulations.dvfs.sequences import Sequences, assemble, sequences
from wattbound.formulations.modelling import chosen, require_size
from wattbound.problems import dvfs
from wattbound.problems.dvfs.costs import costs

# Starts are rounded down from this much more, which keeps every whole difference between two of them.
_ROUNDING = 0.1
# The model of flows has the tighter relaxation, so up to this size it is the faster.
_SMALL_FLOW = 5000


def build(instance: dvfs.Instance, late_limit: float, small_flow: int = _SMALL_FLOW) -> Formulation[dvfs.Solution]:
    """This is the model of flows if spells are not independent, or if that has at most `small_flow` variables."""
    choices = sequences(instance, late_limit)
    if choices is None or extent(instance, late_limit).variables <= small_flow:
        return milp.build(instance, late_limit)
    require_size(4 * len(choices.pairs))
    model = _variables(choices)
    _each_task_is_in_one_spell(model)
    _time_flows_along_spells(model)
    _time_flows_only_within_windows(model, choices)
    _few_tasks_are_late(model, choices, late_limit)
    _minimise_energy(model, instance)

    def decode(solved: pyo.ConcreteModel) -> dvfs.Solution:
        start = [choices.origin + math.floor(tick.value + _ROUNDING) for tick in solved.start.values()]
        level = [level for _, level in chosen(solved.level)]
        return assemble(instance, start, level, {after: before for before, after in chosen(solved.follows)})

    return Formulation(model, decode, is_whole=False)


def _variables(choices: Sequences) -> pyo.ConcreteModel:
    model = pyo.ConcreteModel("dvfs")
    model.tasks = tasks = pyo.RangeSet(0, len(choices.levels) - 1)
    model.level = pyo.Var([(j, k) for j in tasks for k in choices.levels[j]], domain=pyo.Binary)
    model.follows = pyo.Var(choices.pairs, domain=pyo.Binary)
    model.opens = pyo.Var(tasks, domain=pyo.Binary)
    model.closes = pyo.Var(tasks, domain=pyo.Binary)
    model.spells = pyo.Var(domain=pyo.NonNegativeIntegers, bounds=(1, len(tasks)))
    model.start = pyo.Var(tasks, bounds=lambda m, j: (choices.first_start[j], choices.last_end[j]))
    model.wait = pyo.Var(tasks, bounds=(0, choices.longest_wait))
    model.handed_over_at = pyo.Var(choices.pairs, domain=pyo.NonNegativeReals)
    model.opened_at = pyo.Var(tasks, domain=pyo.NonNegativeReals)
    model.closed_at = pyo.Var(tasks, domain=pyo.NonNegativeReals)
    model.end = pyo.Expression(
        tasks, rule=lambda m, j: m.start[j] + sum(ticks * m.level[j, k] for k, ticks in choices.levels[j].items())
    )
    return model


def _by_task(arcs: pyo.Var, place: int) -> dict[int, list[pyo.Var]]:
    """The variables whose index has each task in this place."""
    listed = defaultdict(list)
    for index, variable in arcs.items():
        listed[index[place]].append(variable)
    return listed


def _each_task_is_in_one_spell(model: pyo.ConcreteModel) -> None:
    levels = _by_task(model.level, 0)
    leaving = _by_task(model.follows, 0)
    entering = _by_task(model.follows, 1)
    model.one_level = pyo.Constraint(model.tasks, rule=lambda m, j: sum(levels[j]) == 1)
    model.one_before = pyo.Constraint(model.tasks, rule=lambda m, j: sum(entering[j]) + m.opens[j] == 1)
    model.one_after = pyo.Constraint(model.tasks, rule=lambda m, j: sum(leaving[j]) + m.closes[j] == 1)
    model.one_order = pyo.Constraint(
        [(i, j) for i, j in model.follows if i < j and (j, i) in model.follows],
        rule=lambda m, i, j: m.follows[i, j] + m.follows[j, i] <= 1,
    )
    model.spells_are_counted = pyo.Constraint(expr=model.spells == sum(model.opens.values()))


def _time_flows_along_spells(model: pyo.ConcreteModel) -> None:
    leaving = _by_task(model.handed_over_at, 0)
    entering = _by_task(model.handed_over_at, 1)
    model.time_enters = pyo.Constraint(
        model.tasks, rule=lambda m, j: m.start[j] == sum(entering[j]) + m.opened_at[j] + m.wait[j]
    )
    model.time_leaves = pyo.Constraint(model.tasks, rule=lambda m, j: m.end[j] == sum(leaving[j]) + m.closed_at[j])


def _time_flows_only_within_windows(model: pyo.ConcreteModel, choices: Sequences) -> None:
    first_end = [first + ticks for first, ticks in zip(choices.first_start, choices.least_ticks, strict=True)]
    last_start = [last - ticks for last, ticks in zip(choices.last_end, choices.least_ticks, strict=True)]
    model.windows = pyo.ConstraintList()

    def between(earliest: int, time: pyo.Var, latest: int, is_used: pyo.Var) -> None:
        model.windows.add(earliest * is_used <= time)
        model.windows.add(time <= latest * is_used)

    for j in model.tasks:
        between(choices.first_start[j], model.opened_at[j], last_start[j], model.opens[j])
        between(first_end[j], model.closed_at[j], choices.last_end[j], model.closes[j])
    for i, j in choices.pairs:
        earliest = max(first_end[i], choices.first_start[j] - choices.longest_wait)
        between(earliest, model.handed_over_at[i, j], min(choices.last_end[i], last_start[j]), model.follows[i, j])


def _few_tasks_are_late(model: pyo.ConcreteModel, choices: Sequences, late_limit: float) -> None:
    if not 1 <= late_limit < len(model.tasks):
        return
    model.late = pyo.Var(model.tasks, domain=pyo.Binary)
    model.on_time = pyo.Constraint(
        model.tasks,
        rule=lambda m, j: m.end[j] <= choices.deadline[j] + (choices.last_end[j] - choices.deadline[j]) * m.late[j],
    )
    model.late_limit = pyo.Constraint(expr=sum(model.late.values()) <= int(late_limit))


def _minimise_energy(model: pyo.ConcreteModel, instance: dvfs.Instance) -> None:
    net = costs(instance)
    work = sum(float(net.energy[index]) * level for index, level in model.level.items())
    watt_ticks = work + net.switch * model.spells + net.idle_watts * sum(model.wait.values())
    model.objective = pyo.Objective(expr=instance.tick_s * watt_ticks)
