import math
from itertools import islice

import pytest
from hypothesis import given
from properties import generators, optimum, tiny_cases

import wattbound
from wattbound.formulations.placement.bounds.migration import Migration, power_table
from wattbound.formulations.placement.bounds.turnover import Turnover
from wattbound.problems.placement import unavoidable_rejections
from wattbound.problems.spread import least_watts

SERVER = {"slots": 2, "static_watts": 0.2, "knee": 0.5, "alpha": 1, "beta": 8}


def instance(*lives, servers=(SERVER, SERVER)):
    vms = [{"id": f"v{k}", "start": a, "end": b} for k, (a, b) in enumerate(lives)]
    return {"problem": "placement", "tick_s": 2, "servers": servers, "vms": vms}


def placed(*servers):
    return {"vms": [{"id": f"v{k}", "server": server} for k, server in enumerate(servers)]}


def test_energy_follows_the_count_tick_by_tick():
    # One VM during [0, 2) and [3, 5) draws 0.2 + 0.5 W; two during [2, 3) add 8 × 0.5² = 2 W.
    score = wattbound.check(instance((0, 3), (2, 5), (0, 9)), placed(0, 0, None))
    assert (score.breakdown, score.service) == (pytest.approx({"static": 2 * 1.0, "dynamic": 2 * 4.5}), 1)


def test_a_slot_is_free_again_at_its_vms_end():
    assert wattbound.check(instance((0, 3), (0, 2), (2, 4)), placed(0, 0, 0)).feasible
    assert "holds 3 VMs at tick 1" in wattbound.check(instance((0, 3), (0, 2), (1, 4)), placed(0, 0, 0)).violations[0]


@pytest.mark.parametrize(
    ("method", "servers"), [("round-robin", [0, 1, 0, 1, 1]), ("mlf", [0, 1, 1, 1, 0]), ("ferpts", [1, 1, 1, 0, 1])]
)
def test_placers(method, servers):
    case = instance(*[(0, 1)] * 5, servers=[SERVER, SERVER | {"slots": 6}])
    assert [vm.server for vm in wattbound.run(case, method).solution.vms] == servers


@given(tiny_cases("placement", having="vms"))
def test_migration_bound_and_rejection_count_are_valid(drawn):
    case, _ = drawn
    for limit in range(3):
        best = optimum(case, limit)
        assert (unavoidable_rejections(case).sum() > limit) == (best == math.inf)
        if best < math.inf:
            relaxation = Migration(case, least_watts(case.servers, len(case.vms)), limit)
            assert max(map(relaxation.value, [relaxation.find_price(10**6), 0.01, 3, 1e18])) <= best * (1 + 1e-14)


@given(tiny_cases("placement", having="vms"), generators)
def test_the_turnover_bound_is_valid_at_any_prices(drawn, rng):
    case, limit = drawn
    relaxation, best = Turnover(case, limit), optimum(case, limit)
    *_, (_, found) = islice(relaxation.find_prices(power_table(case), lambda: 0), 3)
    for noise in (0, 0.1, 1e15):
        assert relaxation.value(found + noise * rng.normal(size=found.shape)).joules <= best * (1 + 1e-14)


def test_the_turnover_bound_sees_that_vms_stay_where_they_are():
    # The small server draws 1 W with its one VM, and the large one 2 W with one or two. Migration would move the long
    # VM from the small server to the large one and back: 1 + 2 + 1 = 4 for ticks of 2 s. It stays, for 1 + 3 + 1.
    small, large = ({"slots": n, "static_watts": n, "knee": 1, "alpha": 0, "beta": 0} for n in (1, 2))
    case = wattbound.load(instance((0, 3), (1, 2), servers=[small, large]))
    assert Migration(case, power_table(case), 0).value(0) == pytest.approx(2 * 4)
    *_, (proved, _) = Turnover(case, 0).find_prices(power_table(case), lambda: 0)
    assert 2 * 4.9 < proved <= optimum(case, 0) == 2 * 5
