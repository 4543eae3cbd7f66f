"""The compiled core of the simulator: the clock, and the jobs that hold nodes, whole or shared."""

from wattbound.core.kernel import inner, leaf
from wattbound.core.schema import Ints
from wattbound.heuristics.batch.nodes import give_back, ready_at, settle, take
from wattbound.heuristics.batch.state import BEST_FIT, ENDED, FIRST_FIT, NONE, PAUSED, RUNNING, SPREAD, WAITING, State
from wattbound.problems.batch.tables import NEVER

CAP_TICK, CAP_MILLIWATTS = range(2)


@leaf
def next_event(state: State) -> int:
    """The tick of the next release or end, or of a change of the cap while a job could be waiting for it."""
    clock = state.nodes.clock[0]
    tick = NEVER
    if clock["arrived"] < len(state.jobs):
        tick = state.jobs[clock["arrived"]]["release"]
    if clock["running"]:
        tick = min(tick, state.jobs[state.by_end[clock["running"] - 1]]["end"])
    if clock["unplaced"] and clock["cap_step"] + 1 < len(state.caps):
        tick = min(tick, state.caps[clock["cap_step"] + 1, CAP_TICK])
    return tick


@leaf
def advance(state: State, now: int) -> None:
    """Move the clock to a tick that is not past the next event. A job that was running already goes on at once."""
    clock, jobs = state.nodes.clock[0], state.jobs
    clock["decided"] = clock["now"]
    clock["now"] = now
    while clock["cap_step"] + 1 < len(state.caps) and state.caps[clock["cap_step"] + 1, CAP_TICK] <= now:
        clock["cap_step"] += 1
    for partition in range(len(state.nodes.pools)):
        settle(state.nodes, partition)
    while clock["running"] and jobs[state.by_end[clock["running"] - 1]]["end"] <= now:
        job = state.by_end[clock["running"] - 1]
        _stop(state, job)
        jobs[job]["phase"] = ENDED
    while clock["arrived"] < len(jobs) and jobs[clock["arrived"]]["release"] <= now:
        job = clock["arrived"]
        clock["arrived"] += 1
        jobs[job]["phase"] = WAITING
        for option in range(jobs[job]["first_option"], jobs[job]["stop_option"] if jobs[job]["goes_first"] else 0):
            if start_if_launched(state, job, state.options[option], 0) == now:
                launch(state, job, state.options[option])
                break


@leaf
def start_if_launched(state: State, job: int, mode: int, held_until: int) -> int:
    """When the job would start if it were launched now, or NEVER if it does not fit the nodes and the cap.

    This chooses the slots of a job that shares nodes. With `held_until`, it looks only at hosts that the last profile
    expected to be held for so long.
    """
    record = state.jobs[job]
    partition = state.modes[mode]["partition"]
    pool = state.nodes.pools[partition]
    start = state.nodes.clock[0]["now"]
    wanted = record["nodes"]
    milliwatts = state.modes[mode]["milliwatts"]
    if record["shares"]:
        if not (_fits_its_slots(state, job, mode) if record["pinned"] else _choose_slots(state, job, mode, held_until)):
            return NEVER
        for slot in range(record["first_slot"], record["first_slot"] + record["nodes"]):
            host = state.hosts[state.slots[slot]]
            if host["tenants"]:
                wanted -= 1
                start = max(start, host["ready"])
        milliwatts += wanted * pool["idle_milliwatts"]
    if wanted > pool["free"]:
        return NEVER
    start = max(start, ready_at(state.nodes, partition, wanted))
    return start if _fits_the_cap(state, milliwatts, start + estimate_of(state, job, mode)) else NEVER


@inner
def estimate_of(state: State, job: int, mode: int) -> int:
    """The ticks that the job has left to run, by its request."""
    return state.jobs[job]["expected_left"] if state.jobs[job]["phase"] == PAUSED else state.modes[mode]["estimate"]


@leaf
def launch(state: State, job: int, mode: int) -> None:
    """`start_if_launched` must just have allowed it. The job counts against the cap from now on."""
    clock = state.nodes.clock[0]
    record = state.jobs[job]
    how = state.modes[mode]
    partition = how["partition"]
    start = clock["now"]
    if record["shares"]:
        for slot in range(record["first_slot"], record["first_slot"] + record["nodes"]):
            host = state.hosts[state.slots[slot]]
            if not host["tenants"]:
                host["ready"] = ready_at(state.nodes, partition, 1)
                host["expected_end"] = 0
                take(state.nodes, partition, 1)
                clock["milliwatts"] += state.nodes.pools[partition]["idle_milliwatts"]
            _occupy(state, state.slots[slot], mode, 1)
            start = max(start, host["ready"])
    else:
        start = ready_at(state.nodes, partition, record["nodes"])
        take(state.nodes, partition, record["nodes"])
    record["expected_end"] = start + estimate_of(state, job, mode)
    if record["phase"] == PAUSED:
        record["end"] = start + record["left"]
    else:
        record["end"] = start + how["ticks"]
        record["first_start"] = start
    record["start"] = start
    record["mode"] = mode
    record["phase"] = RUNNING
    place = clock["running"]
    while place and state.jobs[state.by_end[place - 1]]["end"] < record["end"]:
        state.by_end[place] = state.by_end[place - 1]
        place -= 1
    state.by_end[place] = job
    place = clock["running"]
    while place and state.jobs[state.by_expected_end[place - 1]]["expected_end"] < record["expected_end"]:
        state.by_expected_end[place] = state.by_expected_end[place - 1]
        place -= 1
    state.by_expected_end[place] = job
    clock["milliwatts"] += how["milliwatts"]
    clock["running"] += 1
    clock["unplaced"] -= 1


@leaf
def pause(state: State, job: int) -> None:
    """The job must have run for a tick in this stint. It keeps its mode and its slots, and its `end` becomes now."""
    clock, record = state.nodes.clock[0], state.jobs[job]
    _stop(state, job)
    record["left"] = record["end"] - clock["now"] + record["restart"]
    record["expected_left"] = max(record["expected_end"] - clock["now"], 1) + record["restart"]
    record["end"] = clock["now"]
    record["phase"] = PAUSED
    record["pinned"] = 1
    state.options[record["first_option"]] = record["mode"]
    record["stop_option"] = record["first_option"] + 1
    clock["unplaced"] += 1


@inner
def _stop(state: State, job: int) -> None:
    clock, record = state.nodes.clock[0], state.jobs[job]
    mode = record["mode"]
    partition = state.modes[mode]["partition"]
    clock["running"] -= 1
    clock["milliwatts"] -= state.modes[mode]["milliwatts"]
    _remove(state.by_end, clock["running"], job)
    _remove(state.by_expected_end, clock["running"], job)
    freed = record["nodes"]
    if record["shares"]:
        for slot in range(record["first_slot"], record["first_slot"] + record["nodes"]):
            _occupy(state, state.slots[slot], mode, -1)
            if state.hosts[state.slots[slot]]["tenants"]:
                freed -= 1
        clock["milliwatts"] -= freed * state.nodes.pools[partition]["idle_milliwatts"]
    give_back(state.nodes, partition, freed)


@inner
def _remove(listed: Ints, last: int, job: int) -> None:
    place = last
    while listed[place] != job:
        place -= 1
    for later in range(place, last):
        listed[later] = listed[later + 1]


@inner
def _occupy(state: State, host: int, mode: int, sign: int) -> None:
    state.hosts[host]["tenants"] += sign
    state.hosts[host]["fullness"] += sign * state.modes[mode]["fullness"]
    for resource in range(state.needs.shape[1]):
        state.room[host, resource] -= sign * state.needs[mode, resource]


@inner
def _has_room(needs: Ints, room: Ints, host: int, mode: int) -> bool:
    fits = True
    for resource in range(needs.shape[1]):
        fits &= needs[mode, resource] <= room[host, resource]
    return fits


@inner
def _fits_its_slots(state: State, job: int, mode: int) -> bool:
    record = state.jobs[job]
    pool = state.nodes.pools[state.modes[mode]["partition"]]
    fits = True
    for slot in range(record["first_slot"], record["first_slot"] + record["nodes"]):
        host = state.slots[slot]
        fits &= pool["first_host"] <= host < pool["stop_host"] and _has_room(state.needs, state.room, host, mode)
    return fits


@inner
def _choose_slots(state: State, job: int, mode: int, held_until: int) -> bool:
    """One host after another, as the placer ranks them. Ties go to the lowest slot."""
    record = state.jobs[job]
    hosts = state.hosts
    needs = state.needs
    room = state.room
    pool = state.nodes.pools[state.modes[mode]["partition"]]
    placer = state.nodes.clock[0]["placer"]
    weight = -1 if placer == BEST_FIT else 1 if placer == SPREAD else 0
    unused_rank = -1 if placer == SPREAD else 1
    free = 0 if held_until else pool["free"]
    last, last_rank = NONE, -NEVER
    for slot in range(record["first_slot"], record["first_slot"] + record["nodes"]):
        best, best_rank = NONE, NEVER
        for host in range(pool["first_host"], pool["stop_host"]):
            is_held = hosts[host]["tenants"] > 0
            rank = weight * hosts[host]["fullness"] if is_held else unused_rank if free else NEVER
            if rank >= best_rank or rank < last_rank or (rank == last_rank and host <= last):
                continue
            if not is_held or (hosts[host]["expected_end"] >= held_until and _has_room(needs, room, host, mode)):
                best, best_rank = host, rank
                if placer == FIRST_FIT and is_held:
                    break
        if best == NONE:
            return False
        state.slots[slot] = last = best
        last_rank = best_rank
        if not hosts[best]["tenants"]:
            free -= 1
    return True


@inner
def _fits_the_cap(state: State, milliwatts: int, until: int) -> bool:
    """Now, and at each change of the cap before `until`, if every job ends when its request does.

    A node that jobs share now is taken to stay held, as the new job may hold it.
    """
    clock = state.nodes.clock[0]
    drawn = clock["milliwatts"] + milliwatts
    place = clock["running"] - 1
    for step in range(clock["cap_step"], len(state.caps)):
        tick = state.caps[step, CAP_TICK]
        if tick >= until:
            break
        while tick > clock["now"] and place >= 0 and state.jobs[state.by_expected_end[place]]["expected_end"] <= tick:
            drawn -= state.modes[state.jobs[state.by_expected_end[place]]["mode"]]["milliwatts"]
            place -= 1
        if drawn > state.caps[step, CAP_MILLIWATTS]:
            return False
    return True
