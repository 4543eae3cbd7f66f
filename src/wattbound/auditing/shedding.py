"""How much load the cluster can shed on request, by starting no job that would run into the event."""

from collections.abc import Sequence

import numpy as np

from wattbound.auditing.findings import Findings, draw_under
from wattbound.auditing.lever_rows import ShedRow
from wattbound.auditing.occupancy import by_node
from wattbound.auditing.policies import ALWAYS_ON, always_on_draw
from wattbound.auditing.timeline import Activity, Timeline, activity_with
from wattbound.core.errors import InputError
from wattbound.core.schema import Floats, Ints
from wattbound.core.steps import Steps, load_at
from wattbound.instances.cluster.notes import Notes
from wattbound.instances.cluster.pools import ALL

NOTICES_S = (0, 2 * 3600, 6 * 3600)
_HOUR_S = 3600


def find_shedding(
    timeline: Timeline, found: Findings, shed_s: int, notices: Sequence[int], pue: float, notes: Notes
) -> list[ShedRow]:
    """A row for each notice, over an event at every whole hour for which both lie in the period."""
    period = timeline.period
    first_hour = -round(period.start + (period.epoch or 0)) % _HOUR_S
    hours = np.arange(first_hour, period.seconds - shed_s + 1, _HOUR_S)
    draws = [draw_under(timeline, policies) for policies in ([ALWAYS_ON] * len(found.chosen), found.chosen)]
    rows: list[ShedRow] = []
    for notice_s in notices:
        events = hours[hours >= notice_s]
        if not len(events):
            raise InputError("The period is too short for --shed and its --notice. Export more, or shorten them.")
        left = sum(_watts_left(timeline, activity, events, notice_s) for activity in timeline.activities)
        usual, with_timeouts = (draw.over(events, events + shed_s) / shed_s for draw in draws)
        share, share_with_timeouts = ((watts - left) / watts.clip(1e-9) for watts in (usual, with_timeouts))
        kw, kw_with_timeouts = (pue * (watts - left) / 1000 for watts in (usual, with_timeouts))
        rows.append(
            {
                "partition": ALL,
                "placement": timeline.placements[0],
                "policy": "shed",
                "timeout_minutes": None,
                "shed_s": shed_s,
                "notice_s": notice_s,
                "events": len(events),
                "shed_median": float(np.median(share)),
                "shed_p10": float(np.quantile(share, 0.1)),
                "shed_median_kw": float(np.median(kw)),
                "shed_p10_kw": float(np.quantile(kw, 0.1)),
                "shed_median_with_timeouts": float(np.median(share_with_timeouts)),
                "shed_p10_with_timeouts": float(np.quantile(share_with_timeouts, 0.1)),
                "shed_median_with_timeouts_kw": float(np.median(kw_with_timeouts)),
                "shed_p10_with_timeouts_kw": float(np.quantile(kw_with_timeouts, 0.1)),
                "jobs_held": float(np.median(_jobs_held(timeline, events, notice_s, shed_s))),
            }
        )
    notes.assumptions.append(
        "To shed load, no job starts after the notice unless its time limit ends before the event. Running jobs go on, "
        "and all other nodes that may be off are off when the event begins. The load shed is the usual mean in the "
        "event, less the highest that is left."
    )
    return rows


def _watts_left(timeline: Timeline, activity: Activity, events: Ints, notice_s: int) -> Floats:
    """The draw at each event's start, which is its highest, as jobs only end after it.

    A job runs then if it started before the notice. So it counts for the events from that long after its start on.
    """
    node = activity.pool.node
    assert node is not None
    busy = activity.busy
    was_running = timeline.cluster.runs.start.to_numpy()[busy.job] < timeline.period.start
    counts_from = np.where(was_running, 0, busy.begin + notice_s + 1)
    counts = counts_from < busy.end
    spans = busy._replace(begin=counts_from).only(counts)
    held = by_node(spans.only(spans.node >= 0)).joined(spans.only(spans.node < 0)).steps
    held = Steps(held.edges, held.values.clip(max=activity.pool.size))
    rest = activity_with(activity.pool, spans, activity.needs[counts], activity.occupancy, held)
    watts = always_on_draw(rest, timeline.period.seconds).at(events)
    unused = (activity.pool.size - held.at(events) - activity.occupancy.down.steps.at(events)).clip(0)
    return watts if activity.pool.never_off else watts - unused * (node.idle_watts - node.off_watts)


def _jobs_held(timeline: Timeline, events: Ints, notice_s: int, shed_s: int) -> Ints:
    """Those that started from the notice to the event's end, and whose limit does not end before it."""
    runs = timeline.cluster.runs
    start = (runs.start - timeline.period.start).to_numpy()
    limit_end = start + runs.requested.where(runs.requested > 0).fillna(np.inf).to_numpy()
    first = start - shed_s + 1
    stop = np.minimum(start + notice_s + 1, np.ceil(limit_end))
    return load_at(events, first.astype(np.int64), stop.astype(np.int64), np.ones(len(start), np.int64))
