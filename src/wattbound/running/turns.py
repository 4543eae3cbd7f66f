"""Sharing one time limit among the searches of a table: a turn for each, and then the rest for the widest."""

import math
from collections.abc import Sequence

from wattbound.core.oracle_run import OracleRun
from wattbound.core.schema import InstanceT, SolutionT
from wattbound.core.timing import now
from wattbound.formulations.driver import drive

# An oracle that resumes gets a first turn of so many seconds, and so many more for each item of work, if there is time.
_FIRST_TURN_S, _ITEM_S = 3.0, 1e-4
# A later turn takes this share of the whole time, and at least so many seconds.
_TURN_SHARE, _SHORTEST_TURN_S = 0.06, 0.5
# A search's claim to the next turn is its width, over its time so far to this power: a width may be beyond help.
_TIME_POWER = 0.7

Group = list[OracleRun[InstanceT, SolutionT]]


def search_in_turn(oracles: Sequence[OracleRun[InstanceT, SolutionT]], seconds: float) -> bool:
    """Returns whether Ctrl-C cut it short. Under `--effort`, the caller must be `counting_work`."""
    if not oracles:
        return False
    end = now() + seconds
    first, *others = oracles
    threads = first.settings.threads
    if others and _resumes(first):
        items = len(getattr(first.instance, first.problem.workload.field))
        unfinished = _first_turns(_in_groups(oracles, threads), end, _FIRST_TURN_S + _ITEM_S * items)
        _serve_the_widest(unfinished, end, max(_TURN_SHARE * seconds, _SHORTEST_TURN_S))
    else:
        # The first goes alone, and leaves warm starts for the others. Each needs two threads.
        _first_turns([[first], *_in_groups(others, max(threads // 2, 1))], end, math.inf)
    return any(oracle.interrupted for oracle in oracles)


def _resumes(oracle: OracleRun[InstanceT, SolutionT]) -> bool:
    return oracle.problem.oracle.resumes and oracle.settings.solver == "auto"


def _in_groups(oracles: Sequence[OracleRun[InstanceT, SolutionT]], size: int) -> list[Group[InstanceT, SolutionT]]:
    return [list(oracles[place : place + size]) for place in range(0, len(oracles), size)]


def _first_turns(
    groups: list[Group[InstanceT, SolutionT]], end: float, longest_s: float
) -> Group[InstanceT, SolutionT]:
    """Each group's share goes by its open limits. Returns the oracles that could use more time."""
    first = groups[0][0]
    shares = [max(_open_limits(oracle) for oracle in group) for group in groups]
    unfinished = []
    for index, group in enumerate(groups):
        # A solution that serves every item in time does so under any matching too.
        if index and not _resumes(first) and (on_time := first.ledger.best(0)):
            for oracle in group:
                oracle.ledger.offer(oracle.problem.rules.carry(oracle.instance, on_time.solution))
        if (left := end - now()) <= 0:
            # The driver's first act is to certify a plain bound, so that no row is left without a proof.
            drive([oracle for later in groups[index:] for oracle in later], 0)
            return []
        if shares[index]:
            seconds = min(left / sum(shares[index:]), longest_s) * shares[index]
            title = f"Bounding {index + 1} of {len(groups)}" if len(groups) > 1 else "Bounding"
            unfinished += _take_a_turn(group, seconds, title)
        if group[0].interrupted:
            return []
    return unfinished


def _serve_the_widest(unfinished: Group[InstanceT, SolutionT], end: float, turn_s: float) -> None:
    while unfinished and (left := end - now()) > _SHORTEST_TURN_S / 2:
        unfinished.sort(key=_claim, reverse=True)
        threads = unfinished[0].settings.threads
        group = unfinished[:threads]
        waiting = unfinished[threads:]
        # Once all are at work, nothing is gained by stopping them.
        seconds = turn_s if waiting and left > 1.5 * turn_s else left
        # An exact solver would have to begin again after each turn, so it gets one, with its whole share.
        is_last = any(oracle.aim(limit) == "exact" for oracle in group for limit in oracle.limits)
        if is_last:
            seconds = left * len(group) / len(unfinished)
        served = _take_a_turn(group, seconds, "Narrowing the widest rows")
        unfinished = waiting if is_last else waiting + served
        if group[0].interrupted:
            return


def _take_a_turn(group: Group[InstanceT, SolutionT], seconds: float, title: str) -> Group[InstanceT, SolutionT]:
    """The group shares the threads. Returns those of it that could use more time."""
    for oracle in group:
        oracle.threads = max(oracle.settings.threads // len(group), 1)
    drive(group, seconds, title)
    return [oracle for oracle in group if _open_limits(oracle) and not oracle.has_given_up]


def _open_limits(oracle: OracleRun[InstanceT, SolutionT]) -> int:
    return sum(map(oracle.needs_proof, oracle.limits))


def _claim(oracle: OracleRun[InstanceT, SolutionT]) -> float:
    width = max(map(oracle.ledger.gap, oracle.limits))
    return width / max(oracle.ledger.seconds, _SHORTEST_TURN_S) ** _TIME_POWER
