"""The solvers' starts, and the compact models, against exhaustive search."""

import math
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from properties import optimum

import wattbound
from wattbound import catalogue
from wattbound.bench.agreement import tiny, without_a_start
from wattbound.core.ledger import Ledger
from wattbound.core.oracle_run import OracleRun
from wattbound.core.settings import Settings
from wattbound.formulations import exact
from wattbound.formulations.driver import drive
from wattbound.formulations.dvfs import compact
from wattbound.formulations.dvfs.sequences import sequences
from wattbound.running.bounding import find_bound
from wattbound.running.matching import Target

SOLVERS = ["highs", "cpsat"]


def drawn(name, count):
    return (tiny(catalogue.problem(name)).draw(np.random.default_rng(seed)) for seed in range(count))


def solvers_agree(instance, limit, **parts):
    """Returns the last solver's result. `parts` replace those of the problem's oracle."""
    best = optimum(instance, limit)
    problem = without_a_start(catalogue.problem(instance.problem))
    problem = replace(problem, oracle=replace(problem.oracle, **parts))
    for solver in SOLVERS:
        found = find_bound(problem, instance, Target(instance, limit), Settings(60, solver=solver))
        if best == math.inf:
            assert found.status == "infeasible"
        else:
            assert (found.status, found.objective) == ("optimal", pytest.approx(best, rel=1e-6))
            assert found.lower_bound <= best
    return found


def test_spells_as_sequences_have_the_optimum():
    applied = 0
    for instance, limit in drawn("dvfs", 20):
        tasks = instance.tasks[:3]
        cold = instance.replace(tasks=tasks, servers=max(len(tasks), 1), initially_on=0, off_watts=0)
        applied += sequences(cold, limit) is not None
        solvers_agree(cold, limit, compact=partial(compact.build, small_flow=0))
    assert applied >= 10


@pytest.mark.parametrize(("k", "hosts"), [(4, 5), (4, 6), (4, 7), (6, 4), (6, 10)])
def test_hosts_with_no_numbers_fit_in_a_tree_that_is_partly_empty(k, hosts):
    # Each instance fills a host, and all run at once. So every group talks across as much of the tree as it must.
    for sizes in [(3, 2), (2, 2), (hosts,), (hosts + 1,)][: 4 if hosts < 6 else 2]:
        tasks = [{"id": f"t{u}", "ticks": 1, "instances": n, "cores": 1, "chatty": True} for u, n in enumerate(sizes)]
        fields = {
            "format": 1,
            "problem": "workflow",
            "tick_s": 1,
            "network": {"k": k, "hosts": hosts, "bytes_per_tick": 1, "switch_watts": 50, "port_watts": 1},
            "host": {"cores": 1, "idle_watts": 10, "peak_watts": 20},
            "workflows": [{"id": "w", "release": 0, "deadline": 1, "tasks": tasks, "edges": []}],
        }
        solvers_agree(wattbound.load(fields), 0)


def test_transfers_between_pods_cost_what_the_evaluator_says():
    crossed = 0
    for instance, limit in drawn("workflow", 12):
        if sum(task.instances for flow in instance.workflows for task in flow.tasks) <= 4:
            network = dict(instance.network) | {"k": 4, "hosts": 5}
            narrow = instance.replace(network=network, host=dict(instance.host) | {"cores": 2})
            found = solvers_agree(narrow, limit)
            crossed += found.solution is not None and wattbound.check(narrow, found.solution).breakdown["ports"] > 0
    assert crossed


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("name", catalogue.NAMES)
def test_a_cutoff_hides_no_better_solution_and_is_never_passed(name, solver, monkeypatch):
    problem = without_a_start(catalogue.problem(name))
    solvable = ((*case, best) for case in drawn(name, 100) if 0 < (best := optimum(*case)) < math.inf)
    for instance, limit, best in [next(solvable) for _ in range(2)]:
        for share in (0.99, 1 - 1e-7, 1.001):
            monkeypatch.setattr(exact, "cutoff_of", lambda oracle, limit, cutoff=share * best: cutoff)
            oracle = OracleRun(Ledger(problem, instance, [limit]), Settings(60, solver=solver))
            drive([oracle], 60)
            assert min(share, 1) * best * (1 - 1e-6) <= oracle.ledger.lower(limit) <= best
            assert share < 1 or oracle.ledger.best(limit).objective == pytest.approx(best, rel=1e-6)


@pytest.mark.parametrize("solver", SOLVERS)
def test_a_solver_gets_the_searchs_solution_but_not_its_bound(solver):
    instance = wattbound.generate("dispatch", jobs=40)
    proved = wattbound.bound(instance)
    started = wattbound.bound(instance, solver=solver, effort=0.05)
    assert started.objective == proved.objective and started.status == "feasible" and started.certificate is None


def test_a_start_that_is_optimal_is_proved_by_the_solver():
    found = wattbound.bound(wattbound.generate("dvfs", tasks=8), solver="cpsat", effort=5)
    assert (found.status, found.proved_by) == ("optimal", "CP-SAT")
