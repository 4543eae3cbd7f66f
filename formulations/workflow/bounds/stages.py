"""The order in which the default oracle finds bounds: prices first, and then ever larger relaxations of stretches."""

import math
import time
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from wattbound.core.ledger import Ledger
from wattbound.core.results import Bound
from wattbound.core.schema import Floats, Ints
from wattbound.formulations.exact import given_up, heard_from
from wattbound.formulations.workflow.bounds import host_time, splitting, stretches
from wattbound.formulations.workflow.bounds.cases import Decomposition, cases_of, decompose
from wattbound.formulations.workflow.bounds.certificate import certified_bound, joules
from wattbound.formulations.workflow.bounds.network import least_network, wave_bound
from wattbound.formulations.workflow.bounds.subgradient import find_prices
from wattbound.problems import workflow
from wattbound.problems.workflow.graph import graph
from wattbound.problems.workflow.windows import windows

Books = Ledger[workflow.Instance, workflow.Solution]
# The first relaxation, the least growth from one to the next, and the largest, in task instances.
_FIRST_SIZE, _GROWTH, _LARGEST = 8, 4, 160
# After a relaxation that took less than this, the next is half as large again.
_QUICK_S = 0.3
# The share of a limit's time that one relaxation may take.
_RELAXATION_SHARE = 0.5
# The subgradient steps of the prices: so many, and so many more for each task.
_STEPS, _STEPS_PER_TASK = 1000, 100
_MARGINS = 3


def prove_by_shares(ledger: Books, limit: float) -> None:
    """The floor with a certificate: one interval, in which each task's price is its share of a host."""
    instance, g, spans = ledger.instance, graph(ledger.instance), windows(ledger.instance, limit)
    whole = Decomposition(np.array([spans.earliest.min(), (spans.latest + g.ticks).max()]), [g.flow[:0]], [], [])
    awake, prices = next(find_prices(instance, cases_of(instance, spans, whole), 0, lambda: 1.0))
    ledger.prove(
        certified_bound(instance, whole, prices, limit, joules(instance, awake, least_network(instance, spans)))
    )


class Priced(NamedTuple):
    """The best price bound at one limit, and the better of the two bounds on the network."""

    cuts: Ints
    prices: Floats
    valued: host_time.Valued
    network: float


def prove_by_prices(ledger: Books, limit: float, seconds: float) -> Priced:
    instance, g = ledger.instance, graph(ledger.instance)
    # No solution keeps more hosts awake than it has instances running, let alone twice as many.
    impossible = 2 * float(g.ticks @ g.instances.astype(float))
    clock, spans = ledger.clock(seconds, limit, proving=True), windows(instance, limit)
    network, waves, parts = least_network(instance, spans), wave_bound(instance, spans), decompose(instance, spans)
    cases = cases_of(instance, spans, parts)
    for awake, prices in find_prices(instance, cases, _STEPS + _STEPS_PER_TASK * len(g.ticks), clock):
        proved = joules(instance, math.inf if awake > impossible else awake, network)
        ledger.prove(certified_bound(instance, parts, prices, limit, proved))
        if waves > network:
            ledger.prove(Bound(joules(instance, awake, waves), limit, proved_by="the wave bound"))
    return Priced(parts.cuts, prices, host_time.value(instance, cases, prices), max(network, waves))


@dataclass
class _Turn:
    """A piece of time, what its stretches have gained on its prices, and the `size` of its next relaxation."""

    piece: splitting.Piece
    gain: float = 0
    size: int = _FIRST_SIZE


def prove_by_stretches(ledger: Books, limit: float, seconds: float, priced: Priced) -> None:
    """The pieces take turns. One drops out when its relaxation runs out of time, or cannot gain at any size."""
    instance, g, clock = ledger.instance, graph(ledger.instance), ledger.clock(seconds, limit)
    spans, valued = windows(instance, limit), priced.valued
    ends = splitting.find_ends(g, spans, priced.cuts)
    pieces = splitting.pieces(g, spans, priced.cuts, ends, priced.prices, valued.by_interval)
    turns = [_Turn(piece) for piece in sorted(pieces, key=lambda piece: -piece.priced)]
    waiting = [
        turn for turn in turns if _may_gain(stretches.of_longest(instance, spans, turn.piece.tasks, _LARGEST), turn)
    ]
    while waiting and clock() < 1:
        turn, started = waiting.pop(0), time.monotonic()
        allowed = seconds * min(_RELAXATION_SHARE / math.sqrt(len(waiting) + 1), 1 - clock())
        arguments = stretches.of_longest(instance, spans, turn.piece.tasks, turn.size), time.time() + allowed
        for awake in heard_from(stretches.solve, arguments, given_up(ledger, limit, allowed)):
            turn.gain = max(turn.gain, awake - turn.piece.priced)
            # The pieces' figures are the price bound's own terms once more, and what crosses their ends.
            total = math.fsum([valued.host_ticks, *(one.gain for one in turns), -_MARGINS * valued.margin])
            ledger.prove(Bound(joules(instance, total, priced.network), limit, proved_by="CP-SAT"))
        took = time.monotonic() - started
        if took < allowed and turn.size < min(_LARGEST, g.instances[turn.piece.tasks].sum()):
            turn.size += turn.size // 2 if took < _QUICK_S else _GROWTH
            waiting.append(turn)


def _may_gain(largest: stretches.Relaxation, turn: _Turn) -> bool:
    """Not if the longest instances are so small a part of the work that half-empty hosts would hold them for less."""
    work = largest.g.ticks[largest.tasks] @ largest.g.cores[largest.tasks].astype(float)
    return bool(len(largest.tasks) < _LARGEST or 2 * work / largest.cores > turn.piece.priced)
