import math
from itertools import islice

import numpy as np
import pyomo.environ as pyo
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from properties import generators, optimum, tiny_cases
from support import FAULTS, dvfs_instance

import wattbound
from wattbound import catalogue
from wattbound.core.ledger import Ledger
from wattbound.core.oracle_run import OracleRun
from wattbound.core.settings import Settings
from wattbound.core.warm_starts import WarmStarts
from wattbound.formulations.annealing import Cooling
from wattbound.formulations.driver import drive
from wattbound.formulations.dvfs.bounds import certificate, potential
from wattbound.formulations.dvfs.bounds.column_generation import find_prices
from wattbound.formulations.dvfs.bounds.dual_ascent import Ascent, Iterate, grid
from wattbound.formulations.dvfs.bounds.potential import Potential
from wattbound.formulations.dvfs.bounds.spells import Spells
from wattbound.formulations.dvfs.bounds.subsets import subset_bounds
from wattbound.formulations.dvfs.search.construction import first_plan
from wattbound.formulations.dvfs.search.routes import improve
from wattbound.formulations.solvers import highs
from wattbound.formulations.solvers.matrix import compile_model
from wattbound.problems.dvfs.demand import least_late, servers_needed
from wattbound.problems.dvfs.power import schedule


def ascended(instance, limit):
    ascent = Ascent(instance, Iterate.flat().on(grid(instance, 10**6)), limit, 1.0)
    return ascent.run(Cooling(100, 0.1), 1500, lambda: 0).potential


def confirmed(instance, limit, duals, spells=None):
    """What `check` makes of a certificate with these numbers, which claims next to nothing."""
    forged = certificate.certified_bound(instance, Potential.flat(), math.inf, 0).certificate.replace(
        service_limit=limit, lower_bound=-1e20, ticks=duals.ticks.tolist(), potential=duals.values, spells=spells
    )
    try:
        return wattbound.check(instance, forged).lower_bound
    except wattbound.InvalidAnswer:
        return -math.inf


@pytest.mark.parametrize(("gap", "spells"), [(58, 1), (59, 2)])
def test_short_gap_is_cheaper_idle_than_off(gap, spells):
    # 58 s idle costs 3,074 J; a shutdown and a boot cost 3,100 J.
    instance = dvfs_instance((20, 2, 22), (22 + gap, 2, 24 + gap))
    assert len(wattbound.bound(instance).solution.power) == spells


@given(tiny_cases("dvfs"), generators)
def test_no_potential_proves_too_much(case, rng):
    instance, limit = case
    best = optimum(instance, limit)
    good = ascended(instance, limit) if instance.tasks else Potential.flat()
    candidates = [(good.ticks, good.values + rng.normal(0, noise, len(good.ticks))) for noise in (0, 1, 30)]
    for size in (10, 300, 1e18):
        ticks = np.unique(rng.integers(0, 30, 8))
        candidates += [
            (ticks, rng.normal(0, size, len(ticks))),
            (ticks, size + np.sort(rng.normal(0, 300, len(ticks)))),
        ]
    assert max(confirmed(instance, limit, Potential(*duals)) for duals in candidates) <= best
    if best < math.inf:
        assert least_late(instance) <= limit and (limit > 0 or servers_needed(instance) <= instance.servers)


@pytest.mark.parametrize("changes", [{}, {"initially_on": 2}, {"off_watts": 7, "horizon": 1500}, {"servers": 2}])
def test_the_potential_reaches_the_linear_programme(changes):
    instance = wattbound.generate("dvfs", tasks=25, max_runtime=15, window=250, seed=2).replace(**changes)
    solver = highs.load(compile_model(wattbound.formulate(instance).model).matrices, relaxed=True)
    solver.run()
    assert potential.value(instance, ascended(instance, 0), 0) >= 0.998 * solver.getObjectiveValue()


@given(st.integers(0, 1000))
@settings(max_examples=40)
def test_annealing_keeps_schedules_valid(seed):
    rng = np.random.default_rng(seed)
    servers = int(rng.integers(1, 7))
    instance = wattbound.generate("dvfs", tasks=40, servers=servers, arrivals="bursty", seed=seed)
    instance = instance.replace(initially_on=rng.integers(0, servers + 1), shutdown={"ticks": seed % 3, "watts": 90})
    start, limit = first_plan(instance), seed % 4
    for plan in improve(instance, start, limit, rng, sweeps=3000, clock=lambda: 0):
        score = wattbound.check(instance, schedule(instance, plan.start, plan.level))
        assert (score.objective, score.service) == (pytest.approx(plan.cost), plan.late)
        assert plan.late <= max(limit, start.late)


def test_tampered_certificates_are_rejected():
    instance = dvfs_instance((20, 12, 40), (25, 12, 45))
    certificate = wattbound.bound(instance, certificate=True).certificate
    assert wattbound.check(instance, certificate).lower_bound == pytest.approx(certificate.lower_bound)
    for change in [
        {"lower_bound": certificate.lower_bound + 1},
        {"service_limit": 2},
        {"potential": [50 * value for value in certificate.potential], "spells": None},
        {"potential": certificate.potential[1:]},
        {"ticks": certificate.ticks[::-1]},
    ]:
        with pytest.raises(wattbound.InvalidAnswer):
            wattbound.check(instance, certificate.replace(**change))


def test_too_few_servers_are_proved_so_at_scale():
    # Three tasks of 10^6 ticks cannot share two servers within 1.4 × 10^6.
    instance = dvfs_instance(*[(20, 10**6, 20 + 1_400_000)] * 3)
    assert wattbound.bound(instance).status == "infeasible"


def test_users_can_add_constraints():
    formulation = wattbound.formulate(dvfs_instance((20, 12, 60)))
    model = formulation.model
    model.top_level = pyo.Constraint(expr=sum(run for (_, level, _), run in model.run.items() if level == 1) == 1)
    pyo.SolverFactory("appsi_highs").solve(model)
    assert formulation.decode().tasks[0].level == 1


@given(tiny_cases("dvfs", having="tasks"), st.sampled_from([1, 0.2, 0]), generators)
def test_no_spell_prices_prove_too_much(case, idle_share, rng):
    instance, limit = case
    best, duals, spells = optimum(instance, limit), ascended(instance, limit), Spells(instance, idle_share)
    start = spells.potential_prices(duals)
    found = [start, *(p.values for p, _ in islice(find_prices(spells, start, limit, lambda: 0), 100))][-1]
    for noise, grade in [(0, 1), (0, 4), (20, 1), (20, 3), (500, 2), (1e17, 1)]:
        prices = np.nan_to_num(found, posinf=0) + rng.normal(noise, noise, len(found))
        listed = {"idle_share": idle_share, "prices": prices, "grades": [grade] * len(found)}
        assert confirmed(instance, limit, duals, listed) <= best


@given(st.permutations(range(7)), st.floats(0, 2), st.integers(2, 4))
def test_no_order_of_levels_makes_a_tolerant_search_lose_a_spell(order, share, grade):
    # Each level is nearly dominated by another, so labels are dropped in long chains.
    instance = wattbound.load(FAULTS / "bounds/spell-instance.json")
    instance = instance.replace(levels=[instance.levels[k] for k in order])
    listed = {"idle_share": 1, "prices": [9100, 6000 + 300 * share], "grades": [grade] * 2}
    assert confirmed(instance, 0, Potential.flat(), listed) <= 15_100


def test_spells_charge_a_lone_task_its_whole_boot():
    # The potential lets a tenth of a server run it ten times over. Its own spell costs 3,100 + 18 × 88.9 J.
    instance = dvfs_instance((20, 12, 200))
    assert potential.value(instance, ascended(instance, 0), 0) < 2000
    certificate = wattbound.bound(instance, certificate=True, time_limit=120).certificate
    assert wattbound.check(instance, certificate).lower_bound == pytest.approx(4700.2)


@pytest.mark.parametrize("seed", range(6))
def test_spells_stay_below_the_exact_optimum_on_longer_days(seed):
    instance = wattbound.generate("dvfs", tasks=14, max_runtime=12, window=300, arrivals="bursty", seed=seed)
    spells = Spells(instance)
    *_, (last, _) = find_prices(spells, spells.potential_prices(Potential.flat()), 0, lambda: 0)
    exact = wattbound.bound(instance, solver="highs", time_limit=120).objective
    assert 0.9 * exact < last.lower_bound <= exact


@given(tiny_cases("dvfs", having="tasks"))
def test_subsets_bound_every_limit_and_are_exact_for_a_cold_roomy_cluster(case):
    instance, _ = case
    roomy = instance.replace(tasks=instance.tasks[:3], servers=3, initially_on=0, off_watts=0)
    for late, bound in enumerate(subset_bounds(instance, 1)):
        assert bound <= optimum(instance, late) * (1 + 1e-12)
    assert subset_bounds(roomy, 1) == pytest.approx([optimum(roomy, 0), optimum(roomy, 1)], abs=1e-6)


@given(st.integers(0, 53))
@settings(max_examples=30)
def test_stacking_is_optimal_where_each_task_has_one_way_to_be_on_time(seed):
    rng = np.random.default_rng(seed)
    tasks = [(int(a), int(w), int(a + w)) for a, w in zip(rng.integers(0, 14, 4), rng.integers(1, 4, 4), strict=True)]
    hardware = {
        "boot": {"ticks": seed % 3, "watts": 60},
        "shutdown": {"ticks": seed % 2 * 2, "watts": 90},
        "off_watts": seed,
    }
    instance = dvfs_instance(
        *tasks, servers=3, initially_on=3, horizon=17, levels=[{"mhz": 1, "watts": 99}], **hardware
    )
    assert (wattbound.bound(instance).objective or np.inf) == pytest.approx(optimum(instance, 0))


def bound_from(warm_starts, effort):
    ledger = Ledger(catalogue.problem("dvfs"), wattbound.load("dvfs-medium"), [0])
    drive([OracleRun(ledger, Settings(effort, by_effort=True), warm_starts)], effort)
    return ledger.lower(0)


def test_a_search_starts_from_the_duals_that_value_best():
    ticks = np.arange(0, 10**5, 1000)
    harmful = Iterate(ticks, 0.0 * ticks, 1000.0 * ticks)
    only_harmful = WarmStarts()
    only_harmful.keep(harmful)
    assert bound_from(only_harmful, 0.2) == pytest.approx(bound_from(WarmStarts(), 0.2), rel=1e-4)
    # With no time for a fine grid, the good duals still give their bound.
    good = bound_from(kept := WarmStarts(), 0.5)
    assert bound_from(WarmStarts(), 0.02) < 0.999 * good < bound_from(kept, 0.02)
