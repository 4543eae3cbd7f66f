"""Methods that pause: each says of every job whether it should be running now, and EASY backfills those that should.

`threshold` follows the suspend-and-resume policy of Ecovisor (Souza et al., 2023), and `cheapest` the interrupting
strategy of Wiesner et al. (2021). A job with no `restart` is only held back before it starts. Both go by a job's
request, count its restarts against its slack, and let it run on once it has outrun its request.
"""

from typing import Annotated

import numpy as np
from pydantic import Field

from wattbound.core.errors import NothingToDo
from wattbound.core.kernel import inner, leaf
from wattbound.core.schema import Ints, Records
from wattbound.heuristics.batch.cluster import Cluster, Placer
from wattbound.heuristics.batch.engine import estimate_of
from wattbound.heuristics.batch.forecast import Day, Tariffs, look_ahead, new_day, tariffs_of
from wattbound.heuristics.batch.gates import GATE, RULE, launch_open
from wattbound.heuristics.batch.methods import Minutes, ticks_in
from wattbound.heuristics.batch.queues import new_queue
from wattbound.heuristics.batch.state import ENDED, NONE, RUNNING, State
from wattbound.problems import batch
from wattbound.problems.batch.tables import NEVER

# In place of a share of the day, this stands for as many ticks as the job has left to run.
_AS_NEEDED = -1.0


def threshold(
    instance: batch.Instance,
    rng: np.random.Generator,
    *,
    percentile: Annotated[float, Field(ge=0, le=100)] = 30,
    minutes: Minutes = 15,
    place: Placer = "first",
) -> batch.Solution:
    """A job runs only while the tariff is at most this percentile of the coming day, for as long as its slack lasts."""
    return _run(instance, percentile / 100, minutes, place)


def cheapest(
    instance: batch.Instance, rng: np.random.Generator, *, minutes: Minutes = 15, place: Placer = "first"
) -> batch.Solution:
    """A job runs in the cheapest ticks between now and the end of its slack."""
    return _run(instance, _AS_NEEDED, minutes, place)


def _run(instance: batch.Instance, share: float, minutes: float, place: Placer) -> batch.Solution:
    if not (batch.job_table(instance).restart >= 0).any():
        raise NothingToDo("this method pauses jobs, and none of these has a restart. Generate them with --restart.")
    cluster = Cluster(instance, batch.job_table(instance).submit, place=place)
    cluster.set_timeout(ticks_in(minutes, instance))
    state, tariffs = cluster.state, tariffs_of(instance)
    queue, day = new_queue(state, RULE), new_day(tariffs)
    gates = np.zeros(len(state.jobs), GATE)
    active = np.zeros(0, np.int64)
    seen = 0
    while True:
        arrived = int(cluster.clock["arrived"])
        active = np.append(active[state.jobs["phase"][active] != ENDED], np.arange(seen, arrived))
        seen = arrived
        wake = cluster.call(_review, tariffs, day, gates, active, share)
        for job in active[(state.jobs["phase"][active] == RUNNING) & ~gates["is_open"][active]].tolist():
            cluster.pause(job)
        cluster.call(launch_open, queue, gates, active)
        if (tick := min(wake, cluster.next_event())) == NEVER:
            cluster.run_out()
            return cluster.solution()
        cluster.advance(tick)


@leaf
def _review(state: State, tariffs: Tariffs, day: Day, gates: Records, active: Ints, share: float) -> int:
    """Open or close the gates that are due for it. Returns when the next is."""
    now = state.nodes.clock[0]["now"]
    wake = NEVER
    partition, steps = NONE, 0
    for job in active:
        gate, record = gates[job], state.jobs[job]
        is_running = record["phase"] == RUNNING
        if gate["review"] <= now and is_running and (record["restart"] < 0 or record["start"] >= now):
            gate["is_open"] = True
            gate["review"] = NEVER if record["restart"] < 0 else record["start"] + 1
        elif gate["review"] <= now:
            mode = record["mode"] if is_running else state.options[record["first_option"]]
            if state.modes[mode]["partition"] != partition:
                partition = state.modes[mode]["partition"]
                steps = look_ahead(tariffs, partition, now, day)
            left = record["expected_end"] - now if is_running else estimate_of(state, job, mode)
            restart = record["restart"] if is_running else 0
            slack = record["due"] + record["requested"] - now - left - restart
            ticks = _ticks_to_run(day, steps, left + restart, slack, share) if slack > 0 and left > 0 else NEVER
            gate["is_open"] = ticks > 0
            gate["review"] = NEVER if ticks == NEVER else now + min(day.ticks[1], ticks if ticks > 0 else slack)
        wake = min(wake, gate["review"])
    return wake


@inner
def _ticks_to_run(day: Day, steps: int, left: int, slack: int, share: float) -> int:
    """For how long a job should run at the present tariff, which is 0 or less if enough cheaper ticks are to come."""
    length = day.ticks[steps]
    days, rest = divmod(left + slack if share == _AS_NEEDED else length, length)
    cheaper = 0
    for step in range(1, steps):
        if day.values[step] < day.values[0]:
            begin, end = day.ticks[step], day.ticks[step + 1]
            cheaper += days * (end - begin) + max(min(end, rest) - begin, 0)
    if share == _AS_NEEDED:
        return left - cheaper
    return length if cheaper <= share * length else 0
