"""The driver: runs an oracle against the clock, and keeps what it found on a time-out or Ctrl-C."""

import math
import threading
import time
from collections.abc import Sequence
from functools import partial

from threadpoolctl import threadpool_limits

from wattbound.core.oracle_run import OracleRun
from wattbound.core.progress import progress
from wattbound.core.schema import InstanceT, SolutionT
from wattbound.core.threads import on_one_core, side_by_side, started
from wattbound.core.timing import counting_work
from wattbound.formulations.exact import solve_exactly

# How long oracles get, past the limit, to hand in their last solution: seconds, and a share of the limit.
_GRACE_S, _GRACE_SHARE = 1.0, 0.05
_POLL_S = 0.1
# A search that leaves this share of its time unused has no use for more.
_UNUSED_SHARE = 0.3
# The most of a general solver's time that goes to finding it a start.
_START_SHARE = 0.1


def drive(oracles: Sequence[OracleRun[InstanceT, SolutionT]], seconds: float, title: str = "Bounding") -> None:
    """Run these oracles side by side for so many seconds, each on its `threads`. One that ran before goes on.

    They must have the same settings. If those allow one thread in all, the oracles take turns on it.
    """
    # The oracles' own threads fill the cores. Those of BLAS would spin beside them, and slow L-BFGS-B many times over.
    with counting_work(oracles[0].settings.by_effort), threadpool_limits(1, "blas"):
        for oracle in oracles:
            oracle.open(seconds)
        thread = started(partial(_work_of_all, oracles, seconds))
        interrupted = not _watch(oracles, thread, seconds, title)
        for oracle in oracles:
            oracle.interrupted |= interrupted
            oracle.stop()
        try:
            thread.join(_GRACE_S + (0 if interrupted else _GRACE_SHARE * max(seconds, 0)))
        except KeyboardInterrupt:
            interrupted = True
        for oracle in oracles:
            oracle.interrupted |= interrupted
            oracle.close()
    for oracle in oracles:
        if oracle.failure is not None:
            raise oracle.failure


def _watch(
    oracles: Sequence[OracleRun[InstanceT, SolutionT]], thread: threading.Thread, seconds: float, title: str
) -> bool:
    """Show progress until the work is done or its time is up. Returns False after Ctrl-C."""
    # Effort has no limit in wall time, as that would make the result depend on the machine.
    end = math.inf if oracles[0].settings.by_effort else time.monotonic() + seconds
    try:
        with progress(title, seconds) as update:
            while thread.is_alive() and time.monotonic() < end and not any(one.failure for one in oracles):
                thread.join(_POLL_S)
                update(seconds - oracles[0].seconds_left(), _remark(oracles))
    except KeyboardInterrupt:
        return False
    return True


def _work_of_all(oracles: Sequence[OracleRun[InstanceT, SolutionT]], seconds: float) -> None:
    with on_one_core(oracles[0].settings.threads == 1):
        side_by_side([oracle.guarded(partial(_work, oracle, seconds)) for oracle in oracles])


def _work(oracle: OracleRun[InstanceT, SolutionT], seconds: float) -> None:
    with on_one_core(oracle.threads == 1):
        if oracle.settings.solver != "auto":
            _solve_exactly(oracle)
            return
        if oracle.times_opened == 1:
            _book_the_openings(oracle)
        if seconds > 0 or not all(map(oracle.ledger.best, oracle.limits)):
            oracle.problem.oracle.auto(oracle)
        oracle.has_given_up = oracle.seconds_left() > _UNUSED_SHARE * seconds


def _book_the_openings(oracle: OracleRun[InstanceT, SolutionT]) -> None:
    """The aims come first, so that a plain bound within the default gap ends no search that could bring a proof."""
    openings = {limit: oracle.problem.oracle.opening(oracle.instance, limit) for limit in oracle.limits}
    for limit, opening in openings.items():
        if opening.aim is not None:
            oracle.aim_at_proof(limit, opening.aim)
    for opening in openings.values():
        oracle.ledger.prove(opening.plain_bound)


def _solve_exactly(oracle: OracleRun[InstanceT, SolutionT]) -> None:
    for limit in oracle.limits:
        oracle.aim_at_proof(limit, "exact")
    _find_starts(oracle)
    for limit, seconds in oracle.turns():
        solve_exactly(oracle, oracle.settings.solver, limit, seconds)


def _find_starts(oracle: OracleRun[InstanceT, SolutionT]) -> None:
    """A moment of the default search, with separate books. Its bounds are left out, so that a solver checks them."""
    seconds = min(oracle.problem.oracle.start_s, _START_SHARE * oracle.seconds_left())
    if seconds <= 0 or all(map(oracle.finished, oracle.limits)):
        return
    scout = oracle.scout(seconds)
    oracle.problem.oracle.auto(scout)
    for limit in oracle.limits:
        if best := scout.ledger.best(limit):
            oracle.ledger.admit(best)


def _remark(oracles: Sequence[OracleRun[InstanceT, SolutionT]]) -> str:
    gap = max(oracle.ledger.gap(oracle.limits[0]) for oracle in oracles)
    return f"gap {gap:.2%}" if gap < math.inf else ""
