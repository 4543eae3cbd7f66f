"""What packing jobs onto fewer nodes would have saved, with each policy on top."""

from collections.abc import Sequence

import numpy as np

from wattbound.auditing.findings import AuditRow, Findings, Ledger, Pricing, choose, policies_of, tables
from wattbound.auditing.occupancy import PACKED, Idle, Spans, pooled_idle
from wattbound.auditing.policies import ALWAYS_ON, BOUND, OPTIMUM, Policy
from wattbound.auditing.replay import Replay
from wattbound.auditing.timeline import Activity, Timeline
from wattbound.auditing.wording import listed
from wattbound.core.steps import Steps
from wattbound.core.ticks import union
from wattbound.instances.cluster.holdings import UNNAMED
from wattbound.instances.cluster.notes import TELLING_SHARE, Notes

# A use of so many nodes more than a whole number of them is rounding.
_ROUNDING = 1e-9


def find_packing(
    timeline: Timeline, replay: Replay, found: Findings, timeouts: Sequence[float], pricing: Pricing, notes: Notes
) -> tuple[list[AuditRow], list[Policy]]:
    """The rows, and each pool's policy. That is the recommended one, unless only packing makes a time-out worthwhile.

    The jobs' draw stays as it was recorded, so that no saving comes from work that is pushed out of the period.
    """
    seconds = timeline.period.seconds
    packed = Ledger(found.accounts, replay.idle(replay.placed("best"), timeline.activities))
    pairs = zip(found.chosen, choose(timeline, found.groups, packed, timeouts), strict=True)
    chosen = [when_packed if usual == ALWAYS_ON else usual for usual, when_packed in pairs]
    needed = [(one, _fewest_nodes(one, left_out=one.pool.doubtful)) for one in timeline.activities]
    fewest = Ledger(found.accounts, [_idle_with(activity, nodes, seconds) for activity, nodes in needed])
    _warn_if_guesses_limit_packing(timeline, needed, notes)
    rows = []
    for table in tables(timeline, pricing):
        rows += table.rows({PACKED: packed}, policies_of(timeline, timeouts), chosen)
        if timeline.has_watts:
            best, always_on = (fewest.total(table.members, policy) for policy in (OPTIMUM, ALWAYS_ON))
            rows.append(table.row(PACKED, BOUND, best, always_on, recommended=False))
    return rows, chosen


def _warn_if_guesses_limit_packing(timeline: Timeline, needed: Sequence[tuple[Activity, Steps]], notes: Notes) -> None:
    """`needed` has each pool's fewest nodes, with its doubtful resources left out."""
    edges = np.array([0, timeline.period.seconds])
    doubted = [one for one in timeline.activities if one.pool.doubtful]
    as_guessed = sum(_fewest_nodes(one, set()).means(edges)[0] for one in doubted)
    at_best = sum(nodes.means(edges)[0] for one, nodes in needed if one.pool.doubtful)
    if as_guessed - at_best > TELLING_SHARE * sum(pool.size for pool in timeline.pools):
        names = listed(sorted({name for one in doubted for name in one.pool.doubtful}))
        notes.warnings.append(
            "Packing or moving jobs may save more than is shown, as the nodes are taken to be no larger than the log "
            f"shows. Give {names} in the site file."
        )


def _fewest_nodes(activity: Activity, left_out: set[str]) -> Steps:
    """As if each resource were pooled, and those that are `left_out` were plentiful.

    No placement of the jobs at their recorded times holds fewer at any second.
    """
    if not activity.used:
        return activity.busy_nodes
    any_job = Steps(activity.busy_nodes.edges, activity.busy_nodes.values.clip(max=1))
    uses = [any_job, *(use for name, use in activity.used.items() if name not in left_out)]
    edges = union(*(use.edges.astype(np.int64) for use in uses))
    return Steps(edges, np.ceil(np.max([use.at(edges) for use in uses], axis=0) - _ROUNDING))


def _idle_with(activity: Activity, nodes: Steps, seconds: int) -> Idle:
    """The pool's gaps, if just so many of its nodes were held."""
    edges = nodes.edges.astype(np.int64)
    change = np.diff(nodes.values.astype(np.int64), prepend=0)
    begin = np.repeat(edges, change.clip(0))
    end = np.repeat(edges, (-change).clip(0))
    spans = Spans(begin, end, np.full(len(begin), UNNAMED), np.ones_like(begin), np.zeros_like(begin))
    return pooled_idle(spans, activity.occupancy.down, activity.pool.size, seconds)[0]
