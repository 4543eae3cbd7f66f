"""What packing jobs onto fewer nodes would have saved, with each policy on top."""

from collections.abc import Sequence

import numpy as np

from wattbound.auditing.findings import AuditRow, Findings, Ledger, Pricing, choose, policies_of, tables
from wattbound.auditing.occupancy import PACKED, Idle, Spans, pooled_idle
from wattbound.auditing.policies import ALWAYS_ON, BOUND, OPTIMUM, Policy
from wattbound.auditing.replay import Replay
from wattbound.auditing.timeline import Activity, Timeline
from wattbound.core.ticks import union
from wattbound.instances.cluster.holdings import UNNAMED

# A use of so many nodes more than a whole number of them is rounding.
_ROUNDING = 1e-9


def find_packing(
    timeline: Timeline, replay: Replay, found: Findings, timeouts: Sequence[float], pricing: Pricing
) -> tuple[list[AuditRow], list[Policy]]:
    """The rows, and each pool's policy. That is the recommended one, unless only packing makes a time-out worthwhile.

    The jobs' draw stays as it was recorded, so that no saving comes from work that is pushed out of the period.
    """
    seconds = timeline.period.seconds
    packed = Ledger(found.accounts, replay.idle(replay.placed("best"), timeline.activities))
    pairs = zip(found.chosen, choose(timeline, found.groups, packed, timeouts), strict=True)
    chosen = [when_packed if usual == ALWAYS_ON else usual for usual, when_packed in pairs]
    fewest = Ledger(found.accounts, [_on_the_fewest_nodes(activity, seconds) for activity in timeline.activities])
    rows = []
    for table in tables(timeline, pricing):
        rows += table.rows({PACKED: packed}, policies_of(timeline, timeouts), chosen)
        if timeline.has_watts:
            best, always_on = (fewest.total(table.members, policy) for policy in (OPTIMUM, ALWAYS_ON))
            rows.append(table.row(PACKED, BOUND, best, always_on, recommended=False))
    return rows, chosen


def _on_the_fewest_nodes(activity: Activity, seconds: int) -> Idle:
    """As if each resource were pooled. No placement of the jobs at their recorded times holds fewer at any second."""
    uses = list(activity.used.values()) or [activity.busy_nodes]
    edges = union(*(use.edges.astype(np.int64) for use in uses))
    nodes = np.ceil(np.max([use.at(edges) for use in uses], axis=0) - _ROUNDING).astype(np.int64)
    change = np.diff(nodes, prepend=0)
    begin = np.repeat(edges, change.clip(0))
    end = np.repeat(edges, (-change).clip(0))
    spans = Spans(begin, end, np.full(len(begin), UNNAMED), np.ones_like(begin), np.zeros_like(begin))
    return pooled_idle(spans, activity.occupancy.down, activity.pool.size, seconds)[0]
