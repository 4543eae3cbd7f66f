"""The driver: runs an oracle against the clock, and keeps what it found on a time-out or Ctrl-C."""

import math
import os
import random
import time
from collections.abc import Sequence
from functools import partial

from wattbound.core.ledger import Ledger
from wattbound.core.progress import progress
from wattbound.core.schema import InstanceT, SolutionT
from wattbound.formulations.exact import solve_exactly

# How long oracles get, past the limit, to hand in their last solution: seconds, and a share of the limit.
_GRACE_S, _GRACE_SHARE = 1.0, 0.05


def drive(
    ledgers: Sequence[Ledger[InstanceT, SolutionT]],
    seconds: float,
    title: str = "Bounding",
) -> None:
    """Search in these ledgers side by side, as their settings say."""
    threads = []
    for ledger in ledgers:
        ledger.open(seconds)
        threads.append(ledger.start(partial(_work, ledger)))
    interrupted = False
    try:
        with progress(title, seconds) as update:
            for ledger, thread in zip(ledgers, threads, strict=True):
                while thread.is_alive() and not ledger.over:
                    thread.join(0.1)
                    update(seconds - ledger.seconds_left(), _remark(ledger))
    except KeyboardInterrupt:
        interrupted = True
        for ledger in ledgers:
            ledger.stop()
    end = time.monotonic() + _GRACE_S + (0 if interrupted else _GRACE_SHARE * seconds)
    try:
        for thread in threads:
            thread.join(max(end - time.monotonic(), 0))
    except KeyboardInterrupt:
        interrupted = True
    for ledger in ledgers:
        ledger.interrupted |= interrupted
        ledger.close()
    for ledger in ledgers:
        if ledger.failure is not None:
            raise ledger.failure


def _work(ledger: Ledger[InstanceT, SolutionT]) -> None:
    if ledger.settings.threads == 1 and hasattr(os, "sched_setaffinity"):
        # A bound and a search always run side by side. This thread, and those that it starts, then share one core.
        os.sched_setaffinity(0, [random.choice(sorted(os.sched_getaffinity(0)))])
    if ledger.settings.solver == "auto":
        ledger.problem.oracle.auto(ledger)
        return
    for limit in ledger.limits:
        ledger.aim_at_proof(limit, "exact")
    for limit, share in ledger.turns():
        solve_exactly(ledger, ledger.settings.solver, limit, share)


def _remark(ledger: Ledger[InstanceT, SolutionT]) -> str:
    gap = ledger.gap(ledger.limits[0])
    return f"gap {gap:.2%}" if gap < math.inf else ""
