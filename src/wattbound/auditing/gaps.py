"""Each node's idle gaps, with jobs on their recorded nodes or pooled. Times are seconds into the period."""

from typing import NamedTuple

import numpy as np

from wattbound.core.kernel import kernel
from wattbound.core.schema import Flags, Ints
from wattbound.core.ticks import union

# What happens to a pool, in the order in which things that happen at one second are taken.
_RELEASE, _CLAIM, _FAILURE = range(3)


class Spans(NamedTuple):
    """Stretches in which `width` nodes are held. `node` numbers them within their pool, if they have names.

    `job` is the holder, or -1 for a node that is down.
    """

    start: Ints
    end: Ints
    node: Ints
    width: Ints
    job: Ints

    def only(self, wanted: Flags | Ints) -> "Spans":
        return Spans(*(part[wanted] for part in self))

    def joined(self, other: "Spans") -> "Spans":
        return Spans(*map(np.append, self, other))


class Gaps(NamedTuple):
    """`nodes` nodes are idle from `start` to `end`. If a job ends the gap, they are `needed` then.

    Job `waiting_job[k]` starts on a node of gap `waiting_gap[k]` at its end.
    """

    start: Ints
    end: Ints
    nodes: Ints
    needed: Flags
    waiting_gap: Ints
    waiting_job: Ints


class Occupancy(NamedTuple):
    """One pool: its gaps by placement; when its nodes were down; and the node-seconds by which it was overfull."""

    gaps: dict[str, Gaps]
    down: Spans
    excess: int


def named_occupancy(busy: Spans, down: Spans, size: int, seconds: int) -> Occupancy:
    """All nodes' time lines are laid end to end, so that one sort merges the stretches of every node."""
    stride = seconds + 1

    def on_the_line(spans: Spans) -> tuple[Ints, Ints]:
        return spans.node * stride + spans.start, spans.node * stride + spans.end

    def as_spans(start: Ints, end: Ints, job: Ints) -> Spans:
        return Spans(start % stride, end % stride, start // stride, np.ones_like(start), job)

    start, end = on_the_line(busy)
    held, edges = _union(start, end), np.arange(size) * stride
    edges = np.append(edges, edges + seconds)
    down_start, down_end = _difference(_union(*on_the_line(down)), held)
    taken_start, taken_end = _union(
        np.concatenate([held[0], down_start, edges]), np.concatenate([held[1], down_end, edges])
    )
    inner = taken_end[:-1] // stride == taken_start[1:] // stride
    gap_start, gap_end = taken_end[:-1][inner], taken_start[1:][inner]
    waiting_gap, waiting = _matches(gap_end, start)
    recorded = _gaps(gap_start % stride, gap_end % stride, np.ones_like(gap_end), waiting_gap, busy.job[waiting])

    # Pooled, each stretch claims a node for the jobs that begin it, and the first of them decides its turn.
    claim, beginner = _matches(held[0], start)
    first_job = np.full(len(held[0]), np.iinfo(np.int64).max)
    np.minimum.at(first_job, claim, busy.job[beginner])
    really_down = as_spans(down_start, down_end, np.full(len(down_start), -1))
    pooled, gap_claim, _ = _pooled(as_spans(*held, first_job).joined(really_down), size, seconds)
    gap, pair = _all_matches(gap_claim, claim)
    return Occupancy({"recorded": recorded, "pooled": _gaps(*pooled, gap, busy.job[beginner[pair]])}, really_down, 0)


def counted_occupancy(busy: Spans, down: Spans, size: int, seconds: int) -> Occupancy:
    stride = seconds + 1
    start, end = _union(down.node * stride + down.start, down.node * stride + down.end)
    down = Spans(start % stride, end % stride, start // stride, np.ones_like(start), np.full(len(start), -1))
    pooled, gap_claim, excess = _pooled(busy.joined(down), size, seconds)
    gap = np.flatnonzero(gap_claim >= 0)
    return Occupancy({"pooled": _gaps(*pooled, gap, busy.job[gap_claim[gap]])}, down, excess)


def _gaps(start: Ints, end: Ints, nodes: Ints, waiting_gap: Ints, waiting_job: Ints) -> Gaps:
    return Gaps(start, end, nodes, np.bincount(waiting_gap, minlength=len(start)) > 0, waiting_gap, waiting_job)


def _union(start: Ints, end: Ints) -> tuple[Ints, Ints]:
    """Intervals that overlap or touch become one."""
    start, end = np.sort(start), np.sort(end)
    breaks = start[1:] > end[:-1]
    return start[np.append(True, breaks)[: len(start)]], end[np.append(breaks, True)[: len(end)]]


def _difference(kept: tuple[Ints, Ints], removed: tuple[Ints, Ints]) -> tuple[Ints, Ints]:
    """The parts of some disjoint intervals that lie outside some others."""
    if not len(kept[0]):
        return kept
    cuts = union(*kept, *removed)

    def inside(start: Ints, end: Ints) -> Flags:
        return np.searchsorted(start, cuts[:-1], side="right") > np.searchsorted(end, cuts[:-1], side="right")

    left = inside(*kept) & ~inside(*removed)
    return _union(cuts[:-1][left], cuts[1:][left])


def _matches(rising: Ints, values: Ints) -> tuple[Ints, Ints]:
    """The pairs of places at which distinct rising numbers and other values are equal."""
    place = np.searchsorted(rising, values)
    found = np.flatnonzero(np.append(rising, -1)[place] == values)
    return place[found], found


def _all_matches(first: Ints, second: Ints) -> tuple[Ints, Ints]:
    """The same, where `first` is in any order and may have -1 for no number."""
    numbered = np.flatnonzero(first >= 0)
    order = numbered[np.argsort(first[numbered])]
    place, found = _matches(first[order], second)
    return order[place], found


def _pooled(spans: Spans, size: int, seconds: int) -> tuple[tuple[Ints, Ints, Ints], Ints, int]:
    """The gaps' starts, ends and nodes; the span whose job ends each, or -1; and the excess node-seconds."""
    index = np.arange(len(spans.start))
    time, span = np.append(spans.end, spans.start), np.append(index, index)
    kind = np.append(np.full(len(index), _RELEASE), np.where(spans.job < 0, _FAILURE, _CLAIM))
    order = np.lexsort((spans.job[span], kind, time))
    found, excess = _stack(time[order], kind[order], span[order], spans.width, size, seconds)
    start, end, nodes, claim = found[found[:, 0] < found[:, 1]].T
    return (start, end, nodes), claim, excess


@kernel
def _stack(time: Ints, kind: Ints, span: Ints, width: Ints, size: int, seconds: int) -> tuple[Ints, int]:
    """Idle nodes wait on a stack, in batches that fell idle together. Jobs take from its top, failures from its bottom.

    Nodes that are claimed when none is idle are `owed`, and later releases pay them back first.
    """
    since, batch = np.zeros(len(time) + 1, np.int64), np.zeros(len(time) + 1, np.int64)
    gaps, count = np.empty((len(time) + 1, 4), np.int64), 0
    bottom, top, batch[0] = 0, 1, size
    owed = excess = before = 0
    for event in range(len(time)):
        now, wanted = time[event], width[span[event]]
        excess, before = excess + owed * (now - before), now
        if kind[event] == _RELEASE:
            repaid = min(owed, wanted)
            owed -= repaid
            if wanted > repaid:
                since[top], batch[top] = now, wanted - repaid
                top += 1
            continue
        by_job = kind[event] == _CLAIM
        while wanted and bottom < top:
            at = top - 1 if by_job else bottom
            taken = min(wanted, batch[at])
            gaps[count, 0], gaps[count, 1], gaps[count, 2] = since[at], now, taken
            gaps[count, 3] = span[event] if by_job else -1
            count, wanted = count + 1, wanted - taken
            batch[at] -= taken
            if batch[at] == 0:
                bottom, top = (bottom, top - 1) if by_job else (bottom + 1, top)
        owed += wanted
    for at in range(bottom, top):
        gaps[count, 0], gaps[count, 1], gaps[count, 2], gaps[count, 3] = since[at], seconds, batch[at], -1
        count += 1
    return gaps[:count], excess
