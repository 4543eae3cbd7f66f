"""The gaps in which a partition's nodes idle, and what it costs to spend them off."""

from typing import NamedTuple

import numpy as np

from wattbound.core.kernel import kernel
from wattbound.core.schema import Flags, Floats, Ints
from wattbound.core.steps import Steps
from wattbound.problems.batch.schedules import Holds
from wattbound.problems.hardware import Switchable

# When the gap of a node that starts off began, and what ends a gap that no hold needs a node for.
COLD = NOBODY = -1
# What happens to a partition, in the order in which things that happen at one tick are taken.
_RELEASE, _CLAIM, _FAILURE = range(3)


class Gaps(NamedTuple):
    """So many `nodes` are idle from `begin` to `end`. `ended_by` is the hold that needs them then, or NOBODY."""

    begin: Ints
    end: Ints
    nodes: Ints
    ended_by: Ints

    @property
    def needed(self) -> Flags:
        return self.ended_by != NOBODY

    def only(self, wanted: Flags | Ints) -> "Gaps":
        return Gaps(*(part[wanted] for part in self))


def pooled_gaps(holds: Holds, is_failure: Flags, size: int, initially_on: int, until: int) -> tuple[Gaps, int]:
    """The gaps up to `until` if any idle node serves, and the node-ticks by which the holds exceed the partition.

    A hold takes the nodes that fell idle last, which leaves the longest gaps. One that `is_failure` takes those that
    have idled longest, and does not need them on. Holds that begin together take their turns in the order given.
    """
    count = len(holds.begin)
    tick = np.append(holds.end, holds.begin)
    kind = np.append(np.full(count, _RELEASE), np.where(is_failure, _FAILURE, _CLAIM))
    order = np.lexsort((kind, tick))
    found, excess = _stack(tick[order], kind[order], order % max(count, 1), holds.nodes, size, initially_on, until)
    return Gaps(*found[found[:, 0] < found[:, 1]].T), excess


@kernel
def _stack(
    tick: Ints, kind: Ints, hold: Ints, nodes: Ints, size: int, initially_on: int, until: int
) -> tuple[Ints, int]:
    """Idle nodes wait on a stack, in batches that fell idle together. Returns rows of `Gaps`, and the excess.

    `tick`, `kind` and `hold` have an entry for each event, in order, and `nodes` one for each hold. Nodes that are
    claimed when none is idle are owed, and later releases pay them back first.
    """
    since = np.zeros(len(tick) + 2, np.int64)
    batch = np.zeros(len(tick) + 2, np.int64)
    gaps = np.zeros((len(tick) + 2, 4), np.int64)
    since[0] = COLD
    batch[0] = size - initially_on
    batch[1] = initially_on
    bottom, top = 0, 2
    count = owed = excess = before = 0
    for event in range(len(tick) + 1):
        is_last = event == len(tick)
        now = until if is_last else tick[event]
        wanted = size if is_last else nodes[hold[event]]
        excess += owed * (now - before)
        before = now
        if not is_last and kind[event] == _RELEASE:
            repaid = min(owed, wanted)
            owed -= repaid
            since[top] = now
            batch[top] = wanted - repaid
            top += 1
            continue
        by_job = not is_last and kind[event] == _CLAIM
        while wanted and bottom < top:
            at = top - 1 if by_job else bottom
            taken = min(wanted, batch[at])
            if taken:
                gaps[count, 0], gaps[count, 1] = since[at], now
                gaps[count, 2] = taken
                gaps[count, 3] = hold[event] if by_job else NOBODY
                count += 1
            wanted -= taken
            batch[at] -= taken
            if batch[at] == 0 and by_job:
                top -= 1
            elif batch[at] == 0:
                bottom += 1
        owed += wanted
    return gaps[:count], excess


def cost_of_switching(node: Switchable, tariff: Steps, gaps: Gaps, stop: Ints, boot: Ints) -> Floats:
    """What each gap costs beyond idling through it, if its nodes begin to shut down at `stop`, and to boot at `boot`.

    Nodes that are not needed stay off until `boot`, and do not boot then.
    """
    off = stop + int(node.shutdown.ticks)
    ready = boot + int(node.boot.ticks) * gaps.needed
    cost = node.shutdown.watts * tariff.over(stop, off)
    cost += node.off_watts * tariff.over(off, boot)
    cost += node.boot.watts * tariff.over(boot, ready)
    return gaps.nodes * (cost - node.idle_watts * tariff.over(stop, gaps.end))


def just_in_time(node: Switchable, gaps: Gaps) -> Ints:
    """When nodes must begin to boot, so that they are on at the end of their gap."""
    return gaps.end - int(node.boot.ticks) * gaps.needed


def worth_switching(node: Switchable, tariff: Steps, gaps: Gaps) -> Flags:
    """With foresight: the gaps that are cheaper off from their start until just in time, than idle."""
    boot = just_in_time(node, gaps)
    worth = (gaps.begin != COLD) & (gaps.begin + node.shutdown.ticks <= boot)
    worth[worth] = cost_of_switching(node, tariff, gaps.only(worth), gaps.begin[worth], boot[worth]) < 0
    return worth
