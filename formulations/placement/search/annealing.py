"""Good placements of VMs that come and go, by annealing moves and swaps."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wattbound.core.kernel import inner, kernel
from wattbound.core.schema import Floats, Ints
from wattbound.core.timing import Clock, spend
from wattbound.formulations.annealing import Cooling, rounds
from wattbound.problems import placement
from wattbound.problems.placement import segments

_MOVES_PER_ROUND, _FEWEST_ROUNDS = 20_000, 30
# Seconds of work for a round; for a move in it; and for each segment that a VM lives in, in each move.
_ROUND_S = 3e-5
_MOVE_S = 1.5e-7
_SEGMENT_S = 1.2e-9
# A VM's partner is mostly within this many places of it, by start or by end. Of 16 moves, 12 are swaps, and 2 look
# afar.
_NEAR_PLACES = 30


class _State(NamedTuple):
    """The last row of `vms` and `watts` stands for rejection, so server -1 needs no special case.

    `vms` is by server and segment, `watts` by server and count, and `ticks` by segment. The others are by VM, which
    lives from its `first` segment to before its `stop`.
    """

    server: Ints
    vms: NDArray[np.int32]
    watts: Floats
    ticks: Floats
    first: Ints
    stop: Ints


def cells(instance: placement.Instance) -> int:
    """The size of the search's tables."""
    cuts = segments(instance)
    return (len(instance.servers) + 1) * (len(cuts.ticks) + int(cuts.live.max()))


def anneal(
    instance: placement.Instance,
    server: Ints,
    limit: int,
    moves: int,
    cooling: Cooling,
    rng: np.random.Generator,
    clock: Clock,
) -> Ints:
    cuts = segments(instance)
    peak = int(cuts.live.max())
    watts = np.full((len(instance.servers) + 1, peak + 2), np.inf)
    watts[-1] = 0
    for row, machine in zip(watts, instance.servers, strict=False):
        row[: min(machine.slots, peak) + 1] = placement.curve(machine, peak)
    vms = np.zeros((len(watts), len(cuts.ticks) + 1), np.int32)
    np.add.at(vms, (server, cuts.first), 1)
    np.add.at(vms, (server, cuts.stop), -1)
    state = _State(
        server.copy(), vms.cumsum(axis=1, dtype=np.int32), watts, cuts.ticks.astype(float), cuts.first, cuts.stop
    )
    start, end = placement.lives(instance)
    scale = (
        placement.floor(instance, 0)
        / instance.tick_s
        / max(float(np.sum(end - start)), 1)
        * float(np.median(end - start))
    )
    orders = np.array([np.lexsort((end, start)), np.lexsort((start, end))])
    per_round = max(min(_MOVES_PER_ROUND, moves // _FEWEST_ROUNDS), 1)
    move_s = _MOVE_S + _SEGMENT_S * float(np.mean(cuts.stop - cuts.first))
    for now in rounds(cooling.scaled(scale or 1), moves, per_round, rng, clock):
        _moves(state, orders, limit, now.temperature, now.steps, now.seed)
        spend(_ROUND_S + move_s * now.steps)
    return state.server


@kernel
def _moves(state: _State, orders: Ints, limit: int, temperature: float, moves: int, seed: int) -> None:
    """`orders` lists the VMs by start, and by end. At most `limit` are rejected. The temperature is in watt-ticks."""
    np.random.seed(seed)
    server = state.server
    first = state.first
    stop = state.stop
    count = len(server)
    rejected = np.sum(server < 0)
    for move in range(moves):
        place = np.random.randint(count)
        order = orders[move & 1]
        a = order[place]
        reach = count if move % 16 >= 14 else _NEAR_PLACES
        b = order[np.random.randint(max(place - reach, 0), min(place + reach, count))]
        swap = move % 8 >= 2
        source = server[a]
        target = server[b] if swap else np.random.randint(-1 if rejected < limit else 0, len(state.vms) - 1)
        if source == target:
            continue
        # Swapping two overlapping VMs changes only the segments in which just one of them lives.
        if not swap:
            one, other = (first[a], stop[a]), (first[a], first[a])
        elif first[a] < stop[b] and first[b] < stop[a]:
            one, other = (first[a], first[b]), (stop[b], stop[a])
        else:
            one, other = (first[a], stop[a]), (stop[b], first[b])
        change = _price(state, source, target, *one) + _price(state, source, target, *other)
        if change <= -temperature * np.log(np.random.random()):
            _apply(state, source, target, *one)
            _apply(state, source, target, *other)
            server[a] = target
            if swap:
                server[b] = source
            else:
                rejected += (target < 0) - (source < 0)


@inner
def _price(state: _State, source: int, target: int, begin: int, end: int) -> float:
    """The change in watt-ticks of moving one VM during these segments; backwards, if `end` is before `begin`."""
    if end < begin:
        source, target, begin, end = target, source, end, begin
    leaving = state.vms[source]
    joining = state.vms[target]
    old = state.watts[source]
    new = state.watts[target]
    change = 0.0
    for g in range(begin, end):
        change += state.ticks[g] * (new[joining[g] + 1] - new[joining[g]] + old[leaving[g] - 1] - old[leaving[g]])
    return change


@inner
def _apply(state: _State, source: int, target: int, begin: int, end: int) -> None:
    for g in range(min(begin, end), max(begin, end)):
        state.vms[source, g] -= 1 if begin < end else -1
        state.vms[target, g] += 1 if begin < end else -1
