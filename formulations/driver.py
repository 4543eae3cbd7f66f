"""The driver: runs an oracle against the clock, and keeps what it found on a time-out or Ctrl-C."""

import math
import threading
import time

from wattbound.core.ledger import Ledger
from wattbound.core.progress import progress
from wattbound.core.schema import InstanceT, SolutionT
from wattbound.formulations.exact import require_solver, solve_exactly

# How long oracles get, past the limit, to hand in their last solution: seconds, and a share of the limit.
_GRACE_S, _GRACE_SHARE = 1.0, 0.05


def drive(ledger: Ledger[InstanceT, SolutionT], seconds: float, solver: str = "auto", title: str = "Bounding") -> None:
    require_solver(solver)
    done = threading.Event()

    def work() -> None:
        if solver == "auto":
            ledger.problem.oracle.auto(ledger)
        else:
            for limit, share in ledger.turns():
                solve_exactly(ledger, solver, limit, share)
        done.set()

    ledger.open(seconds)
    thread = ledger.start(work)
    try:
        with progress(title, seconds) as update:
            while not ledger.over and not done.wait(0.1):
                update(seconds - ledger.seconds_left(), _remark(ledger))
    except KeyboardInterrupt:
        ledger.interrupted = True
        ledger.stop()
    end = time.monotonic() + _GRACE_S + (0 if ledger.interrupted else _GRACE_SHARE * seconds)
    try:
        thread.join(max(end - time.monotonic(), 0))
    except KeyboardInterrupt:
        ledger.interrupted = True
    ledger.close()
    if ledger.failure is not None:
        raise ledger.failure


def _remark(ledger: Ledger[InstanceT, SolutionT]) -> str:
    limit = ledger.limits[0]
    best, lower = ledger.best(limit), ledger.lower(limit)
    return f"gap {best.objective / lower - 1:.2%}" if best and 0 < lower < math.inf else ""
