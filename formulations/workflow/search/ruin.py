"""Which tasks one step of ruin and recreate takes out, in what order it puts them back, and on which hosts."""

from typing import NamedTuple

import numpy as np

from wattbound.core.kernel import inner
from wattbound.core.schema import Ints
from wattbound.formulations.workflow.search.insertion import ABSENT, Board
from wattbound.problems.workflow.graph import Graph

MOST_TAKEN = 64
# The shares of ruins that follow the graph alone; and, of the others, that keep to one host, and to at most two.
_ALONG_EDGES = 0.3
_ONE_HOST = 0.3
_TWO_HOSTS = 0.7
# A ruin in time reaches at most so many of its seed's lengths either way, and follows an edge at most this often.
_RADIUS, _FOLLOW = 2.5, 0.5
# The tasks that are drawn to find other hosts, and the most hosts that are tried beyond those of the ruin.
_DRAWS, _MORE_HOSTS = 20, 6
# A task with more edges than this is slow to move, so it is taken less often.
_FEW_EDGES = 8
# The shares of steps that put the longest back first, and that do so or go at random. The rest go in order of time.
_BY_LENGTH, _BY_LENGTH_OR_CHANCE = 0.35, 0.5


class Ruin(NamedTuple):
    """`due` lists the tasks to be placed. `mate` links in a ring those that have no time for a transfer between them.

    `size` is the most tasks that a ruin begins with. `tasks` are those of the ruin, which `chosen` marks. `hosts` has
    all hosts, the first of which are tried. `found` is room to work in.
    """

    due: Ints
    mate: Ints
    size: float
    tasks: Ints
    chosen: Ints
    hosts: Ints
    found: Ints


@inner
def around(g: Graph, board: Board, ruin: Ruin, seed: int) -> int:
    """Choose tasks near the seed, in time on a few hosts, or in the graph. Returns their number."""
    count = _choose(board, ruin, 0, seed)
    size = int(ruin.size ** np.random.random()) + 1
    if np.random.random() < _ALONG_EDGES:
        return _follow_edges(g, board, ruin, count, size, 1.0)
    length = g.ticks[seed]
    centre = board.start[seed] + length * np.random.randint(3) // 2
    radius = int(length * _RADIUS * np.random.random() ** 2) + 1
    home = second = third = board.home[seed]
    for _ in range(_DRAWS):
        other = ruin.due[np.random.randint(len(ruin.due))]
        if board.home[other] != home and _runs_in(g, board, other, centre - radius - length, centre + radius + length):
            second, third = board.home[other], second
    kind = np.random.random()
    hosts = home, home if kind < _ONE_HOST else second, home if kind < _TWO_HOSTS else third
    count = _sample(g, board, ruin, count, size, hosts, centre - radius, centre + radius)
    return _follow_edges(g, board, ruin, count, 2 * size, _FOLLOW * np.random.random())


@inner
def in_the_way(g: Graph, board: Board, ruin: Ruin, seed: int) -> int:
    """Choose an absent task, the neighbours that press on it and theirs in turn, and a few that run at its start."""
    count = _choose(board, ruin, 0, seed)
    size = int(MOST_TAKEN ** np.random.random()) + 1
    index = 0
    reach = 2 * g.ticks[seed] * np.random.random()
    while index < count < size:
        task = ruin.tasks[index]
        for place in range(_degree(g, task)):
            edge = _edge(g, task, place)
            parent, child = g.parent[edge], g.child[edge]
            pause = board.start[child] - board.start[parent] - g.ticks[parent] - g.transfer[edge]
            if pause < reach and board.home[parent + child - task] != ABSENT:
                count = _choose(board, ruin, count, parent + child - task)
        index += 1
    host = board.home[ruin.tasks[np.random.randint(count)]]
    begin = board.start[seed]
    hosts = host, host, np.random.randint(len(ruin.hosts)) if host == ABSENT else host
    return _sample(g, board, ruin, count, count + np.random.randint(4), hosts, begin, begin + g.ticks[seed])


@inner
def _sample(
    g: Graph, board: Board, ruin: Ruin, count: int, size: int, hosts: tuple[int, int, int], begin: int, end: int
) -> int:
    """Fill the ruin up to `size` with tasks that run on these hosts in this time."""
    found = 0
    for task in ruin.due:
        if _runs_in(g, board, task, begin, end) and board.home[task] in hosts:
            ruin.found[found], found = task, found + 1
    while found and count < size:
        pick = np.random.randint(found)
        count = _choose(board, ruin, count, ruin.found[pick])
        found -= 1
        ruin.found[pick] = ruin.found[found]
    return count


@inner
def _follow_edges(g: Graph, board: Board, ruin: Ruin, count: int, size: int, chance: float) -> int:
    index = 0
    while index < count < size:
        task = ruin.tasks[index]
        degree = _degree(g, task)
        offset = np.random.randint(degree + 1)
        for place in range(offset, offset + min(degree, _FEW_EDGES)):
            edge = _edge(g, task, place % degree)
            other = g.parent[edge] + g.child[edge] - task
            wanted = np.random.random() < chance * min(_FEW_EDGES / _degree(g, other), 1) ** 2
            if wanted and count < size and board.home[other] != ABSENT:
                count = _choose(board, ruin, count, other)
        index += 1
    return count


@inner
def _choose(board: Board, ruin: Ruin, count: int, task: int) -> int:
    """Add the task with its mates, as none of them can change its host alone."""
    while count < MOST_TAKEN and not ruin.chosen[task] and board.width[task]:
        ruin.chosen[task], ruin.tasks[count] = 1, task
        count, task = count + 1, ruin.mate[task]
    return count


@inner
def _runs_in(g: Graph, board: Board, task: int, begin: int, end: int) -> bool:
    return board.start[task] < end and board.start[task] + g.ticks[task] > begin


@inner
def _degree(g: Graph, task: int) -> int:
    return g.into[task + 1] - g.into[task] + g.out_of[task + 1] - g.out_of[task]


@inner
def _edge(g: Graph, task: int, place: int) -> int:
    """The task's edges from its parents come first, and then those to its children."""
    parents = g.into[task + 1] - g.into[task]
    return g.into[task] + place if place < parents else g.by_parent[g.out_of[task] + place - parents]


@inner
def arrange(g: Graph, board: Board, ruin: Ruin, count: int) -> int:
    """Sort the ruin's tasks. Returns 1 if they should lean to early starts, -1 if to late ones, and else 0."""
    kind = np.random.random()
    noise = np.random.random()
    lean = np.random.randint(3) - 1
    keys = ruin.found
    if kind >= _BY_LENGTH_OR_CHANCE:
        lean = 1 if noise < 0.5 else -1
    for index in range(count):
        task, place = ruin.tasks[index], index
        if kind < _BY_LENGTH:
            key = -int(g.ticks[task] * (1 + noise * np.random.random()) + np.random.random())
        elif kind < _BY_LENGTH_OR_CHANCE:
            key = np.random.randint(MOST_TAKEN)
        else:
            key = lean * (board.start[task] + np.random.randint(g.ticks[task]))
        while place and keys[place - 1] > key:
            keys[place] = keys[place - 1]
            ruin.tasks[place] = ruin.tasks[place - 1]
            place -= 1
        keys[place], ruin.tasks[place] = key, task
    return lean


@inner
def hosts_to_try(board: Board, ruin: Ruin, count: int) -> int:
    """Bring the hosts of the ruin's tasks to the front, and a few others. Returns their number."""
    hosts, tried = ruin.hosts, 0
    for task in ruin.tasks[:count]:
        for place in range(tried, len(hosts)):
            if hosts[place] == board.home[task]:
                hosts[tried], hosts[place] = hosts[place], hosts[tried]
                tried += 1
                break
    for _ in range(min(int(_MORE_HOSTS ** np.random.random()), len(hosts) - tried)):
        place = np.random.randint(tried, len(hosts))
        hosts[tried], hosts[place] = hosts[place], hosts[tried]
        tried += 1
    return tried
