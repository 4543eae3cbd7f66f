"""A bound on the ticks for which hosts are awake, in which no task moves between hosts. CP-SAT solves it.

Only the longest task instances take cores, and the others keep just their precedence. Each stretch for which a host is
awake counts as a host of its own. It is led by its longest instance, and is paid from its first start to its last end.
Any schedule gives such groups at no more than its own host-ticks. See docs/bounds/workflow.md.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from wattbound.core.schema import Ints
from wattbound.formulations.exact import seconds_until
from wattbound.problems import workflow
from wattbound.problems.workflow.graph import Graph, graph, longest_after, longest_before
from wattbound.problems.workflow.windows import Windows, certain_transfers


class Relaxation(NamedTuple):
    """`tasks` has the task of each instance that takes cores, the longest first. `transfers` are the certain ones."""

    g: Graph
    spans: Windows
    transfers: Ints
    cores: int
    tasks: list[int]


class Proved(NamedTuple):
    """A bound, and whether it is the relaxation's optimum."""

    host_ticks: int
    is_optimal: bool


def of_longest(instance: workflow.Instance, spans: Windows, among: Ints, size: int) -> Relaxation:
    """With so many of the longest instances of these tasks. The windows must be possible."""
    g = graph(instance)
    order = among[np.argsort(-g.ticks[among], kind="stable")[:size]]
    tasks = np.repeat(order, g.instances[order].clip(max=size))[:size]
    return Relaxation(g, spans, certain_transfers(instance), instance.host.cores, tasks.tolist())


def _least_spans(relaxation: Relaxation, head: int) -> list[int]:
    """For each task, the least time from the first start to the last end of it and the head."""
    g = relaxation.g
    spans = relaxation.spans
    transfers = relaxation.transfers
    # With this weight on the head, only the paths through it are the heaviest.
    marked = g.ticks + (heavy := int(g.ticks.sum() + transfers.sum()) + 1) * (np.arange(len(g.ticks)) == head)
    after = longest_before(g, marked, transfers)
    before = longest_after(g, marked, transfers)
    by_path = np.maximum(after - after[head], before - before[head]) - heavy + g.ticks
    ends = spans.earliest + g.ticks
    by_window = np.maximum(ends - spans.latest[head], ends[head] - spans.latest)
    return np.maximum(by_path, by_window).astype(np.int64).tolist()


def _cliques(relaxation: Relaxation, tasks: list[int]) -> list[list[int]]:
    """The largest sets of these instances that must all run in one tick, by their places in the list."""
    begin = relaxation.spans.latest[tasks]
    end = (relaxation.spans.earliest + relaxation.g.ticks)[tasks]
    sets = {frozenset(np.flatnonzero((begin <= tick) & (tick < end)).tolist()) for tick in begin}
    return sorted(sorted(clique) for clique in sets if not any(clique < other for other in sets))


def solve(emit: Callable[[Proved], None], relaxation: Relaxation, deadline: float) -> None:
    """Emit rising bounds."""
    from ortools.sat.python import cp_model

    from wattbound.formulations.solvers.cpsat_limits import report_work, single_solver

    g, spans, transfers, cores, tasks = relaxation
    model = cp_model.CpModel()
    ticks, need, first, last = (part.tolist() for part in (g.ticks, g.cores, spans.earliest, spans.latest))
    involved = np.isin(g.flow, g.flow[tasks])
    start = {task: model.new_int_var(first[task], last[task], "") for task in np.flatnonzero(involved).tolist()}
    for parent, child, transfer in np.column_stack([g.parent, g.child, transfers])[involved[g.child]].tolist():
        model.add(start[child] >= start[parent] + ticks[parent] + transfer)

    paid = []
    joins = [[model.new_bool_var("") for _ in range(rank + 1)] for rank in range(len(tasks))]
    for choices in joins:
        model.add_exactly_one(choices)
    opens = min(first)
    closes = max(b + d for b, d in zip(last, ticks, strict=True))
    for leader, head in enumerate(tasks):
        together = _least_spans(relaxation, head)
        members = [(task, joins[rank][leader]) for rank, task in enumerate(tasks) if rank >= leader]
        begin = model.new_int_var(opens, last[head], "")
        end = model.new_int_var(first[head] + ticks[head], closes, "")
        length = model.new_int_var(0, closes - opens, "")
        leads = joins[leader][leader]
        for task, joined in members:
            model.add_implication(joined, leads)
            if together[task] > ticks[head]:
                model.add(length >= ticks[head] * leads + (together[task] - ticks[head]) * joined)
            model.add(begin <= start[task]).only_enforce_if(joined)
            model.add(end >= start[task] + ticks[task]).only_enforce_if(joined)
        model.add(length >= end - begin).only_enforce_if(leads)
        runs = [model.new_optional_fixed_size_interval_var(start[task], ticks[task], on, "") for task, on in members]
        model.add_cumulative(runs, [need[task] for task, _ in members], cores)
        # These follow from the rest, and give the linear relaxation its strength.
        model.add(length >= ticks[head] * leads)
        model.add(cores * length >= sum(ticks[task] * need[task] * joined for task, joined in members))
        for clique in _cliques(relaxation, tasks[leader:]):
            if sum(need[members[k][0]] for k in clique) > cores:
                model.add(sum(need[members[k][0]] * members[k][1] for k in clique) <= cores * leads)
        paid.append(length)
    model.minimize(sum(paid))

    # One search with the full linear relaxation proves far more than a portfolio that shares the core.
    solver = single_solver(seconds_until(deadline))
    solver.parameters.linearization_level = 2
    solver.best_bound_callback = lambda bound: emit(Proved(math.floor(bound), is_optimal=False))
    if (status := solver.solve(model)) in (cp_model.OPTIMAL, cp_model.FEASIBLE):
        emit(Proved(math.floor(solver.best_objective_bound), is_optimal=status == cp_model.OPTIMAL))
    report_work(solver)
