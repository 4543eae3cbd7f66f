"""Exact search for any jobs: with the counts per centre and a cap on delay fixed, a transportation problem remains."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np
from scipy.optimize import linear_sum_assignment

from wattbound.core.errors import InputError
from wattbound.core.schema import Floats, Ints
from wattbound.formulations.dispatch.bounds.sorting import count_vectors
from wattbound.formulations.dispatch.parameters import DEFAULTS
from wattbound.problems import dispatch
from wattbound.problems.assignments import non_dominated


def steps(instance: dispatch.Fields) -> int:
    """About what trying every count takes. Below 12 jobs, the calls take longer than their work."""
    return count_vectors(instance) * max(len(instance.jobs), 12) ** 3


def all_counts(instance: dispatch.Fields) -> Iterator[Ints]:
    places = len(instance.jobs) + len(instance.centers) - 1
    for bars in combinations(range(places), len(instance.centers) - 1):
        yield np.diff([-1, *bars, places]) - 1


def trade_offs(instance: dispatch.Fields, counts: Ints) -> Iterator[tuple[float, float, Ints]]:
    """(delay, energy, centres) for these counts: the least energy first, and then ever less delay."""
    place = np.repeat(np.arange(len(counts)), counts)
    seconds, joules = (part[:, place] * counts[place] for part in dispatch.alone(instance))
    delay = np.inf
    while delay > 0:
        try:
            jobs, places = linear_sum_assignment(np.where(seconds < delay, joules, np.inf))
        except ValueError:
            return
        delay = float(seconds[jobs, places].max(initial=0))
        yield delay, float(joules[jobs, places].sum()), place[places]


def front(instance: dispatch.Fields) -> tuple[Ints, Floats]:
    """The exact Pareto front: assignments, and their (delay, energy), by rising delay."""
    if steps(instance) > DEFAULTS.transport_steps:
        raise InputError("The exact front is out of reach at this size. It allows 55 jobs on 3 centres, or 14 on 8.")
    found = [point for counts in all_counts(instance) for point in trade_offs(instance, counts)]
    points = np.array([point[:2] for point in found])
    kept = non_dominated(points)
    return np.array([found[index][2] for index in kept]), points[kept]
