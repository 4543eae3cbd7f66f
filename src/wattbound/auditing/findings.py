"""The figures of an audit: a row for each partition, placement and policy, and the time-outs to recommend."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import TypedDict

import numpy as np

from wattbound.auditing.cluster import Cluster
from wattbound.auditing.policies import ALWAYS_ON, OPTIMUM, Account, Policy, Tally, Weight
from wattbound.auditing.pools import ALL
from wattbound.core.schema import Floats, Ints
from wattbound.instances.readers.signals import Signal

# The time-out to recommend is the longest that keeps this share of the best one's saving, if that is worth having.
KEPT_SHARE, WORTHWHILE_SHARE = 0.9, 0.005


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
    off_node_hours: float
    boots: int
    jobs_delayed: int
    mean_delay_s: float | None
    max_delay_s: float | None
    kwh: float | None
    saving: float | None
    money: float | None
    currency: str | None
    kg_co2: float | None


@dataclass(frozen=True)
class Findings:
    """`chosen` has each pool's recommended policy, and `advised` their joint row for each placement."""

    rows: list[AuditRow]
    chosen: list[Policy]
    advised: list[AuditRow]

    def whole(self, policy: Policy) -> list[AuditRow]:
        """The whole cluster's rows, by placement."""
        return [row for row in self.rows if (row["partition"], row["policy"], row["timeout_minutes"]) == (ALL, *policy)]


def find(cluster: Cluster, timeouts: Sequence[float], signals: Mapping[str, Signal], pue: float) -> Findings:
    pools, has_watts = cluster.pools, cluster.pools[0].node is not None
    policies = [ALWAYS_ON, *(Policy("timeout", minutes) for minutes in timeouts), *([OPTIMUM] if has_watts else [])]
    weights: dict[str, Weight] = {"kwh": lambda seconds: seconds} | {
        name: one.integral for name, one in signals.items()
    }
    tallies: dict[tuple[int, str, Policy], Tally] = {}
    for index, (pool, occupancy) in enumerate(zip(pools, cluster.occupancy, strict=True)):
        for placement, gaps in occupancy.gaps.items():
            account = Account(
                gaps, occupancy.down, pool.size, cluster.period.seconds, pool.node, weights if has_watts else {}
            )
            for policy in policies:
                tallies[index, placement, policy] = account.tally(ALWAYS_ON if pool.never_off else policy)
    # Recorded placement is the more cautious, so the choice goes by it where the log allows.
    cautious, everything = cluster.placements[0], list(range(len(pools)))
    chosen = [
        _recommended(
            {policy: tallies[k, cautious, policy] for policy in policies}, pools[k].size * cluster.period.seconds
        )
        for k in everything
    ]
    currency = signals["price"].unit if "price" in signals and has_watts else None
    rows, advised = [], []
    for label, members in [(ALL, everything), *((pools[k].label, [k]) for k in everything if pools[k].label != ALL)]:
        table = _Table(cluster, label, members, pue, currency)
        for placement in cluster.placements:
            base = reduce(add, (tallies[k, placement, ALWAYS_ON] for k in members))
            for policy in policies:
                tally = reduce(add, (tallies[k, placement, policy] for k in members))
                rows.append(table.row(placement, policy, tally, base, all(chosen[k] == policy for k in members)))
            if label == ALL:
                tally = reduce(add, (tallies[k, placement, chosen[k]] for k in members))
                advised.append(table.row(placement, Policy("timeout"), tally, base, recommended=True))
    return Findings(rows, chosen, advised)


def _recommended(tallies: Mapping[Policy, Tally], node_seconds: int) -> Policy:
    """With no watts, the time for which nodes are off stands in for the saving."""
    whole = tallies[ALWAYS_ON].totals.get("kwh")
    gains = {
        policy: tally.off_seconds if whole is None else whole - tally.totals["kwh"]
        for policy, tally in tallies.items()
        if policy.name == "timeout"
    }
    best = max(gains.values())
    if best <= WORTHWHILE_SHARE * (node_seconds if whole is None else whole):
        return ALWAYS_ON
    return max((policy for policy, gain in gains.items() if gain >= KEPT_SHARE * best), key=lambda p: p.minutes or 0)


class _Table:
    """The rows of some pools together."""

    def __init__(self, cluster: Cluster, label: str, members: list[int], pue: float, currency: str | None) -> None:
        self._period, self._label, self._pue, self._currency = cluster.period, label, pue, currency
        self._nodes = sum(cluster.pools[k].size for k in members)
        self._jobs = len(np.unique(np.concatenate([cluster.busy[k].job for k in members])))
        own = [cluster.occupancy[k] for k in members]
        self._down = sum(int(one.down.width @ (one.down.end - one.down.start)) for one in own)
        idle = sum(int(gaps.nodes @ (gaps.end - gaps.start)) for gaps in (one.gaps["pooled"] for one in own))
        self._busy = self._nodes * self._period.seconds - idle - self._down
        self._excess = sum(one.excess for one in own)

    def row(self, placement: str, policy: Policy, tally: Tally, always_on: Tally, recommended: bool) -> AuditRow:
        delays, period = tally.job_delays(), self._period
        totals = {name: self._pue * total for name, total in tally.totals.items()}
        whole = always_on.totals.get("kwh")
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
            "off_node_hours": tally.off_seconds / 3600,
            "boots": tally.boots,
            "jobs_delayed": len(delays),
            "mean_delay_s": float(delays.sum() / max(len(delays), 1)) if totals else None,
            "max_delay_s": float(delays.max(initial=0)) if totals else None,
            "kwh": totals.get("kwh"),
            "saving": None if whole is None else 1 - tally.totals["kwh"] / whole if whole else 0.0,
            "money": totals.get("price"),
            "currency": self._currency,
            "kg_co2": totals["carbon"] / 1000 if "carbon" in totals else None,
        }


def occupancy_over_time(cluster: Cluster, bins: int) -> tuple[Floats, Floats, Floats]:
    """The edges of equal stretches of the period, and the mean nodes that were busy and that were down in each."""
    edges = np.linspace(0, cluster.period.seconds, bins + 1)

    def mean_nodes(start: Ints, end: Ints, nodes: Ints) -> Floats:
        order = np.argsort(times := np.append(start, end))
        times, level = np.append(0, times[order]), np.append(0, np.cumsum(np.append(nodes, -nodes)[order]))
        return np.diff(np.interp(edges, times, np.append(0, np.cumsum(level[:-1] * np.diff(times))))) / np.diff(edges)

    idle = np.sum([mean_nodes(*one.gaps["pooled"][:3]) for one in cluster.occupancy], axis=0)
    down = np.sum([mean_nodes(one.down.start, one.down.end, one.down.width) for one in cluster.occupancy], axis=0)
    return edges, (sum(pool.size for pool in cluster.pools) - idle - down).clip(0), down
