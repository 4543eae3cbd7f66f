"""The order in which the default oracle finds bounds: prices first, and then ever larger relaxations of stretches."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from wattbound.core.oracle_run import OracleRun
from wattbound.core.results import Bound
from wattbound.core.schema import Floats, Ints
from wattbound.core.timing import never, now
from wattbound.formulations.exact import heard_within
from wattbound.formulations.workflow.bounds import host_time, splitting, stretches
from wattbound.formulations.workflow.bounds.cases import Decomposition, cases_of, decompose
from wattbound.formulations.workflow.bounds.certificate import certified_bound, joules
from wattbound.formulations.workflow.bounds.exchanges import exchange_bound
from wattbound.formulations.workflow.bounds.families import family_bounds
from wattbound.formulations.workflow.bounds.network import least_network, wave_bound
from wattbound.formulations.workflow.bounds.subgradient import find_prices
from wattbound.formulations.workflow.parameters import Parameters
from wattbound.problems import workflow
from wattbound.problems.workflow.graph import graph
from wattbound.problems.workflow.windows import Windows, windows

Run = OracleRun[workflow.Instance, workflow.Solution]

# The pieces' figures are the price bound's own terms once more, and what crosses their ends. So their rounding errors
# are within so many of that bound's margins.
_PIECES_MARGINS = 3


def bound_by_shares(instance: workflow.Instance, limit: float) -> Bound:
    """The floor with a certificate: one interval, in which each task's price is its share of a host."""
    g = graph(instance)
    spans = windows(instance, limit)
    whole = Decomposition(np.array([spans.earliest.min(), (spans.latest + g.ticks).max()]), [g.flow[:0]], [], [])
    awake, prices = next(find_prices(instance, cases_of(instance, spans, whole), 0, never))
    return certified_bound(instance, whole, prices, limit, joules(instance, awake, least_network(instance, spans)))


class Priced(NamedTuple):
    """The best price bound at one limit, and the best of the bounds on the network."""

    cuts: Ints
    prices: Floats
    valued: host_time.Valued
    network: float


def prove_by_prices(oracle: Run, limit: float, seconds: float, parameters: Parameters) -> Priced:
    instance = oracle.instance
    clock = oracle.clock(seconds, limit, proving=True)
    g = graph(instance)
    spans = windows(instance, limit)
    # No solution keeps more hosts awake than it has instances running, let alone twice as many.
    impossible = 2 * float(g.ticks @ g.instances.astype(float))
    network = least_network(instance, spans)
    others = {"the wave bound": wave_bound(instance, spans), "the exchange bound": exchange_bound(instance, spans)}
    strongest = max(others, key=others.__getitem__)
    parts = decompose(instance, spans, parameters.entries)
    cases = cases_of(instance, spans, parts)
    steps = parameters.price_steps + parameters.price_steps_per_task * len(g.ticks)
    for awake, prices in find_prices(instance, cases, steps, clock):
        proved = joules(instance, math.inf if awake > impossible else awake, network)
        oracle.ledger.prove(certified_bound(instance, parts, prices, limit, proved))
        if others[strongest] > network:
            oracle.ledger.prove(Bound(joules(instance, awake, others[strongest]), limit, proved_by=strongest))
    priced = Priced(parts.cuts, prices, host_time.value(instance, cases, prices), max(network, others[strongest]))
    for proved in family_bounds(
        instance, spans, priced.valued.host_ticks, priced.network, oracle.clock(seconds, limit)
    ):
        oracle.ledger.prove(Bound(proved, limit, proved_by="the family bound"))
    return priced


@dataclass
class _Turn:
    """A piece of time, the `size` of its next relaxation, and what its stretches have gained on its prices."""

    piece: splitting.Piece
    size: int
    gain: float = 0


def prove_by_stretches(oracle: Run, limit: float, seconds: float, priced: Priced, parameters: Parameters) -> None:
    """The pieces take turns. One drops out when its relaxation runs out of time, or cannot gain at any size."""
    instance = oracle.instance
    clock = oracle.clock(seconds, limit)
    g = graph(instance)
    spans = windows(instance, limit)
    valued = priced.valued
    ends = splitting.find_ends(g, spans, priced.cuts)
    pieces = splitting.pieces(g, spans, priced.cuts, ends, priced.prices, valued.by_interval)
    turns = [_Turn(piece, parameters.first_stretches) for piece in sorted(pieces, key=lambda piece: -piece.priced)]
    waiting = [turn for turn in turns if _may_gain(instance, spans, turn.piece, parameters.most_stretches)]
    while waiting and clock() < 1:
        turn = waiting.pop(0)
        started = now()
        allowed = seconds * min(parameters.stretches_share / math.sqrt(len(waiting) + 1), 1 - clock())
        relaxation = stretches.of_longest(instance, spans, turn.piece.tasks, turn.size)
        is_solved = False
        for proved in heard_within(oracle, limit, allowed, stretches.solve, relaxation):
            is_solved = proved.is_optimal
            turn.gain = max(turn.gain, proved.host_ticks - turn.piece.priced)
            total = math.fsum([valued.host_ticks, *(one.gain for one in turns), -_PIECES_MARGINS * valued.margin])
            oracle.ledger.prove(Bound(joules(instance, total, priced.network), limit, proved_by="CP-SAT"))
        if is_solved and turn.size < min(parameters.most_stretches, g.instances[turn.piece.tasks].sum()):
            was_quick = now() - started < parameters.quick_stretches_s
            turn.size += turn.size // 2 if was_quick else parameters.stretches_growth
            waiting.append(turn)


def _may_gain(instance: workflow.Instance, spans: Windows, piece: splitting.Piece, size: int) -> bool:
    """Not if the longest instances are so small a part of the work that half-empty hosts would hold them for less."""
    largest = stretches.of_longest(instance, spans, piece.tasks, size)
    work = largest.g.ticks[largest.tasks] @ largest.g.cores[largest.tasks].astype(float)
    return bool(len(largest.tasks) < size or 2 * work / largest.cores > piece.priced)
