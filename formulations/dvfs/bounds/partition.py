"""Finishing the spell bound: list a group's spells within some margin of it, and partition the tasks into them.

A solution that costs less than the spell bound plus δ has no spell with a reduced cost above δ. So the least of that
sum and the best partition is a bound, and δ doubles until the partition is the less. See docs/bounds/dvfs.md.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from wattbound.core.kernel import Rows
from wattbound.core.oracle_run import OracleRun
from wattbound.core.results import Bound
from wattbound.core.schema import Floats, Ints, column, in_order
from wattbound.core.timing import Clock, now, spend
from wattbound.formulations.dvfs.bounds import enumeration
from wattbound.formulations.dvfs.bounds.column_generation import Prices
from wattbound.formulations.dvfs.bounds.covering import cheapest_partition
from wattbound.formulations.dvfs.bounds.spells import Spells, label_margin
from wattbound.formulations.dvfs.parameters import Parameters
from wattbound.formulations.exact import cutoff_of
from wattbound.problems import dvfs
from wattbound.problems.dvfs.demand import peak_overlap
from wattbound.problems.dvfs.power import schedule

Run = OracleRun[dvfs.Instance, dvfs.Solution]

# The clock is read after so many comparisons. Each is so many seconds of work, and a listing takes some in any case.
_STRIDE = 5_000_000
_COMPARISON_S = 5e-9
_LISTING_S = 2e-3


class Listed(NamedTuple):
    """The `labels` of a search, and the cheapest one for each set of tasks that is within its threshold."""

    labels: Rows
    spells: Ints


class GroupSpells:
    """The spells of one group, at fixed prices. Its tasks go by their places in `members`."""

    def __init__(self, spells: Spells, members: Ints, prices: Floats) -> None:
        self.members = members
        self._spells = spells
        self._prices = prices[members]
        self._group = spells.group(members, 1)
        self._completions = self._backward_labels()

    @property
    def error(self) -> float:
        """The most that rounding adds to the reduced costs of any disjoint spells."""
        terms = np.abs(self._prices).sum() + np.abs(self._group.energy).max(axis=1).sum()
        return len(self.members) * label_margin(float(terms) + len(self.members) * self._group.switch)

    def within(self, threshold: float, room: int, clock: Clock) -> Listed | None:
        """None if there is no room for so many labels, or no time."""
        if self._completions is None:
            return None
        tally = np.zeros(1, enumeration.TALLY)[0]
        labels = np.empty(room + self._group.ticks.size, enumeration.LABEL)
        buckets = np.full(1 << (room // 4).bit_length(), -1)
        threshold += 2 * self.error
        listing = enumeration.Listing(self._prices, threshold, *self._completions, labels, buckets, tally)
        spend(_LISTING_S)
        while clock() < 1:
            before = int(tally["comparisons"])
            has_room = enumeration.extend_labels(self._group, listing, before + _STRIDE)
            spend(_COMPARISON_S * (tally["comparisons"] - before))
            if not has_room:
                break
            if tally["extended"] == tally["labels"]:
                labels = labels[: tally["labels"]]
                cheap = np.flatnonzero(labels["cost"] <= threshold)
                cheap = cheap[np.argsort(labels["cost"][cheap], kind="stable")]
                return Listed(labels, cheap[np.unique(labels["memory"][cheap], return_index=True)[1]])
        return None

    def write(self, labels: Rows, spell: int, start: Ints, level: Ints) -> None:
        """Set the start and the level of each task of a spell, in arrays over all tasks."""
        end = labels["earliest"][spell]
        while spell >= 0:
            label = labels[spell]
            task = self.members[label["task"]]
            level[task] = label["level"]
            start[task] = min(end, label["latest"]) - self._spells.ticks[task, level[task]]
            end = start[task]
            spell = label["parent"]

    def _backward_labels(self) -> tuple[Rows, Ints] | None:
        """The completions, and where those of each task begin. None if there are too many."""
        order = np.argsort(-self._group.deadline, kind="stable")
        group = self._spells.group(self.members[order], 1, backwards=True)
        if (priced := self._spells.price(group, self._prices[order])) is None:
            return None
        labels = priced.pool.labels[: priced.pool.tally["labels"]]
        labels = labels[labels["is_dead"] == 0]
        labels = labels[np.lexsort((labels["cost"], order[labels["task"]]))]
        neighbours = group.neighbours[labels["task"]]
        is_remembered = labels["memory"][:, None] >> np.arange(neighbours.shape[1]) & 1
        completions = np.empty(len(labels), enumeration.COMPLETION)
        completions["first_start"] = -labels["latest"]
        completions["last_start"] = -labels["earliest"]
        completions["tasks"] = (is_remembered << order[neighbours]).sum(axis=1)
        completions["cost"] = labels["cost"] - group.switch
        return completions, np.searchsorted(order[labels["task"]], np.arange(len(order) + 1))


@dataclass
class _Turn:
    """One group, the `shortfall` of its prices, and the δ of its next partition."""

    group: GroupSpells
    shortfall: float
    delta: float


def prove_by_partitions(oracle: Run, prices: Prices, seconds: float, parameters: Parameters) -> None:
    """With no late task. The groups take turns, and one drops out when it is solved or has too many spells."""
    clock = oracle.clock(seconds, 0)
    began = now() - oracle.ledger.seconds
    spells = Spells(oracle.instance, limits=parameters.completion_limits)
    # What each group's spells cost beyond their prices, at least. It stands at the group's first task.
    excess = prices.shortfalls.copy()
    turns = [
        _Turn(GroupSpells(spells, members, prices.values), excess[members[0]], parameters.first_delta * spells.switch)
        for members in sorted(spells.groups(), key=len)
        if len(members) <= enumeration.MAX_TASKS and clock() < 1
    ]
    while turns and clock() < 1 and not oracle.stalled(0, began):
        turn = turns.pop(0)
        first = turn.group.members[0]
        undecided = cutoff_of(oracle, 0) - spells.value(prices.values, math.fsum(excess), 0)
        enough = excess[first] - turn.shortfall + undecided / oracle.instance.tick_s
        delta = min(turn.delta, enough)
        if (listed := turn.group.within(delta, parameters.listed_labels, clock)) is None:
            continue
        cheapest = listed.labels[listed.spells]
        most = delta + 2 * turn.group.error
        size = len(turn.group.members)
        found = cheapest_partition(size, cheapest["memory"], cheapest["cost"], most, parameters.partition_states, clock)
        if found is None:
            continue
        if found.chosen:
            _offer(oracle, turn.group, listed.labels, listed.spells[found.chosen])
        excess[first] = max(excess[first], min(found.cost, turn.shortfall + delta) - 2 * turn.group.error)
        oracle.ledger.prove(Bound(spells.value(prices.values, math.fsum(excess), 0), 0, proved_by="the listed spells"))
        if found.cost > turn.shortfall + delta and delta < enough:
            turn.delta *= 2
            turns.append(turn)


def _offer(oracle: Run, group: GroupSpells, labels: Rows, chosen: Ints) -> None:
    """The best schedule, with these spells for the group's tasks, if there are servers for it."""
    instance = oracle.instance
    if (known := oracle.ledger.closest(0)) is None:
        return
    runs = in_order(instance.tasks, known.solution.tasks)
    start = column(runs, "start")
    level = column(runs, "level")
    for spell in chosen.tolist():
        group.write(labels, spell, start, level)
    end = start + dvfs.task_arrays(instance).ticks[np.arange(len(start)), level]
    if peak_overlap(start, end) <= instance.servers:
        oracle.ledger.offer(schedule(instance, start, level))
