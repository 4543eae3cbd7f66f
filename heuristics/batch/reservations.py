"""The profile of what will be free if every job ends when its request does, and the reservations that are made in it.

It counts whole nodes. A shared node comes free with its last job, and a waiting job is promised nodes to itself.
"""

from wattbound.core.kernel import inner
from wattbound.core.schema import Ints
from wattbound.heuristics.batch.engine import CAP_MILLIWATTS, CAP_TICK, estimate_of, launch, start_if_launched
from wattbound.heuristics.batch.nodes import longest_wait
from wattbound.heuristics.batch.state import NONE, State
from wattbound.problems.batch.tables import NEVER

# A profile's row is a tick, the milliwatts that are spare from then on, and then each partition's free nodes.
TICK, SPARE, NODES_FROM = range(3)


@inner
def new_profile(state: State, profile: Ints) -> int:
    """A job that has outrun its request is expected to end in the next tick. Returns the rows."""
    clock, pools = state.nodes.clock[0], state.nodes.pools
    profile[0, TICK] = clock["now"]
    profile[0, SPARE] = state.caps[clock["cap_step"], CAP_MILLIWATTS] - clock["milliwatts"]
    for partition in range(len(pools)):
        profile[0, NODES_FROM + partition] = pools[partition]["free"]
    for host in state.hosts:
        host["countdown"] = host["tenants"]
    row = 0
    step = clock["cap_step"] + 1
    place = clock["running"] - 1
    while place >= 0 or step < len(state.caps):
        job = state.jobs[state.by_expected_end[max(place, 0)]]
        end = max(job["expected_end"], clock["now"] + 1) if place >= 0 else NEVER
        tick = min(end, state.caps[step, CAP_TICK]) if step < len(state.caps) else end
        if tick > profile[row, TICK]:
            row += 1
            _copy_row(profile, row - 1, row)
            profile[row, TICK] = tick
        if tick < end:
            profile[row, SPARE] += state.caps[step, CAP_MILLIWATTS] - state.caps[step - 1, CAP_MILLIWATTS]
            step += 1
            continue
        mode = state.modes[job["mode"]]
        freed = 0 if job["shares"] else job["nodes"]
        for slot in range(job["first_slot"], job["first_slot"] + job["nodes"] * job["shares"]):
            host = state.hosts[state.slots[slot]]
            host["countdown"] -= 1
            host["expected_end"] = end
            if not host["countdown"]:
                freed += 1
        profile[row, SPARE] += mode["milliwatts"] + job["shares"] * freed * pools[mode["partition"]]["idle_milliwatts"]
        profile[row, NODES_FROM + mode["partition"]] += freed
        place -= 1
    return row + 1


@inner
def try_launch(state: State, profile: Ints, rows: int, job: int) -> int:
    """Launch the job in the first of its options that fits now and leaves the reservations in place.

    With 0 rows, there are none. Returns the profile's rows, or NONE if the job must wait.
    """
    record = state.jobs[job]
    for option in range(record["first_option"], record["stop_option"]):
        mode = state.options[option]
        start = start_if_launched(state, job, mode, 0)
        if start < NEVER and rows and not _hold(state, profile, rows, job, mode, start, False):
            # On hosts that are held anyway until it ends, it keeps no node from anyone.
            end = start + estimate_of(state, job, mode)
            start = start_if_launched(state, job, mode, end) if record["shares"] else NEVER
            if start < NEVER and not _hold(state, profile, rows, job, mode, start, False):
                start = NEVER
        if start < NEVER:
            rows = rows and _hold(state, profile, rows, job, mode, start, True)
            launch(state, job, mode)
            for slot in range(record["first_slot"], record["first_slot"] + record["nodes"] * record["shares"]):
                host = state.hosts[state.slots[slot]]
                host["expected_end"] = max(host["expected_end"], record["expected_end"])
            return rows
    return NONE


@inner
def _hold(state: State, profile: Ints, rows: int, job: int, mode: int, start: int, book: bool) -> int:
    """Check or `book` what a job that is launched now takes. Returns the rows, or 0 if the profile lacks it.

    It holds free nodes from now on, while they boot too, and a shared node from when that would have come free.
    """
    record = state.jobs[job]
    partition = state.modes[mode]["partition"]
    now = profile[0, TICK]
    end = start + estimate_of(state, job, mode)
    each = record["shares"] * state.nodes.pools[partition]["idle_milliwatts"]
    fresh = record["nodes"]
    kept, kept_from = 0, end
    for slot in range(record["first_slot"], record["first_slot"] + record["nodes"] * record["shares"]):
        host = state.hosts[state.slots[slot]]
        if host["tenants"]:
            fresh -= 1
        if host["tenants"] and host["expected_end"] < end:
            kept += 1
            kept_from = min(kept_from, host["expected_end"])
            if book:
                rows = _book(profile, rows, host["expected_end"], end, partition, 1, each)
    milliwatts = state.modes[mode]["milliwatts"] + fresh * each
    if book:
        return _book(profile, rows, now, end, partition, fresh, milliwatts)
    for row in range(rows):
        if profile[row, TICK] >= end:
            break
        more = kept if row + 1 == rows or profile[row + 1, TICK] > kept_from else 0
        if profile[row, NODES_FROM + partition] < fresh + more or profile[row, SPARE] < milliwatts + more * each:
            return 0
    return rows


@inner
def reserve(state: State, profile: Ints, rows: int, job: int) -> int:
    """Promise the job its earliest tick. Nobody knows whether its nodes will be on then, so it allows for a boot."""
    record = state.jobs[job]
    record["promised"] = NEVER
    best_end = best_partition = best_milliwatts = 0
    for option in range(record["first_option"], record["stop_option"]):
        mode = state.options[option]
        partition = state.modes[mode]["partition"]
        ticks = longest_wait(state.nodes, partition) + estimate_of(state, job, mode)
        milliwatts = state.modes[mode]["milliwatts"]
        milliwatts += record["shares"] * record["nodes"] * state.nodes.pools[partition]["idle_milliwatts"]
        first = 0
        for row in range(rows):
            if profile[row, TICK] >= profile[first, TICK] + ticks:
                break
            if profile[row, NODES_FROM + partition] < record["nodes"] or profile[row, SPARE] < milliwatts:
                first = row + 1
        if first < rows and profile[first, TICK] < record["promised"]:
            record["promised"] = profile[first, TICK]
            best_end = profile[first, TICK] + ticks
            best_partition, best_milliwatts = partition, milliwatts
    if record["promised"] == NEVER:
        return rows
    return _book(profile, rows, record["promised"], best_end, best_partition, record["nodes"], best_milliwatts)


@inner
def _book(profile: Ints, rows: int, begin: int, end: int, partition: int, nodes: int, milliwatts: int) -> int:
    """`begin` must be the tick of a row."""
    stop = 0
    while stop < rows and profile[stop, TICK] < end:
        stop += 1
    if stop == rows or profile[stop, TICK] > end:
        for row in range(rows, stop - 1, -1):
            _copy_row(profile, row - 1, row)
        profile[stop, TICK] = end
        rows += 1
    for row in range(stop - 1, -1, -1):
        if profile[row, TICK] < begin:
            break
        profile[row, SPARE] -= milliwatts
        profile[row, NODES_FROM + partition] -= nodes
    return rows


@inner
def _copy_row(profile: Ints, source: int, target: int) -> None:
    for column in range(profile.shape[1]):
        profile[target, column] = profile[source, column]
