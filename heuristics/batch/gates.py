"""A gate in front of EASY backfilling. A method opens it for the jobs that should be running, and holds the others."""

from wattbound.core.kernel import fields, leaf
from wattbound.core.schema import Ints, Records
from wattbound.heuristics.batch.methods import DEPTH
from wattbound.heuristics.batch.queues import BY_TURN, FIRST_JOB, Discipline, Queue, close_ranks, enqueue, launch_queued
from wattbound.heuristics.batch.state import NONE, PAUSED, WAITING, State

RULE = Discipline(DEPTH, FIRST_JOB, BY_TURN)
# For each job: when to look at it again, whether it should be running, and whether it is in the queue.
GATE = fields("review", is_open=bool, is_queued=bool)


@leaf
def launch_open(state: State, queue: Queue, gates: Records, changed: Ints) -> None:
    """Bring the queue into line with the gates of the `changed` jobs, and launch what fits."""
    ends = queue.ends[0]
    for job in changed:
        gates[job]["is_queued"] = False
    for place in range(ends["first"], ends["stop"] if len(changed) else 0):
        gate = gates[queue.waiting[place]]
        gate["is_queued"] = gate["is_open"]
        if not gate["is_open"]:
            queue.waiting[place] = NONE
    if len(changed):
        close_ranks(queue, ends["stop"])
    for job in changed:
        phase = state.jobs[job]["phase"]
        if phase in (WAITING, PAUSED) and gates[job]["is_open"] and not gates[job]["is_queued"]:
            enqueue(state, queue, job, BY_TURN)
    launch_queued(state, queue, RULE)
