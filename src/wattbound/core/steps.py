"""Step functions of time: tariffs, loads and draws."""

from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from wattbound.core.schema import Floats, Ints

Times = Ints | Floats
# A difference of two whole numbers of so many bits is exact as a double.
_LIMB_BITS = 52


class Steps:
    """Each of `values` holds from its entry in the rising `edges` until the next. The first and last hold for ever."""

    def __init__(self, edges: Times, values: ArrayLike) -> None:
        self.edges = edges
        self.values = np.asarray(values, np.float64)

    @classmethod
    def constant(cls, value: float = 1.0) -> Self:
        return cls(np.zeros(1, np.int64), [value])

    @classmethod
    def of_stretches(cls, begin: Ints, end: Ints, amount: Times) -> Self:
        """The sum of the amounts of all the stretches [begin, end) that hold each time, from 0 on."""
        edges, place = np.unique(np.concatenate([[0], begin, end]), return_inverse=True)
        return cls(edges, np.cumsum(np.bincount(place, np.concatenate([[0], amount, -amount]))))

    def at(self, times: Times) -> Floats:
        return self.values[self._step(times)]

    def over(self, begin: Times, end: Times) -> Floats:
        """The integral over each [begin, end). If no value is negative, it is within four roundings."""
        if len(self.values) == 1:
            return self.values[0] * (end - begin)
        first, last = self._step(begin), self._step(end)
        total = self.values[first] * (end - begin)
        wide = np.flatnonzero(first < last)
        first, last = first[wide], last[wide]
        head = self.values[first] * (self.edges[first + 1] - begin[wide])
        tail = self.values[last] * (end[wide] - self.edges[last])
        between = sum(np.ldexp(limb[last] - limb[first + 1], exponent) for limb, exponent in self._running_sums)
        total[wide] = head + tail + between
        return total

    def means(self, edges: Times) -> Floats:
        """The mean between each two of these rising times."""
        return self.over(edges[:-1], edges[1:]) / np.diff(edges)

    def least(self, begin: Times, end: Times) -> Floats:
        """The lowest value in each [begin, end), none of which may be empty."""
        first = self._step(begin)
        stop = np.searchsorted(self.edges, end)
        lowest = np.empty(len(first))
        # Each pass doubles the run of steps whose least value is known.
        of_runs, run = self.values, 1
        while (wide := stop - first >= run).any():
            lowest[wide] = np.minimum(of_runs[first[wide]], of_runs[stop[wide] - run])
            of_runs = np.minimum(of_runs[:-run], of_runs[run:])
            run *= 2
        return lowest

    def _step(self, times: Times) -> Ints:
        return np.searchsorted(self.edges, times, side="right").clip(1) - 1

    @cached_property
    def _running_sums(self) -> list[tuple[Floats, int]]:
        """The exact running sums of the steps' areas, cut into limbs with their powers of two, the highest first.

        A difference of two rounded sums could lose a cheap stretch altogether.
        """
        ratios = [area.as_integer_ratio() for area in (self.values[:-1] * np.diff(self.edges)).tolist()]
        unit = max(denominator for _, denominator in ratios)
        sums: NDArray[np.object_] = np.cumsum(np.array([0, *(top * (unit // below) for top, below in ratios)], object))
        limbs = []
        exponent = 1 - unit.bit_length()
        while np.abs(sums).max() >> _LIMB_BITS:
            limbs.append(((sums & (2**_LIMB_BITS - 1)).astype(np.float64), exponent))
            sums = sums >> _LIMB_BITS
            exponent += _LIMB_BITS
        return [(sums.astype(np.float64), exponent), *reversed(limbs)]


def running_total(ticks: Ints, at: Ints, change: Ints) -> Ints:
    """The exact sum of the changes that have come by each of these ticks."""
    order = np.argsort(at, kind="stable")
    return np.append(0, np.cumsum(change[order]))[np.searchsorted(at[order], ticks, side="right")]


def load_at(ticks: Ints, begin: Ints, end: Ints, amount: Ints) -> Ints:
    """The exact sum of the amounts of the stretches [begin, end) that hold each of these ticks."""
    return running_total(ticks, begin, amount) - running_total(ticks, end, amount)


def peak_overlap(begin: Times, end: Times, amount: Ints | None = None) -> int:
    """The most of these stretches that share a time, each counted `amount` times."""
    amount = np.ones(len(begin), np.int64) if amount is None else amount
    change = np.append(-amount, amount)[np.tile(begin < end, 2)]
    times = np.append(end, begin)[np.tile(begin < end, 2)]
    return int(np.cumsum(change[np.lexsort((change, times))]).max(initial=0))


def merged(begin: Ints, end: Ints, line: Ints) -> tuple[Ints, Ints, Ints]:
    """On each `line`, stretches that overlap or touch become one. Returns their begins, ends and lines, in order."""
    by_begin = np.lexsort((begin, line))
    by_end = np.lexsort((end, line))
    begin = begin[by_begin]
    end = end[by_end]
    line = line[by_begin]
    is_apart = (begin[1:] > end[:-1]) | (line[1:] != line[:-1])
    firsts = np.append(True, is_apart)[: len(line)]
    lasts = np.append(is_apart, True)[: len(line)]
    return begin[firsts], end[lasts], line[firsts]
