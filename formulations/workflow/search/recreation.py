"""Ruin and recreate (Schrimpf et al., 2000): take some related tasks out, and put each back where it costs least."""

from typing import NamedTuple

import numpy as np

from wattbound.core.kernel import Rows, fields, inner, leaf
from wattbound.core.schema import Floats, Ints
from wattbound.formulations.workflow.search.insertion import ABSENT, Board, cheapest, put, take, window
from wattbound.formulations.workflow.search.ruin import Ruin, around, arrange, hosts_to_try, in_the_way
from wattbound.problems.workflow.graph import Graph

PLACE = fields("home", "start")
# While tasks are absent, this share of steps starts from one, and raises the price of its absence by this factor.
_REPAIRS, _IMPATIENCE = 0.7, 1.02
# How much a task leans to one end of its window, as a share of keeping a host awake for a tick.
_LEAN = 0.8


class Record(NamedTuple):
    """`absence` is the price in watt-ticks of leaving each task out.

    `before` holds the `PLACE` of each task of a ruin, and `best` that of each task in the best schedule.
    """

    absence: Floats
    before: Rows
    best: Rows


@leaf
def insert(
    g: Graph, board: Board, mate: Ints, task: int, hosts: Ints, lean: float, roomy: bool, allowed: float
) -> bool:
    """Put the task in its cheapest place on these hosts, or on that of a mate. Returns whether it had one."""
    starts = window(g, board, task, roomy)
    other = mate[task]
    if starts.first > starts.last:
        starts = window(g, board, task, False)
    while other != task and board.home[other] == ABSENT:
        other = mate[other]
    place = cheapest(g, board, task, hosts if other == task else board.home[other : other + 1], starts, lean, allowed)
    if place.host != ABSENT:
        put(g, board, task, place.host, place.start)
    return place.host != ABSENT


@leaf
def improve(
    g: Graph, board: Board, ruin: Ruin, record: Record, least: float, temperature: float, steps: int, seed: int
) -> float:
    """Returns the least watt-ticks of a schedule with all tasks that are due, which was `least` before."""
    np.random.seed(seed)
    absent = 0
    for task in ruin.due:
        absent += board.home[task] == ABSENT
    for _ in range(steps):
        if absent and np.random.random() < _REPAIRS:
            count = in_the_way(g, board, ruin, _draw_absent(g, board, ruin, record, absent))
        else:
            count = around(g, board, ruin, ruin.due[np.random.randint(len(ruin.due))])
        absent += _recreate(g, board, ruin, record, count, -temperature * np.log(np.random.random()))
        if absent == 0 and board.totals.energy < least:
            least = board.totals.energy
            for task in range(len(g.ticks)):
                record.best[task].home = board.home[task]
                record.best[task].start = board.start[task]
    return least


@inner
def _draw_absent(g: Graph, board: Board, ruin: Ruin, record: Record, absent: int) -> int:
    """An absent task, which gets a start to aim at."""
    pick = np.random.randint(absent)
    for task in ruin.due:
        pick -= board.home[task] == ABSENT
        if pick < 0:
            break
    first, last = window(g, board, task, False)
    board.start[task] = np.random.randint(first, max(first, last) + 1)
    record.absence[task] *= _IMPATIENCE
    return task


@inner
def _recreate(g: Graph, board: Board, ruin: Ruin, record: Record, count: int, tolerated: float) -> int:
    """One step, which is undone if it costs more than is `tolerated`. Returns the change in the absent tasks.

    Only a step that could place an absent task may leave one out.
    """
    lean = _LEAN * board.awake_watts * arrange(g, board, ruin, count)
    tried = hosts_to_try(board, ruin, count)
    tasks = ruin.tasks[:count]
    limit = board.totals.cost + tolerated
    were_absent = 0
    are_absent = 0
    for index, task in enumerate(tasks):
        ruin.chosen[task] = 0
        record.before[index].home = board.home[task]
        record.before[index].start = board.start[task]
        if board.home[task] == ABSENT:
            limit += record.absence[task]
            were_absent += 1
            tried = len(ruin.hosts)
        take(g, board, task)
    roomy = len(ruin.due) < len(g.ticks) or np.random.random() < 0.5
    for task in tasks:
        allowed = limit - board.totals.cost + abs(lean) + 1
        if not insert(g, board, ruin.mate, task, ruin.hosts[:tried], lean, roomy, allowed):
            limit = limit - record.absence[task] if were_absent else -np.inf
            are_absent += 1
        if board.totals.cost > limit:
            break
    else:
        return are_absent - were_absent
    for task in tasks:
        take(g, board, task)
    for index, task in enumerate(tasks):
        if record.before[index].home != ABSENT:
            put(g, board, task, record.before[index].home, record.before[index].start)
    return 0
