"""The books that the driver keeps, and the child processes that it stops."""

import _thread
import math
import os
import time
from dataclasses import replace

import pytest
from support import dvfs_instance

import wattbound
from wattbound import catalogue
from wattbound.core.ledger import Ledger
from wattbound.core.results import Bound
from wattbound.formulations.driver import drive
from wattbound.formulations.solvers.child import in_child

INSTANCE = dvfs_instance((20, 12, 60))
OPTIMUM = {"tasks": [{"id": "a", "server": 0, "start": 20, "level": 0}]}
OPTIMUM = wattbound.load(OPTIMUM | {"problem": "dvfs", "power": [{"server": 0, "boot": 0, "shutdown": 38}]})


def driven(oracle, limits=(0,), seconds=30):
    problem = catalogue.problem("dvfs")
    ledger = Ledger(replace(problem, oracle=replace(problem.oracle, auto=oracle)), INSTANCE, limits)
    drive([ledger], seconds)
    return ledger


@pytest.mark.parametrize("bound", [4700.21, math.inf])
def test_a_solution_below_a_bound_stops_the_command(bound):
    def wrong(ledger):
        ledger.prove(Bound(bound, 1))
        ledger.offer(OPTIMUM)

    with pytest.raises(wattbound.BoundError, match="below the bound"):
        driven(wrong)


def test_bounds_serve_smaller_limits_and_solutions_larger_ones():
    def oracle(ledger):
        ledger.prove(Bound(4000, 1))
        ledger.offer(OPTIMUM)

    ledger = driven(oracle, limits=(0, 1, 2))
    # The floor is 18 × 88.9 = 1,600.2 J.
    assert [ledger.lower(limit) for limit in (0, 1, 2)] == pytest.approx([4000, 4000, 1600.2])
    assert ledger.best(2).objective == pytest.approx(4700.2)


@pytest.mark.parametrize("ctrl_c", [False, True])
def test_what_was_found_is_kept_when_an_oracle_is_cut_short(ctrl_c):
    def stubborn(ledger):
        ledger.offer(OPTIMUM)
        if ctrl_c:
            time.sleep(0.3)
            _thread.interrupt_main()
        time.sleep(5)
        ledger.prove(Bound(4700, 0))

    ledger = driven(stubborn, seconds=30 if ctrl_c else 0.2)
    assert (ledger.status(0), ledger.interrupted) == ("feasible", ctrl_c)
    assert ledger.lower(0) == pytest.approx(1600.2)


def test_a_child_that_ignores_its_limit_is_killed(tmp_path, monkeypatch):
    (tmp_path / "hang.py").write_text("import os, time\ndef job(emit):\n    emit(os.getpid())\n    time.sleep(600)\n")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr("wattbound.formulations.solvers.child._idle", [])
    pids = []
    for pid in in_child(__import__("hang").job, (), abandoned=lambda: bool(pids)):
        pids.append(pid)
    with pytest.raises(ProcessLookupError):
        os.kill(pids[0], 0)
