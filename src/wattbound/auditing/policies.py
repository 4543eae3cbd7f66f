"""What each policy does with a pool's idle gaps, and what that costs."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from wattbound.auditing.gaps import Gaps, Spans
from wattbound.core.schema import Flags, Floats, Ints
from wattbound.instances.readers.site import Node

JOULES_PER_KWH = 3.6e6
# The integral, from the period's start to each second, of what one kWh counts for.
Weight = Callable[[Floats], Floats]


class Policy(NamedTuple):
    name: Literal["always-on", "timeout", "optimum"]
    minutes: float | None = None

    @property
    def seconds(self) -> float:
        """Rounded, so that 0.1 minutes is exactly 6 seconds."""
        return round(60 * (self.minutes or 0), 6)


ALWAYS_ON, OPTIMUM = Policy("always-on"), Policy("optimum")


@dataclass(frozen=True)
class Tally:
    """One policy's effect. `totals` has kWh by each weight. `delays` are NaN where no boot time is known."""

    off_seconds: float
    boots: int
    delayed_jobs: Ints
    delays: Floats
    totals: Mapping[str, float]

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(
            self.off_seconds + other.off_seconds,
            self.boots + other.boots,
            np.append(self.delayed_jobs, other.delayed_jobs),
            np.append(self.delays, other.delays),
            {name: total + other.totals[name] for name, total in self.totals.items()},
        )

    def job_delays(self) -> Floats:
        """A job waits for the last of its nodes."""
        order = np.lexsort((-self.delays, self.delayed_jobs))
        return self.delays[order][np.unique(self.delayed_jobs[order], return_index=True)[1]]


class Account:
    """One pool under one placement. `weights` is empty if its watts are not known."""

    def __init__(
        self, gaps: Gaps, down: Spans, size: int, seconds: int, node: Node | None, weights: Mapping[str, Weight]
    ) -> None:
        self._gaps, self._node, self._weights = gaps, node, weights
        self._always_on = {}
        for name, weight in weights.items():
            assert node is not None and node.busy_watts is not None
            idle = _weighed(weight, gaps.start, gaps.end, gaps.nodes)
            whole = size * float(weight(np.array([float(seconds)]))[0])
            busy = whole - idle - _weighed(weight, down.start, down.end, down.width)
            self._always_on[name] = (busy * node.busy_watts + idle * node.idle_watts) / JOULES_PER_KWH

    def tally(self, policy: Policy) -> Tally:
        gaps, node = self._gaps, self._node
        boot_s, shutdown_s = (node.boot.seconds, node.shutdown.seconds) if node else (0, 0)
        switched, wait = self._switched(policy), policy.seconds
        nodes, end, needed = gaps.nodes[switched], gaps.end[switched], gaps.needed[switched]
        stop = gaps.start[switched].astype(np.float64) + wait
        off = stop + shutdown_s
        # The optimum boots in time. A time-out boots when the job comes, once the shutdown is over.
        boot = end - boot_s * needed if policy == OPTIMUM else np.maximum(end, off)
        ready = boot + boot_s * needed
        totals = {}
        for name, weight in self._weights.items():
            assert node is not None
            joules = node.shutdown.watts * _weighed(weight, stop, off, nodes)
            joules += node.off_watts * _weighed(weight, off, boot, nodes)
            joules += node.boot.watts * _weighed(weight, boot, ready, nodes)
            joules -= node.idle_watts * _weighed(weight, stop, end, nodes)
            totals[name] = self._always_on[name] + joules / JOULES_PER_KWH
        delay = np.zeros(len(switched))
        delay[switched] = ready - end if node else np.nan
        held_up = delay[gaps.waiting_gap] != 0
        off_seconds, boots = float(nodes @ (boot - off)), int(nodes @ needed)
        return Tally(off_seconds, boots, gaps.waiting_job[held_up], delay[gaps.waiting_gap[held_up]], totals)

    def _switched(self, policy: Policy) -> Flags:
        gaps, node = self._gaps, self._node
        length = gaps.end - gaps.start
        if policy.minutes is not None:
            return length > policy.seconds
        if policy == ALWAYS_ON or node is None:
            return np.zeros(len(length), bool)
        off = length - node.shutdown.seconds - node.boot.seconds * gaps.needed
        switching = node.shutdown.joules + off * node.off_watts + node.boot.joules * gaps.needed
        return (off >= 0) & (switching < length * node.idle_watts)


def _weighed(weight: Weight, start: Ints | Floats, end: Ints | Floats, nodes: Ints) -> float:
    return float(nodes @ (weight(end.astype(float)) - weight(start.astype(float))))
