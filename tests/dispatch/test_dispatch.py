import math
from itertools import islice, product

import numpy as np
import pytest
from hypothesis import given
from properties import generators, optimum, tiny_cases

import wattbound
from wattbound.bench.tiny import dispatch as tiny
from wattbound.core.timing import now
from wattbound.formulations.dispatch import cpsat
from wattbound.formulations.dispatch.bounds import relaxation, sorting, subgradient
from wattbound.formulations.dispatch.search.annealing import anneal
from wattbound.heuristics.two_stage import repaired
from wattbound.problems import assignments, dispatch
from wattbound.problems.spread import costs_with_power

CENTER = {"cycles_per_s": 1.5e15, "run_watts": 1e5, "bits_per_s": 250e6, "link_watts": 0.2}
JOB = {"id": "j0", "bytes": 10**8, "cycles": 33 * 10**9}
ONE = {"problem": "dispatch", "delay_weight": 0.5, "energy_weight": 0.5, "centers": [CENTER], "jobs": [JOB]}
SERVER = {"slots": 4, "static_watts": 0.2, "knee": 0.5, "alpha": 1, "beta": 8}
STAGED = ONE | {
    "problem": "two-stage",
    "power_weight": 10,
    "centers": [CENTER | {"servers": [SERVER, SERVER]}],
    "jobs": [JOB | {"vms": 5}],
}


def test_sharing_a_centre_doubles_each_jobs_delay_and_energy():
    # Alone, a job takes 3.200022 s and 2.84 J.
    both = ONE | {"jobs": [JOB, JOB | {"id": "j1"}]}
    assert wattbound.run(ONE, "round-robin").objective == pytest.approx(3.020011)
    assert wattbound.run(both, "round-robin").breakdown == pytest.approx({"delay": 3.200022, "energy": 2 * 2.84})


@pytest.mark.parametrize(
    ("center", "vms", "message"),
    [
        (1, [[3, 2]], "the last centre is 0"),
        (0, [[3, 1]], "centre 0 places 4 VMs, but its jobs need 5"),
        (0, [[5, 0]], "server 0 of centre 0 holds 5 VMs"),
        (0, [[5]], "one list per centre"),
    ],
)
def test_broken_two_stage_solutions(center, vms, message):
    assert message in wattbound.check(STAGED, {"jobs": [{"id": "j0", "center": center}], "vms": vms}).violations[0]


def test_two_stage_adds_the_servers_power():
    # Three VMs draw 0.2 + 0.5 + 8 × 0.25² = 1.2 W, and two 0.7 W.
    assert wattbound.bound(STAGED).objective == pytest.approx(3.020011 + 10 * 1.9)


def test_repair_moves_the_smaller_job_out_of_a_full_centre():
    jobs = [JOB | {"id": f"j{vms}", "vms": vms} for vms in (3, 6, 2)]
    instance = wattbound.load(STAGED | {"centers": STAGED["centers"] * 2, "jobs": jobs})
    assert repaired(instance, np.zeros(3, int)).tolist() == [1, 0, 0]


@pytest.mark.parametrize("seed", range(40))
def test_sorting_matches_enumeration(seed):
    centers, weight = 2 + seed % 3, [0, 0.5, 0.9, 0.99, 1][seed % 5]
    instance = wattbound.generate("dispatch", jobs=8, centers=centers, delay_weight=weight, seed=seed)
    found = dispatch.score(instance, sorting.optimum(instance)).objective
    assert found == pytest.approx(wattbound.run(instance, "enumerate").objective, rel=1e-12)


@given(tiny_cases("two-stage", having="jobs"), generators)
def test_prices_stay_below_the_optimum(case, rng):
    best, costs = optimum(*case), costs_with_power(case[0])
    for target in (best, 2 * best + 1) if best < np.inf else ():
        for ranges in islice(subgradient.find_ranges(costs, lambda t=target: t, lambda: False), 6):
            assert ranges[0].bound <= best * (1 + 1e-14)
    for size in (1, 1e3, 1e18):
        assert relaxation.value(costs, size * rng.normal(1, 1, sum(costs.delay.shape)), np.inf).value <= best


@pytest.mark.parametrize("seed", range(5))
def test_annealing_reaches_the_optimum(seed):
    instance = wattbound.generate("dispatch", jobs=20, seed=seed)
    costs = dispatch.weighted_costs(instance)
    center = anneal(costs, np.zeros(20, np.int64), 200_000, np.random.default_rng(seed), lambda: 0)
    assert assignments.costs(instance, center) == pytest.approx(wattbound.bound(instance).objective, rel=1e-3)


@pytest.mark.parametrize("seed", range(5))
def test_front_is_exact_and_the_swarm_never_passes_it(seed):
    instance = wattbound.generate("dispatch", jobs=6, seed=seed)
    aims = [instance.replace(delay_weight=w, energy_weight=1 - w) for w in (1, 0)]
    points = np.array([[tiny.cost(aim, choice) for aim in aims] for choice in product(range(3), repeat=6)])
    expected = {tuple(p.round(6)) for p in points if not ((points <= p).all(1) & (points < p - 1e-9).any(1)).any()}
    rows = wattbound.front(instance)
    assert {(round(r["delay_s"], 6), round(r["energy_joules"], 6)) for r in rows if r["source"] == "exact"} == expected
    assert min(row["energy_gap"] for row in rows if row["source"] == "mopso") > -1e-12


def test_enumeration_refuses_what_it_cannot_finish(cli):
    cli("generate dispatch --jobs 30 -o a.json")
    assert "can be enumerated" in cli("run a.json --method enumerate").err
    assert [row["method"] for row in cli("gap a.json --json").rows] == ["random", "round-robin", "mopso"]


@pytest.mark.parametrize("seed", [87, 232, 350, 662])
def test_cpsat_keeps_the_optimum_where_coefficients_pass_32_bits(seed):
    instance, limit = tiny.draw(np.random.default_rng(seed))
    emitted = []
    cpsat.solve(emitted.append, instance, limit, now() + 30, math.inf)
    bound = max(item for item in emitted if isinstance(item, float))
    assert bound == pytest.approx(tiny.optimum(instance, limit), rel=1e-6)
