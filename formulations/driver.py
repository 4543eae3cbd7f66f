"""The driver: runs an oracle against the clock, and keeps what it found on a time-out or Ctrl-C."""

import math
import threading
import time
from typing import Any

from wattbound.core.ledger import Ledger
from wattbound.core.progress import progress
from wattbound.formulations.exact import require_solver, solve_exactly

# How long oracles get, past the limit, to hand in their last solution.
_GRACE_S = 1.0


def drive(ledger: Ledger[Any, Any], solver: str = "auto") -> None:
    require_solver(solver)

    def work() -> None:
        if solver == "auto":
            ledger.problem.auto(ledger.instance, ledger)
        else:
            for limit, seconds in ledger.turns():
                solve_exactly(ledger, solver, limit, seconds)

    done = threading.Event()

    def run() -> None:
        work()
        done.set()

    total = ledger.seconds_left()
    thread = ledger.start(run)
    try:
        with progress("Bounding", total) as update:
            while not ledger.over and not done.wait(0.1):
                update(total - ledger.seconds_left(), _remark(ledger))
    except KeyboardInterrupt:
        ledger.interrupted = True
        ledger.stop()
    end = time.monotonic() + _GRACE_S + (0 if ledger.interrupted else 0.05 * total)
    try:
        thread.join(max(end - time.monotonic(), 0))
    except KeyboardInterrupt:
        ledger.interrupted = True
    ledger.close()
    if ledger.failure is not None:
        raise ledger.failure


def _remark(ledger: Ledger[Any, Any]) -> str:
    limit = ledger.limits[0]
    best, lower = ledger.best(limit), ledger.lower(limit)
    return f"gap {best.objective / lower - 1:.2%}" if best and 0 < lower < math.inf else ""
