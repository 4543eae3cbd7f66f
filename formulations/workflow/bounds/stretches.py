"""A bound on the ticks for which hosts are awake, in which no task moves between hosts. CP-SAT solves it.

Only the longest task instances take cores, and the others keep just their precedence. Each stretch for which a host is
awake counts as a host of its own. It is led by its longest instance, and is paid from its first start to its last end.
Any schedule gives such groups at no more than its own host-ticks. See docs/bounds/workflow.md.
"""

import math
import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from wattbound.core.schema import Ints
from wattbound.problems import workflow
from wattbound.problems.workflow.graph import graph, longest_after, longest_before
from wattbound.problems.workflow.model import Workflow
from wattbound.problems.workflow.windows import Windows, certain_transfers, windows


class Relaxation(NamedTuple):
    """Of an instance at a lateness limit, with `size` of its longest task instances."""

    instance: workflow.Instance
    limit: float
    size: int


def apart(instance: workflow.Instance, limit: float) -> list[workflow.Instance]:
    """The workflows in groups that can never run at the same time, so that their host-ticks add up."""
    groups: list[list[Workflow]] = []
    until = -math.inf
    for flow in sorted((flow for flow in instance.workflows if flow.tasks), key=lambda flow: flow.release):
        if flow.release >= until:
            groups.append([])
        groups[-1].append(flow)
        until = max(until, flow.deadline + limit)
    return [instance.model_copy(update={"workflows": tuple(group), "meta": None}) for group in groups]


def longest(instance: workflow.Instance, count: int) -> Ints:
    """The task of each of the longest instances, the longest first."""
    g = graph(instance)
    order = np.argsort(-g.ticks, kind="stable")[:count]
    return np.repeat(order, g.instances[order].clip(max=count))[:count]


def _least_spans(instance: workflow.Instance, spans: Windows, head: int) -> list[int]:
    """For each task, the least time from the first start to the last end of it and the head."""
    g, transfers = graph(instance), certain_transfers(instance)
    # With this weight on the head, only the paths through it are the heaviest.
    marked = g.ticks + (heavy := int(g.ticks.sum() + transfers.sum()) + 1) * (np.arange(len(g.ticks)) == head)
    after, before = longest_before(g, marked, transfers), longest_after(g, marked, transfers)
    by_path = np.maximum(after - after[head], before - before[head]) - heavy + g.ticks
    ends = spans.earliest + g.ticks
    by_window = np.maximum(ends - spans.latest[head], ends[head] - spans.latest)
    return np.maximum(by_path, by_window).astype(np.int64).tolist()


def solve(emit: Callable[[int], None], relaxation: Relaxation, deadline: float) -> None:
    """Emit rising bounds in host-ticks. The instance's windows must be possible."""
    from ortools.sat.python import cp_model

    instance, g = relaxation.instance, graph(relaxation.instance)
    spans, model, cores = windows(instance, relaxation.limit), cp_model.CpModel(), instance.host.cores
    ticks, need, first, last = (part.tolist() for part in (g.ticks, g.cores, spans.earliest, spans.latest))
    start = [model.new_int_var(a, b, "") for a, b in zip(first, last, strict=True)]
    for parent, child, transfer in zip(
        g.parent.tolist(), g.child.tolist(), certain_transfers(instance).tolist(), strict=True
    ):
        model.add(start[child] >= start[parent] + ticks[parent] + transfer)

    tasks, paid = longest(instance, relaxation.size).tolist(), []
    joins = [[model.new_bool_var("") for _ in range(rank + 1)] for rank in range(len(tasks))]
    for choices in joins:
        model.add_exactly_one(choices)
    opens, closes = min(first), max(b + d for b, d in zip(last, ticks, strict=True))
    for leader, head in enumerate(tasks):
        together = _least_spans(instance, spans, head)
        members = [(task, joins[rank][leader]) for rank, task in enumerate(tasks) if rank >= leader]
        begin, end = model.new_int_var(opens, last[head], ""), model.new_int_var(first[head] + ticks[head], closes, "")
        length, leads = model.new_int_var(0, closes - opens, ""), joins[leader][leader]
        for task, joined in members:
            model.add_implication(joined, leads)
            if together[task] > ticks[head]:
                model.add(length >= ticks[head] * leads + (together[task] - ticks[head]) * joined)
            model.add(begin <= start[task]).only_enforce_if(joined)
            model.add(end >= start[task] + ticks[task]).only_enforce_if(joined)
        model.add(length >= end - begin).only_enforce_if(leads)
        runs = [model.new_optional_fixed_size_interval_var(start[task], ticks[task], on, "") for task, on in members]
        model.add_cumulative(runs, [need[task] for task, _ in members], cores)
        # These two follow from the rest, and give the linear relaxation its strength.
        model.add(length >= ticks[head] * leads)
        model.add(cores * length >= sum(ticks[task] * need[task] * joined for task, joined in members))
        paid.append(length)
    model.minimize(sum(paid))

    solver = cp_model.CpSolver()
    solver.parameters.max_time_in_seconds = max(deadline - time.time(), 0.01)
    # One search with the full linear relaxation proves far more than a portfolio that shares the core.
    solver.parameters.num_workers, solver.parameters.linearization_level = 1, 2
    solver.best_bound_callback = lambda bound: emit(math.floor(bound))
    if solver.solve(model) in (cp_model.OPTIMAL, cp_model.FEASIBLE):
        emit(math.floor(solver.best_objective_bound))
