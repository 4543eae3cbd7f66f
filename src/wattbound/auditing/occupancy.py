"""Each node's idle gaps, with jobs on their recorded nodes or pooled. Times are seconds into the period."""

from typing import NamedTuple

import numpy as np

from wattbound.core.schema import Flags, Floats, Ints
from wattbound.core.steps import Steps, load_at, merged
from wattbound.core.ticks import union
from wattbound.problems.batch.gaps import NOBODY, Gaps, pooled_gaps
from wattbound.problems.batch.schedules import Holds

RECORDED = "recorded"
POOLED = "pooled"
PACKED = "packed"


class Spans(NamedTuple):
    """Stretches in which `width` nodes are held. `node` numbers them within their pool, if they have names.

    `job` is the holder, or NOBODY for a node that is down.
    """

    begin: Ints
    end: Ints
    node: Ints
    width: Ints
    job: Ints

    def only(self, wanted: Flags | Ints) -> "Spans":
        return Spans(*(part[wanted] for part in self))

    def joined(self, other: "Spans") -> "Spans":
        return Spans(*map(np.append, self, other))

    @property
    def node_seconds(self) -> int:
        return int(self.width @ (self.end - self.begin))

    @property
    def steps(self) -> Steps:
        return Steps.of_stretches(self.begin, self.end, self.width)


class Idle(NamedTuple):
    """A pool's `gaps` under one placement. Job `waiting_job[k]` starts on a node of gap `waiting_gap[k]` at its end.

    If jobs may have to wait for room, `room_wait_s` has the seconds of each, by its number.
    """

    gaps: Gaps
    waiting_gap: Ints
    waiting_job: Ints
    room_wait_s: Ints | None = None


class Occupancy(NamedTuple):
    """One pool: its gaps by placement; when its nodes were down; and the node-seconds by which it was overfull."""

    idle: dict[str, Idle]
    down: Spans
    excess: int

    def busy_nodes(self, size: int, seconds: int) -> Steps:
        gaps = self.idle[POOLED].gaps
        begin = np.concatenate([[0], gaps.begin, self.down.begin])
        end = np.concatenate([[seconds], gaps.end, self.down.end])
        return Steps.of_stretches(begin, end, np.concatenate([[size], -gaps.nodes, -self.down.width]))


def named_occupancy(busy: Spans, down: Spans, size: int, seconds: int) -> Occupancy:
    """A node that is marked as down, but still runs a job, is busy."""
    held = by_node(busy)
    down = _outside(by_node(down), held, seconds)
    limits = np.repeat([0, seconds], size)
    nodes = np.tile(np.arange(size), 2)
    taken = by_node(held.joined(down).joined(_unit_spans(limits, limits, nodes)))
    inner = np.flatnonzero(taken.node[:-1] == taken.node[1:])
    gap_end = taken.begin[inner + 1]
    waiting_gap, waiting = _starting_at(taken.node[inner], gap_end, busy, seconds)
    ended_by = np.full(len(inner), NOBODY)
    ended_by[waiting_gap] = waiting
    recorded = Idle(Gaps(taken.end[inner], gap_end, np.ones_like(gap_end), ended_by), waiting_gap, busy.job[waiting])
    pooled, _ = pooled_idle(busy, down, size, seconds)
    return Occupancy({RECORDED: recorded, POOLED: pooled}, down, 0)


def counted_occupancy(busy: Spans, down: Spans, size: int, seconds: int) -> Occupancy:
    down = by_node(down)
    pooled, excess = pooled_idle(busy, down, size, seconds)
    return Occupancy({POOLED: pooled}, down, excess)


def pooled_idle(busy: Spans, down: Spans, size: int, seconds: int) -> tuple[Idle, int]:
    """The gaps if any idle node serves, and the excess. Spans that have a node, and overlap on it, hold one together.

    Such a stretch is claimed for the jobs that begin it, and the first of them decides its turn.
    """
    on_nodes = busy.only(busy.node >= 0)
    counted = busy.only(busy.node < 0)
    stretches = by_node(on_nodes)
    stretch, beginner = _starting_at(stretches.node, stretches.begin, on_nodes, seconds)
    first_job = np.full(len(stretches.job), np.iinfo(np.int64).max)
    np.minimum.at(first_job, stretch, on_nodes.job[beginner])
    claims = stretches._replace(job=first_job).joined(counted).joined(down)
    turn = np.argsort(claims.job, kind="stable")
    in_turn = claims.only(turn)
    holds = Holds(in_turn.begin, in_turn.end, in_turn.width)
    gaps, excess = pooled_gaps(holds, in_turn.job == NOBODY, size, size, seconds)
    ended = np.flatnonzero(gaps.needed)
    claim = turn[gaps.ended_by[ended]]
    is_stretch = claim < len(first_job)
    gap_of_stretch = np.full(len(first_job), NOBODY)
    gap_of_stretch[claim[is_stretch]] = ended[is_stretch]
    waiting_gap = np.append(gap_of_stretch[stretch], ended[~is_stretch])
    waiting_job = np.append(on_nodes.job[beginner], claims.job[claim[~is_stretch]])
    waits = waiting_gap != NOBODY
    return Idle(gaps, waiting_gap[waits], waiting_job[waits]), excess


def by_node(spans: Spans) -> Spans:
    """Those that overlap or touch on a node become one, which is no job's. They are in order of node and time."""
    return _unit_spans(*merged(spans.begin, spans.end, spans.node))


def _unit_spans(begin: Ints, end: Ints, node: Ints) -> Spans:
    return Spans(begin, end, node, np.ones_like(node), np.full(len(node), NOBODY))


def _outside(kept: Spans, removed: Spans, seconds: int) -> Spans:
    """The parts of some spans that lie outside some others. All nodes' time lines are laid end to end for this."""
    if not len(kept.node):
        return kept
    stride = seconds + 1
    lines = [(spans.node * stride + spans.begin, spans.node * stride + spans.end) for spans in (kept, removed)]
    cuts = union(*lines[0], *lines[1])
    in_kept, in_removed = (load_at(cuts[:-1], begin, end, np.ones_like(begin)) > 0 for begin, end in lines)
    left = np.flatnonzero(in_kept & ~in_removed)
    return by_node(_unit_spans(cuts[left] % stride, cuts[left + 1] % stride, cuts[left] // stride))


def _starting_at(node: Ints, second: Ints, spans: Spans, seconds: int) -> tuple[Ints, Ints]:
    """The pairs of a moment and a span that begins then on its node. The moments are in order of node and time."""
    moments = node * (seconds + 1) + second
    begins = spans.node * (seconds + 1) + spans.begin
    place = np.searchsorted(moments, begins)
    found = np.flatnonzero(np.append(moments, -1)[place] == begins)
    return place[found], found


def summed(parts: list[tuple[float, Steps]]) -> Steps:
    """The sum of some step functions of whole seconds, each times a factor."""
    edges = union([0], *(steps.edges.astype(np.int64) for _, steps in parts))
    total: Floats = np.zeros(len(edges))
    for factor, steps in parts:
        total += factor * steps.at(edges)
    return Steps(edges, total)


def weighed(amount: Steps, tariff: Steps) -> float:
    """The integral of an amount, which ends at 0, times the tariff."""
    return float(amount.values[:-1] @ tariff.over(amount.edges[:-1], amount.edges[1:]))
