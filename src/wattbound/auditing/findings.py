"""The figures of an audit: a row for each partition, placement and policy, and the time-outs to recommend."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import TypedDict

import numpy as np

from wattbound.auditing.occupancy import Idle, summed, weighed
from wattbound.auditing.policies import (
    ADVICE,
    ALWAYS_ON,
    KWH,
    OPTIMUM,
    Account,
    Policy,
    Tally,
    Weights,
    always_on_draw,
    change_in_draw,
    switches_of,
)
from wattbound.auditing.slurm import Group, groups_of
from wattbound.auditing.timeline import Activity, Timeline
from wattbound.core.schema import Floats
from wattbound.core.steps import Steps
from wattbound.instances.cluster.pools import ALL
from wattbound.instances.cluster.sharing import power_shares
from wattbound.instances.readers.site import CORES, GPUS
from wattbound.problems.hardware import JOULES_PER_KWH

# The time-out to recommend is the longest that keeps this share of the best one's saving, if that is worth having.
KEPT_SHARE, WORTHWHILE_SHARE = 0.9, 0.005
# Slurm takes no shorter time-out.
_ONE_SECOND = Policy("timeout", 1 / 60)


class AuditRow(TypedDict):
    """One policy on one partition, or on "all", under one placement; see docs/operators.md."""

    partition: str
    placement: str
    policy: str
    timeout_minutes: float | None
    recommended: bool
    period_start: str
    period_end: str
    timezone: str
    nodes: int
    jobs: int
    busy_node_hours: float
    down_node_hours: float
    excess_node_hours: float
    utilisation: float
    core_utilisation: float | None
    gpu_utilisation: float | None
    off_node_hours: float
    boots: int
    jobs_delayed: int
    mean_delay_s: float | None
    max_delay_s: float | None
    kwh: float | None
    kwh_min: float | None
    saving: float | None
    money: float | None
    currency: str | None
    kg_co2: float | None
    meter_error: float | None


@dataclass(frozen=True)
class Pricing:
    """`weights` has an entry for each pool, which is empty if no watts are known."""

    weights: list[Weights]
    pue: float
    currency: str | None
    meter_error: float | None


@dataclass(frozen=True)
class Findings:
    """`chosen` has each pool's recommended policy, which is the same throughout each of the `groups`."""

    rows: list[AuditRow]
    chosen: list[Policy]
    groups: list[Group]
    accounts: list[Account]

    def whole(self, policy: Policy) -> list[AuditRow]:
        """The whole cluster's rows, by placement."""
        return [row for row in self.rows if (row["partition"], row["policy"], row["timeout_minutes"]) == (ALL, *policy)]

    def advised(self, partition: str = ALL) -> list[AuditRow]:
        """The rows of the recommended policies, by placement."""
        return [row for row in self.rows if row["partition"] == partition and row["recommended"]]


def find(timeline: Timeline, timeouts: Sequence[float], pricing: Pricing) -> Findings:
    groups = groups_of(timeline.cluster)
    suspend_timeouts = {pool: group.suspend_timeout_s for group in groups for pool in group.pools}
    accounts = [
        Account(activity, timeline.period.seconds, weights, suspend_timeouts[index])
        for index, (activity, weights) in enumerate(zip(timeline.activities, pricing.weights, strict=True))
    ]
    idle = {name: [one.occupancy.idle[name] for one in timeline.activities] for name in timeline.placements}
    ledgers = {name: Ledger(accounts, gaps) for name, gaps in idle.items()}
    # Recorded placement is the more cautious, so the choice goes by it where the log allows.
    chosen = choose(timeline, groups, ledgers[timeline.placements[0]], timeouts)
    policies = policies_of(timeline, timeouts)
    rows = [row for table in tables(timeline, pricing) for row in table.rows(ledgers, policies, chosen)]
    return Findings(rows, chosen, groups, accounts)


def policies_of(timeline: Timeline, timeouts: Sequence[float]) -> list[Policy]:
    return [
        ALWAYS_ON,
        *(Policy("timeout", minutes) for minutes in timeouts),
        *([OPTIMUM] if timeline.has_watts else []),
    ]


def choose(timeline: Timeline, groups: Sequence[Group], ledger: "Ledger", timeouts: Sequence[float]) -> list[Policy]:
    """Each pool's recommended policy, which is chosen for its whole group."""
    tried = [Policy("timeout", minutes) for minutes in timeouts]
    candidates = [ALWAYS_ON, *(policy if policy.seconds else _ONE_SECOND for policy in tried)]
    chosen: dict[int, Policy] = {}
    for group in groups:
        pools = [timeline.pools[pool] for pool in group.pools]
        node_seconds = sum(pool.size for pool in pools) * timeline.period.seconds
        best = _recommended({policy: ledger.total(group.pools, policy) for policy in candidates}, node_seconds)
        chosen |= dict.fromkeys(group.pools, ALWAYS_ON if any(pool.never_off for pool in pools) else best)
    return [chosen[pool] for pool in range(len(timeline.pools))]


class Ledger:
    """The tallies of every pool under one placement, each worked out once."""

    def __init__(self, accounts: Sequence[Account], idle: Sequence[Idle]) -> None:
        self._accounts = accounts
        self._idle = idle
        self._tallies: dict[tuple[int, Policy], Tally] = {}

    def total(self, pools: Iterable[int], policy: Policy | Sequence[Policy]) -> Tally:
        """Under one policy, or under each pool's own."""
        keys = [(pool, policy if isinstance(policy, Policy) else policy[pool]) for pool in pools]
        for pool, one in set(keys) - self._tallies.keys():
            self._tallies[pool, one] = self._accounts[pool].tally(self._idle[pool], one)
        return reduce(add, (self._tallies[key] for key in keys))


def _recommended(tallies: Mapping[Policy, Tally], node_seconds: int) -> Policy:
    """With no watts, the time for which nodes are off stands in for the saving."""
    whole = tallies[ALWAYS_ON].totals.get(KWH)
    gains = {
        policy: tally.off_seconds if whole is None else whole - tally.totals[KWH]
        for policy, tally in tallies.items()
        if policy.name == "timeout"
    }
    best = max(gains.values())
    if best <= WORTHWHILE_SHARE * (node_seconds if whole is None else whole):
        return ALWAYS_ON
    return max((policy for policy, gain in gains.items() if gain >= KEPT_SHARE * best), key=lambda p: p.seconds)


def tables(timeline: Timeline, pricing: Pricing) -> list["Table"]:
    """That of the whole cluster, and then each pool's."""
    each = [Table(timeline, pool.label, [k], pricing) for k, pool in enumerate(timeline.pools) if pool.label != ALL]
    return [Table(timeline, ALL, list(range(len(timeline.pools))), pricing), *each]


class Table:
    """The rows of some pools together."""

    def __init__(self, timeline: Timeline, label: str, members: list[int], pricing: Pricing) -> None:
        self.members = members
        self._period = timeline.period
        self._label = label
        self._pricing = pricing
        activities = [timeline.activities[pool] for pool in members]
        self._nodes = sum(one.pool.size for one in activities)
        self._jobs = len(np.unique(np.concatenate([one.busy.job for one in activities])))
        self._down = sum(one.occupancy.down.node_seconds for one in activities)
        self._busy = sum(_area(one.busy_nodes) for one in activities)
        self._excess = sum(one.occupancy.excess for one in activities)
        self._used = {name: _utilisation(activities, name, self._period.seconds) for name in (CORES, GPUS)}
        doubtful = (_doubtful_joules(timeline.activities[pool], timeline.cluster.overlaps[pool]) for pool in members)
        self._doubtful_kwh = pricing.pue * sum(doubtful) / JOULES_PER_KWH

    def rows(self, ledgers: Mapping[str, Ledger], policies: Sequence[Policy], chosen: list[Policy]) -> list[AuditRow]:
        """If none of the `policies` is what is `chosen` for all the pools, that has a row of its own."""
        rows = []
        advised = {chosen[pool] for pool in self.members}
        for placement, ledger in ledgers.items():
            base = ledger.total(self.members, ALWAYS_ON)
            for policy in policies:
                rows.append(self.row(placement, policy, ledger.total(self.members, policy), base, advised == {policy}))
            if not any(advised == {policy} for policy in policies):
                rows.append(self.row(placement, ADVICE, ledger.total(self.members, chosen), base, recommended=True))
        return rows

    def row(self, placement: str, policy: Policy, tally: Tally, always_on: Tally, recommended: bool) -> AuditRow:
        delays, period = tally.job_delays(), self._period
        totals = {name: self._pricing.pue * total for name, total in tally.totals.items()}
        whole = always_on.totals.get(KWH)
        return {
            "partition": self._label,
            "placement": placement,
            "policy": policy.name,
            "timeout_minutes": policy.minutes,
            "recommended": recommended,
            "period_start": period.iso(period.start),
            "period_end": period.iso(period.end),
            "timezone": str(period.zone),
            "nodes": self._nodes,
            "jobs": self._jobs,
            "busy_node_hours": self._busy / 3600,
            "down_node_hours": self._down / 3600,
            "excess_node_hours": self._excess / 3600,
            "utilisation": self._busy / (self._nodes * period.seconds),
            "core_utilisation": self._used[CORES],
            "gpu_utilisation": self._used[GPUS],
            "off_node_hours": tally.off_seconds / 3600,
            "boots": tally.boots,
            "jobs_delayed": len(delays),
            "mean_delay_s": float(delays.sum() / max(len(delays), 1)) if totals else None,
            "max_delay_s": float(delays.max(initial=0)) if totals else None,
            "kwh": totals.get(KWH),
            "kwh_min": totals[KWH] - self._doubtful_kwh if totals else None,
            "saving": None if whole is None else 1 - tally.totals[KWH] / whole if whole else 0.0,
            "money": totals.get("price"),
            "currency": self._pricing.currency,
            "kg_co2": totals["carbon"] / 1000 if "carbon" in totals else None,
            "meter_error": self._pricing.meter_error,
        }


def _area(amount: Steps) -> float:
    return weighed(amount, Steps.constant())


def _doubtful_joules(activity: Activity, is_unsized: bool) -> float:
    """What the jobs add to the idle draw, as far as that rests on sizes that are not known."""
    pool = activity.pool
    if not (pool.node and pool.node.busy_watts):
        return 0
    if is_unsized:
        node_seconds = _area(activity.load)
    else:
        node_seconds = sum(power_shares(pool)[name] * _area(activity.used[name]) for name in sorted(pool.doubtful))
    return (pool.node.busy_watts - pool.node.idle_watts) * node_seconds


def _utilisation(activities: Sequence[Activity], resource: str, seconds: int) -> float | None:
    """Over the pools whose jobs share it, if there are any."""
    sharing = [(one, one.pool.resources[resource]) for one in activities if resource in one.used]
    if not sharing:
        return None
    used = sum(count * _area(one.used[resource]) for one, count in sharing)
    return used / sum(count * one.pool.size * seconds for one, count in sharing)


def draw_under(timeline: Timeline, policies: Sequence[Policy]) -> Steps:
    """The nodes' watts over the period, with each pool under its policy and the most cautious placement."""
    parts = []
    for activity, policy in zip(timeline.activities, policies, strict=True):
        node = activity.pool.node
        assert node is not None
        switches = switches_of(activity.occupancy.idle[timeline.placements[0]].gaps, node, policy)
        parts += [always_on_draw(activity, timeline.period.seconds), change_in_draw(node, switches)]
    return summed([(1, part) for part in parts])


def occupancy_over_time(timeline: Timeline, bins: int) -> tuple[Floats, Floats, Floats]:
    """The edges of equal stretches of the period, and the mean nodes that were busy and that were down in each."""
    edges = np.linspace(0, timeline.period.seconds, bins + 1)
    busy = summed([(1, one.busy_nodes) for one in timeline.activities])
    down = summed([(1, one.occupancy.down.steps) for one in timeline.activities])
    return edges, busy.means(edges), down.means(edges)
