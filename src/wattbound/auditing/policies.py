"""What each policy does with a pool's idle gaps, and what that costs."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from wattbound.auditing.occupancy import Idle, summed, weighed
from wattbound.auditing.timeline import Activity
from wattbound.core.schema import Flags, Floats, Ints
from wattbound.core.steps import Steps
from wattbound.instances.readers.site import Node
from wattbound.problems.batch.gaps import Gaps, cost_of_switching, just_in_time, worth_switching
from wattbound.problems.hardware import JOULES_PER_KWH

KWH = "kwh"
# What one kWh counts for at each second of the period: as `KWH`, and by "price" and "carbon" if those are given.
Weights = Mapping[str, Steps]


class Policy(NamedTuple):
    name: Literal["always-on", "timeout", "optimum", "advice", "bound"]
    minutes: float | None = None

    @property
    def seconds(self) -> int:
        """Slurm's time-outs are whole seconds."""
        return round(60 * (self.minutes or 0))


ALWAYS_ON = Policy("always-on")
OPTIMUM = Policy("optimum")
# Each pool under its own recommended policy.
ADVICE = Policy("advice")
# The optimum on as few nodes as the jobs could ever be packed onto.
BOUND = Policy("bound")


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


class Switches(NamedTuple):
    """The `gaps` that are `chosen` for switching nodes off; when they begin to `stop`, and to `boot`."""

    chosen: Flags
    gaps: Gaps
    stop: Ints
    boot: Ints


def always_on_draw(activity: Activity, seconds: int) -> Steps:
    """A pool's watts over the period, with every node on that is not down."""
    node = activity.pool.node
    assert node is not None and node.busy_watts is not None
    every_node = Steps(np.array([0, seconds]), [activity.pool.size, 0])
    idle = [(node.idle_watts, every_node), (-node.idle_watts, activity.occupancy.down.steps)]
    return summed([*idle, (node.busy_watts - node.idle_watts, activity.load)])


def switches_of(gaps: Gaps, node: Node | None, policy: Policy) -> Switches:
    """The optimum boots in time. A time-out boots when the job comes, once the shutdown is over."""
    if policy == OPTIMUM and node:
        chosen = worth_switching(node, Steps.constant(), gaps)
        return Switches(chosen, gaps.only(chosen), gaps.begin[chosen], just_in_time(node, gaps)[chosen])
    chosen = (gaps.end - gaps.begin > policy.seconds) & (policy.minutes is not None)
    stop = gaps.begin[chosen] + policy.seconds
    off = stop + int(node.shutdown.ticks) if node else stop
    return Switches(chosen, gaps.only(chosen), stop, np.maximum(gaps.end[chosen], off))


def change_in_draw(node: Node, switches: Switches) -> Steps:
    """The watts that switching adds to the draw with every node on. It is what `cost_of_switching` weighs."""
    _, gaps, stop, boot = switches
    off = stop + int(node.shutdown.ticks)
    ready = boot + int(node.boot.ticks) * gaps.needed
    watts = np.outer([node.shutdown.watts, node.off_watts, node.boot.watts, -node.idle_watts], gaps.nodes)
    begin = np.concatenate([stop, off, boot, stop])
    end = np.concatenate([off, boot, ready, gaps.end])
    return Steps.of_stretches(begin, end, watts.ravel())


class Account:
    """What policies cost in one pool. `weights` is empty if its watts are not known.

    Slurm does not boot a node until `suspend_timeout_s` after it began to shut down.
    """

    def __init__(self, activity: Activity, seconds: int, weights: Weights, suspend_timeout_s: int) -> None:
        self.pool = activity.pool
        self.weights = weights
        self._suspend_timeout_s = suspend_timeout_s
        draw = always_on_draw(activity, seconds) if weights else Steps.constant(0)
        self._always_on = {name: weighed(draw, weight) for name, weight in weights.items()}

    def tally(self, idle: Idle, policy: Policy) -> Tally:
        node = self.pool.node
        chosen, gaps, stop, boot = switches_of(idle.gaps, node, ALWAYS_ON if self.pool.never_off else policy)
        delay = np.zeros(len(chosen))
        if node is None:
            delay[chosen] = np.nan
        elif policy != OPTIMUM:
            delay[chosen] = np.maximum(boot, stop + self._suspend_timeout_s) + node.boot.ticks - gaps.end
        totals = {}
        for name, weight in self.weights.items():
            assert node is not None
            joules = self._always_on[name] + float(cost_of_switching(node, weight, gaps, stop, boot).sum())
            totals[name] = joules / JOULES_PER_KWH
        is_delayed = delay[idle.waiting_gap] != 0
        off_seconds = float(gaps.nodes @ (boot - stop - (node.shutdown.ticks if node else 0)))
        boots = int(gaps.nodes @ gaps.needed)
        jobs = idle.waiting_job[is_delayed]
        delays = delay[idle.waiting_gap[is_delayed]]
        if idle.room_wait_s is not None:
            without_room = np.flatnonzero(idle.room_wait_s)
            jobs = np.append(jobs, without_room)
            delays = np.append(delays, np.zeros(len(without_room))) + idle.room_wait_s[jobs]
        return Tally(off_seconds, boots, jobs, delays, totals)
