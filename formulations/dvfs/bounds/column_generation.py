"""Finding good prices for the spell bound, by column generation with box-step stabilisation (Marsten et al., 1975).

The master programme covers the tasks with the spells found so far, and its duals are the next prices. They are kept in
a box around each group's best prices so far, which start as the potential's. Nothing here can make a bound wrong.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import highspy
import numpy as np

from wattbound.core.schema import Floats, Ints
from wattbound.core.timing import Clock, spend
from wattbound.formulations.dvfs.bounds import labelling
from wattbound.formulations.dvfs.bounds.spells import TOLERANCES, Spells
from wattbound.formulations.dvfs.parameters import DEFAULTS, Parameters

# In units of the cost of switching: half the width of the box; the least gain that counts; and the least change in
# prices that is worth a new search.
_BOX = 0.04
_GAIN = 1e-5
_CHANGE = 1e-6
_PRIMAL_SIMPLEX = 4
# The comparisons of labels that one certificate may cost a verifier, which makes a few million in a second or two.
CHECKED_WORK = 4_000_000
# Seconds of work to solve the master programme: in any case, for each nonzero, and for each in each iteration.
_SOLVE_S = 1e-3
_NONZERO_S = 2e-7
_ITERATION_S = 6e-9


@dataclass(frozen=True)
class Prices:
    """Each task's price, and the index of the dominance tolerance that proves it; 0 where it is the potential's.

    `shortfalls` has that of each group at its first task, and 0 elsewhere.
    """

    values: Floats
    grades: Ints
    shortfalls: Floats
    lower_bound: float


class _Checkable(NamedTuple):
    """A group's best prices that a short search with no tolerance proves, and what they add to the potential's."""

    prices: Floats
    shortfall: float
    gain: float
    work: int


@dataclass
class _Part:
    """One group, with its rows in the programme and the standing of its best prices."""

    members: Ints
    rows: Ints
    group: labelling.Group
    grade: int = 1
    proved_with: int = 0
    shortfall: float = 0.0
    tried: Floats | None = None
    checkable: _Checkable | None = None


def find_prices(
    spells: Spells, start: Floats, late_limit: float, clock: Clock, parameters: Parameters = DEFAULTS
) -> Iterator[tuple[Prices, Prices]]:
    """After each round: the best prices, and the best that a verifier can check in a short time."""
    groups = [members for members in sorted(spells.groups(), key=len) if len(members) <= parameters.spell_group]
    ends = np.cumsum([len(members) for members in groups])
    parts = [
        _Part(members, np.arange(end - len(members), end, dtype=np.int32), spells.group(members, 1))
        for members, end in zip(groups, ends, strict=True)
        if end <= parameters.spell_tasks
    ]
    if not parts or spells.switch <= 0:
        return
    best = start.copy()
    tasks = np.concatenate([part.members for part in parts])
    # The programme is stated relative to the starting prices and in units of one switch, to keep its numbers small.
    savings = (start - spells.late_cost) / spells.switch
    master = _Master(savings, tasks, min(late_limit, len(start)))
    moved = True
    while moved and clock() < 1:
        box = _BOX * np.concatenate([np.full(len(part.rows), part.grade > 0) for part in parts])
        duals, late_price = master.solve((best[tasks] - start[tasks]) / spells.switch, box)
        ceiling = spells.late_cost + late_price * spells.switch
        moved = False
        for part in parts:
            prices = start[part.members] + spells.switch * duals[part.rows]
            if (
                not part.grade
                or clock() >= 1
                or (part.tried is not None and np.allclose(prices, part.tried, 0, _CHANGE * spells.switch))
            ):
                continue
            moved, part.tried = True, prices
            if (priced := spells.price(part.group, prices)) is None:
                part.grade = (part.grade + 1) % len(TOLERANCES)
                part.tried = None
                part.group = spells.group(part.members, part.grade)
                continue
            for route, cost in priced.cheap_spells(-_GAIN * spells.switch):
                master.add(part.rows[route], cost / spells.switch + duals[part.rows[route]].sum())
            new, old = (np.minimum(values, ceiling[part.members]).sum() for values in (prices, best[part.members]))
            if new + priced.shortfall > old + part.shortfall + _GAIN * spells.switch:
                best[part.members] = prices
                part.shortfall = priced.shortfall
                part.proved_with = part.grade
            gain = new + priced.shortfall - np.minimum(start[part.members], ceiling[part.members]).sum()
            if (
                part.grade == 1
                and priced.work <= CHECKED_WORK
                and gain > (part.checkable.gain if part.checkable else 0)
            ):
                part.checkable = _Checkable(prices, priced.shortfall, gain, priced.work)
        grades = np.zeros(len(best), np.int64)
        shortfalls = np.zeros(len(best))
        for part in parts:
            grades[part.members] = part.proved_with
            shortfalls[part.members[0]] = part.shortfall
        proved = spells.value(best, math.fsum(shortfalls), late_limit)
        yield Prices(best.copy(), grades, shortfalls, proved), _checkable(spells, start, parts, late_limit)


def _checkable(spells: Spells, start: Floats, parts: list[_Part], late_limit: float) -> Prices:
    """The groups that gain most for their work, as far as the budget goes."""
    prices = start.copy()
    grades = np.zeros(len(start), np.int64)
    shortfalls = np.zeros(len(start))
    budget = CHECKED_WORK
    known = [(part.members, part.checkable) for part in parts if part.checkable]
    for members, checkable in sorted(known, key=lambda pair: -pair[1].gain / (pair[1].work + 1)):
        if checkable.work <= budget:
            prices[members] = checkable.prices
            grades[members] = 1
            budget -= checkable.work
            shortfalls[members[0]] = checkable.shortfall
    return Prices(prices, grades, shortfalls, spells.value(prices, math.fsum(shortfalls), late_limit))


class _Master:
    """Row k covers `tasks[k]`, and the last row limits the late tasks."""

    def __init__(self, savings: Floats, tasks: Ints, late_limit: float) -> None:
        self._count = len(tasks)
        self._solver = highspy.Highs()
        self._any_late = late_limit >= 1
        for option, value in {"output_flag": False, "presolve": "off", "simplex_strategy": _PRIMAL_SIMPLEX}.items():
            self._solver.setOptionValue(option, value)
        rows = np.ones(self._count + 1)
        rows[-1] = late_limit - np.isinf(savings).sum()
        self._solver.addRows(len(rows), np.append(rows[:-1], -np.inf), rows, 0, [], [], [])
        for sign in (1.0, -1.0):
            for row in range(self._count):
                self._solver.addCol(0, 0, np.inf, 1, [row], [sign])
        row_of = dict(zip(tasks.tolist(), range(self._count), strict=True))
        for task in np.flatnonzero(np.isfinite(savings) & (late_limit >= 1)).tolist():
            rows_used = [row_of[task], self._count] if task in row_of else [self._count]
            self._solver.addCol(
                -savings[task], 0, np.inf if task in row_of else 1, len(rows_used), rows_used, [1.0] * len(rows_used)
            )

    def add(self, rows: Ints, cost: float) -> None:
        used, times = np.unique(rows, return_counts=True)
        self._solver.addCol(cost, 0, np.inf, len(used), used, times.astype(float))

    def solve(self, centre: Floats, box: Floats) -> tuple[Floats, float]:
        """The duals, each within `box` of `centre`, and the price of a late task."""
        self._solver.changeColsCost(2 * self._count, np.arange(2 * self._count), np.append(centre + box, box - centre))
        self._solver.run()
        iterations = self._solver.getInfo().simplex_iteration_count
        spend(_SOLVE_S + self._solver.getNumNz() * (_NONZERO_S + _ITERATION_S * iterations))
        duals = np.array(self._solver.getSolution().row_dual)
        return duals[:-1], -duals[-1] if self._any_late else np.inf
