"""The books that the driver keeps, and the child processes that it stops."""

import _thread
import math
import os
import threading
import time
from dataclasses import replace

import pytest
from support import dvfs_instance
from threadpoolctl import threadpool_info, threadpool_limits

import wattbound
from wattbound import catalogue
from wattbound.core.ledger import Ledger
from wattbound.core.oracle_run import OracleRun
from wattbound.core.problem import Opening
from wattbound.core.results import Bound
from wattbound.core.settings import Settings
from wattbound.core.timing import now, spend
from wattbound.formulations.driver import drive
from wattbound.formulations.exact import heard_within
from wattbound.formulations.handover import Handover
from wattbound.formulations.solvers.child import in_child

INSTANCE = dvfs_instance((20, 12, 60))
OPTIMUM = {"tasks": [{"id": "a", "server": 0, "start": 20, "level": 0}]}
OPTIMUM = wattbound.load(OPTIMUM | {"problem": "dvfs", "power": [{"server": 0, "boot": 0, "shutdown": 38}]})


def run_of(auto, limits=(0,), **settings):
    """An oracle that is just this function, after an opening that proves nothing."""
    problem = catalogue.problem("dvfs")
    oracle = replace(problem.oracle, auto=auto, opening=lambda instance, limit: Opening(None, Bound(0, limit)))
    return OracleRun(Ledger(replace(problem, oracle=oracle), INSTANCE, limits), Settings(**settings))


def driven(auto, limits=(0,), seconds=30, **settings):
    drive([oracle := run_of(auto, limits, **settings)], seconds)
    return oracle


@pytest.mark.parametrize("bound", [4700.21, math.inf])
def test_a_solution_below_a_bound_stops_the_command(bound):
    def wrong(oracle):
        oracle.ledger.prove(Bound(bound, 1))
        oracle.ledger.offer(OPTIMUM)

    with pytest.raises(wattbound.BoundError, match="below the bound"):
        driven(wrong)


def test_bounds_serve_smaller_limits_and_solutions_larger_ones():
    def auto(oracle):
        oracle.ledger.prove(Bound(4000, 1))
        oracle.ledger.offer(OPTIMUM)

    ledger = driven(auto, limits=(0, 1, 2)).ledger
    # The floor is 18 × 88.9 = 1,600.2 J.
    assert [ledger.lower(limit) for limit in (0, 1, 2)] == pytest.approx([4000, 4000, 1600.2])
    assert ledger.best(2).objective == pytest.approx(4700.2)


@pytest.mark.parametrize("ctrl_c", [False, True])
def test_what_was_found_is_kept_when_an_oracle_is_cut_short(ctrl_c):
    def stubborn(oracle):
        oracle.ledger.offer(OPTIMUM)
        if ctrl_c:
            time.sleep(0.3)
            _thread.interrupt_main()
        time.sleep(5)
        oracle.ledger.prove(Bound(4700, 0))

    oracle = driven(stubborn, seconds=30 if ctrl_c else 0.2)
    assert (oracle.ledger.status(0), oracle.interrupted) == ("feasible", ctrl_c)
    assert oracle.ledger.lower(0) == pytest.approx(1600.2)


def test_a_child_that_ignores_its_limit_is_killed(tmp_path, monkeypatch):
    (tmp_path / "hang.py").write_text("import os, time\ndef job(emit):\n    emit(os.getpid())\n    time.sleep(600)\n")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr("wattbound.formulations.solvers.child._idle", [])
    pids = []
    for pid in in_child(__import__("hang").job, (), abandoned=lambda: bool(pids)):
        pids.append(pid)
    with pytest.raises(ProcessLookupError):
        os.kill(pids[0], 0)


def test_the_history_has_each_improvement_at_the_work_that_it_took():
    def auto(oracle):
        spend(1)
        oracle.ledger.book(Bound(4000, 0))
        spend(2)
        oracle.ledger.book(Bound(3000, 0))
        spend(4)
        oracle.ledger.offer(OPTIMUM)

    history = driven(auto, by_effort=True).ledger.history(0)
    assert history == [(0, pytest.approx(1600.2), None), (1, 4000, None), (7, 4000, pytest.approx(4700.2))]


def test_on_one_core_the_work_that_has_run_least_goes_next():
    order = []

    def work(name, seconds, steps):
        for _ in range(steps):
            order.append(name)
            spend(seconds)

    driven(lambda oracle: oracle.together(lambda: work("a", 3, 2), lambda: work("b", 1, 5)), by_effort=True)
    # Once b has had 3 s too, they are level, and the first goes on.
    assert "".join(order) == "abbbabb"


def test_waiting_hands_the_core_over_and_lets_time_pass():
    heard = []

    def auto(oracle):
        handover = Handover()

        def give():
            spend(2)
            handover.give("late")

        oracle.together(lambda: heard.append(handover.wait(oracle.clock(5))), give)
        heard.append(Handover().wait(oracle.clock(5)))
        heard.append(now())

    driven(auto, by_effort=True)
    assert heard == ["late", None, pytest.approx(7, abs=0.02)]


def test_on_one_core_a_child_waits_while_others_have_their_turn(tmp_path, monkeypatch):
    steps = "def job(emit, deadline):\n    while now() < deadline:\n        emit(now())\n        spend(1)\n"
    (tmp_path / "steps.py").write_text(f"from wattbound.core.timing import now, spend\n{steps}")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr("wattbound.formulations.solvers.child._idle", [])
    heard = []

    def auto(oracle):
        solver = heard_within(oracle, 0, 6, __import__("steps").job)
        oracle.together(lambda: heard.extend(solver), lambda: [spend(1) for _ in range(2)])

    driven(auto, by_effort=True)
    assert heard == [0, 2, 4, 5]


def test_runs_of_one_thread_each_go_side_by_side():
    meeting = threading.Barrier(2, timeout=20)
    places = []
    oracles = [run_of(lambda oracle: places.append(meeting.wait()), threads=2) for _ in range(2)]
    for oracle in oracles:
        oracle.threads = 1
    drive(oracles, 30)
    assert sorted(places) == [0, 1]


def test_a_run_goes_on_where_it_ended_with_other_random_numbers():
    draws = []

    def auto(oracle):
        draws.append(oracle.rng().random())
        while not oracle.over:
            spend(1)
        oracle.ledger.book(Bound(2000 * len(draws), 0))

    oracle = run_of(auto, by_effort=True)
    drive([oracle], 2)
    drive([oracle], 3)
    assert oracle.ledger.history(0)[1:] == [(2, 2000, None), (5, 4000, None)] and draws[0] != draws[1]


def test_a_thread_that_overran_does_not_go_on_in_the_next_run():
    resumed = threading.Event()
    answered = threading.Event()
    is_over = []

    def auto(oracle):
        if oracle.times_opened == 1:
            resumed.wait(20)
            is_over.append(oracle.over)
            answered.set()
        else:
            resumed.set()
            answered.wait(20)
            is_over.append(oracle.over)

    oracle = driven(auto, seconds=0.01)
    drive([oracle], 30)
    assert is_over == [True, False]


def test_blas_leaves_the_cores_to_the_oracle():
    threads = set()

    def auto(oracle):
        threads.update(pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas")

    with threadpool_limits(2, "blas"):
        driven(auto)
    assert threads == {1}
