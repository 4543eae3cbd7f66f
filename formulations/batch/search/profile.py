"""The load of a schedule over time, as a linked list of steps, and the kernels that put a job into it or take it out.

A job's cost is that of its nodes under perfect switching, plus half a boot and a shutdown for each node by which it
raises or lowers a step of the load. That overcharges gaps that are too short to switch off in, so it favours tight
packing. The evaluator has the last word.
"""

from typing import NamedTuple

import numpy as np

from wattbound.core.kernel import leaf
from wattbound.core.schema import Floats, Ints
from wattbound.formulations.batch.bounds.arcs import Curves

# Columns of `Profile.steps`. CELL is the step's cell in the curves' grid, and USERS counts the jobs that start or end
# there. LOAD is followed by a column for each further partition, and the last column holds the milliwatts.
TICK, NEXT, PREVIOUS, CELL, USERS, LOAD = range(6)
# Columns of `Profile.modes`. A mode is late if it starts after DUE.
PARTITION, NODES, MILLIWATTS, TICKS, EARLIEST, DUE = range(6)
# The curves: the tariff, the price of a milliwatt under the cap, and then each partition's price of a node.
TARIFF, CAP, FIRST_PARTITION = range(3)


class Profile(NamedTuple):
    """Step k is the grid's node k, and the one after the last of those never comes. The others are made as needed.

    `spare` is a stack of unused steps, with its height first. `limits` are the partitions' nodes, and then the cap.
    `switching` is the cost of one node's change, by partition and cell. `watts` is a mode's draw above idle.
    """

    steps: Ints
    spare: Ints
    limits: Ints
    curves: Curves
    switching: Floats
    modes: Ints
    watts: Floats


@leaf
def _cell_of(profile: Profile, tick: int) -> int:
    return int(np.searchsorted(profile.curves.ticks, tick, side="right")) - 1


@leaf
def step_at(profile: Profile, tick: int) -> int:
    """The step that holds this tick."""
    steps, step = profile.steps, _cell_of(profile, tick)
    while steps[steps[step, NEXT], TICK] <= tick:
        step = steps[step, NEXT]
    return step


@leaf
def _sum_to(curves: Curves, curve: int, cell: int, tick: int) -> float:
    return curves.sums[curve, cell] + curves.rates[curve, cell] * (tick - curves.ticks[cell])


@leaf
def _paid_by(profile: Profile, mode: int, cell: int, tick: int) -> float:
    """What the mode would pay for running from tick 0 until this one."""
    curves, modes = profile.curves, profile.modes
    paid = profile.watts[mode] * _sum_to(curves, TARIFF, cell, tick)
    paid += modes[mode, NODES] * _sum_to(curves, FIRST_PARTITION + modes[mode, PARTITION], cell, tick)
    if modes[mode, MILLIWATTS]:
        paid += modes[mode, MILLIWATTS] * _sum_to(curves, CAP, cell, tick)
    return paid


@leaf
def running_cost(profile: Profile, mode: int, start: int) -> float:
    end = start + profile.modes[mode, TICKS]
    return _paid_by(profile, mode, _cell_of(profile, end), end) - _paid_by(
        profile, mode, _cell_of(profile, start), start
    )


@leaf
def _edge_cost(profile: Profile, partition: int, step: int, tick: int, change: int) -> float:
    """What switching it adds if the load changes by so much more at this tick, which lies in this step."""
    steps, jump = profile.steps, 0
    if steps[step, TICK] == tick:
        before = steps[steps[step, PREVIOUS], LOAD + partition] if step else profile.limits[partition]
        jump = steps[step, LOAD + partition] - before
    return profile.switching[partition, steps[step, CELL]] * (abs(jump + change) - abs(jump))


@leaf
def overflows(profile: Profile, mode: int, step: int) -> bool:
    """Whether the mode would not fit into this step."""
    steps, modes, limits = profile.steps, profile.modes, profile.limits
    if steps[step, LOAD + modes[mode, PARTITION]] + modes[mode, NODES] > limits[modes[mode, PARTITION]]:
        return True
    return modes[mode, MILLIWATTS] > 0 and steps[step, LOAD + len(limits) - 1] + modes[mode, MILLIWATTS] > limits[-1]


@leaf
def _split(profile: Profile, step: int, tick: int) -> int:
    steps, spare = profile.steps, profile.spare
    if steps[step, TICK] == tick:
        return step
    new = spare[spare[0]]
    spare[0] -= 1
    for column in range(steps.shape[1]):
        steps[new, column] = steps[step, column]
    steps[new, TICK], steps[new, PREVIOUS], steps[new, USERS] = tick, step, 0
    steps[steps[step, NEXT], PREVIOUS], steps[step, NEXT] = new, new
    return new


@leaf
def _use(profile: Profile, step: int, change: int) -> None:
    steps, spare = profile.steps, profile.spare
    steps[step, USERS] += change
    if steps[step, USERS] == 0 and step > len(profile.curves.ticks):
        steps[steps[step, PREVIOUS], NEXT], steps[steps[step, NEXT], PREVIOUS] = (
            steps[step, NEXT],
            steps[step, PREVIOUS],
        )
        spare[0] += 1
        spare[spare[0]] = step


@leaf
def add(profile: Profile, mode: int, start: int, sign: int) -> float:
    """Put a run in or, if `sign` is −1, take it out. Returns the change in cost."""
    steps, modes = profile.steps, profile.modes
    partition, nodes, end = modes[mode, PARTITION], sign * modes[mode, NODES], start + modes[mode, TICKS]
    first = _split(profile, step_at(profile, start), start)
    last = _split(profile, step_at(profile, end), end)
    cost = sign * (_paid_by(profile, mode, steps[last, CELL], end) - _paid_by(profile, mode, steps[first, CELL], start))
    cost += _edge_cost(profile, partition, first, start, nodes) + _edge_cost(profile, partition, last, end, -nodes)
    step, milliwatts, cap_column = first, sign * modes[mode, MILLIWATTS], steps.shape[1] - 1
    while step != last:
        steps[step, LOAD + partition] += nodes
        steps[step, cap_column] += milliwatts
        step = steps[step, NEXT]
    _use(profile, first, sign)
    _use(profile, last, sign)
    return cost


@leaf
def best_start(profile: Profile, mode: int, most_late: int, late_price: float, beat: float) -> tuple[int, float]:
    """The cheapest start at which the mode fits, and its cost; or −1, if none costs less than `beat`."""
    steps, modes, best = profile.steps, profile.modes, -1
    partition, nodes, length, due = modes[mode, PARTITION], modes[mode, NODES], modes[mode, TICKS], modes[mode, DUE]
    start, latest, never = modes[mode, EARLIEST], due + most_late, len(profile.curves.ticks)
    # Step `a` holds the start. Every step from there to just before `b` has room.
    a = b = step_at(profile, start)
    while start <= latest:
        while steps[b, TICK] < start + length and start <= latest:
            if overflows(profile, mode, b):
                a = steps[b, NEXT]
                start = steps[a, TICK]
            b = steps[b, NEXT]
        cost = late_price * max(start - due, 0)
        if start > latest or cost >= beat:
            break
        end = start + length
        at_end = b if steps[b, TICK] == end else steps[b, PREVIOUS]
        cost += _paid_by(profile, mode, steps[at_end, CELL], end) - _paid_by(profile, mode, steps[a, CELL], start)
        if (
            cost
            - nodes * (profile.switching[partition, steps[a, CELL]] + profile.switching[partition, steps[at_end, CELL]])
            < beat
        ):
            cost += _edge_cost(profile, partition, a, start, nodes) + _edge_cost(
                profile, partition, at_end, end, -nodes
            )
            if cost < beat:
                best, beat = start, cost
        if start == latest or steps[a, NEXT] == never:
            break
        start = min(
            due if start < due else latest,
            latest,
            steps[steps[a, NEXT], TICK],
            steps[steps[at_end, NEXT], TICK] - length,
        )
        if start == steps[steps[a, NEXT], TICK]:
            a = steps[a, NEXT]
    return best, beat


@leaf
def add_all(profile: Profile, mode: Ints, start: Ints, sign: int) -> float:
    cost = 0.0
    for job in range(len(mode)):
        cost += add(profile, mode[job], start[job], sign)
    return cost


@leaf
def is_overfull(profile: Profile, begin: int, end: int) -> bool:
    steps, step, overfull = profile.steps, step_at(profile, begin), False
    while steps[step, TICK] < end:
        for limit in range(len(profile.limits)):
            overfull |= steps[step, LOAD + limit] > profile.limits[limit]
        step = steps[step, NEXT]
    return overfull
