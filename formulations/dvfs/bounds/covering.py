"""The cheapest partition of a few tasks into listed sets, by dynamic programming over the tasks covered so far.

Each step covers the first task that is still open. A general solver takes a hundred times as long on these models,
which have a few dozen rows and many thousand columns that cost nearly nothing.
"""

import math
from typing import NamedTuple

import numpy as np

from wattbound.core.kernel import Rows, fields
from wattbound.core.schema import Floats, Ints
from wattbound.core.timing import Clock, spend

# The tasks covered, as bits; the set that was added last, and the place of the state before among those extended.
_STATE = fields("covered", "added", "parent", cost=np.float64)
# So many pairs of a state and a set are tried at once. Each is so many seconds of work, and a new state so many.
_PAIRS = 1_000_000
_PAIR_S = 3e-9
_STATE_S = 3e-7


class Partition(NamedTuple):
    """The places of the `chosen` sets. If there is no partition, its cost is infinite."""

    cost: float
    chosen: list[int]


def cheapest_partition(tasks: int, sets: Ints, cost: Floats, most: float, room: int, clock: Clock) -> Partition | None:
    """It misses none of which every selection of sets costs at most `most`.

    None if there is no `room` for the states, or no time.
    """
    states = np.zeros(1, _STATE)
    states["parent"] = -1
    extended = states[:0]
    by_cost = np.argsort(cost, kind="stable")
    for task in range(tasks):
        is_open = states["covered"] >> task & 1 == 0
        candidates = by_cost[(sets & -sets)[by_cost] == 1 << task]
        place = len(extended)
        extended = np.concatenate([extended, states[is_open]])
        parts = [states[~is_open]]
        count = len(parts[0])
        while place < len(extended):
            affordable = candidates[: np.searchsorted(cost[candidates], most - extended["cost"][place], side="right")]
            parents = np.arange(place, min(place + _PAIRS // (len(affordable) + 1) + 1, len(extended)))
            parts.append(_joined(extended, parents, affordable, sets, cost, most))
            place += len(parents)
            count += len(parts[-1])
            if count > room:
                # Most of them cover the same tasks as another.
                parts = [_cheapest_of_each(np.concatenate(parts))]
                count = len(parts[0])
                if count + len(extended) > room // 2:
                    return None
            if clock() >= 1:
                return None
        states = _cheapest_of_each(np.concatenate(parts))
    if not len(states):
        return Partition(math.inf, [])
    chosen = []
    state = states[0]
    while state["parent"] >= 0:
        chosen.append(int(state["added"]))
        state = extended[state["parent"]]
    return Partition(float(states["cost"][0]), chosen)


def _joined(extended: Rows, parents: Ints, added: Ints, sets: Ints, cost: Floats, most: float) -> Rows:
    """Each of these states with each of these sets that it does not overlap."""
    state, choice = np.nonzero(extended["covered"][parents, None] & sets[added] == 0)
    joined = np.empty(len(state), _STATE)
    joined["parent"] = parents[state]
    joined["added"] = added[choice]
    joined["covered"] = extended["covered"][joined["parent"]] | sets[joined["added"]]
    joined["cost"] = extended["cost"][joined["parent"]] + cost[joined["added"]]
    spend(_PAIR_S * len(parents) * len(added) + _STATE_S * len(joined))
    return joined[joined["cost"] <= most]


def _cheapest_of_each(states: Rows) -> Rows:
    """One state for each set of tasks, by rising cost."""
    states = states[np.argsort(states["cost"], kind="stable")]
    return states[np.sort(np.unique(states["covered"], return_index=True)[1])]
