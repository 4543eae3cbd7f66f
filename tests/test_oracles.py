"""Every problem's oracles, against known optima and against exhaustive search."""

import math

import pytest
from support import cases

import wattbound
from wattbound import catalogue
from wattbound.bench.agreement import SOLVERS, disagreements, tiny

CASES = [pytest.param(c, id=f"{name}-{k}") for name in catalogue.NAMES for k, c in enumerate(cases(name))]


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("case", CASES)
def test_known_optimum(case, solver):
    result = wattbound.bound(case["instance"], service_limit=case["service_limit"], solver=solver, time_limit=120)
    if case["optimum"] is None:
        assert (result.status, result.lower_bound, result.objective) == ("infeasible", None, None)
    else:
        assert result.status == "optimal"
        assert result.objective == pytest.approx(case["optimum"], rel=1e-6)
        assert result.lower_bound <= result.objective


@pytest.mark.parametrize("name", catalogue.NAMES)
def test_exhaustive_search_finds_known_optima(name):
    for case in sorted(cases(name), key=lambda c: len(str(c)))[:4]:
        limit = math.inf if case["service_limit"] is None else case["service_limit"]
        found = tiny(catalogue.problem(name)).optimum(wattbound.load(case["instance"]), limit)
        assert found == pytest.approx(math.inf if case["optimum"] is None else case["optimum"], rel=1e-6)


@pytest.mark.parametrize("seed", range(25))
@pytest.mark.parametrize("name", catalogue.NAMES)
def test_floor_bound_optimum_and_methods_are_in_order(name, seed):
    assert list(disagreements(catalogue.problem(name), seed)) == []


@pytest.mark.parametrize(
    ("name", "seed"), [("provisioning", 584), ("dispatch", 152), ("dispatch", 532), ("dispatch", 686)]
)
def test_costs_of_very_different_sizes_spoil_no_proof(name, seed):
    assert list(disagreements(catalogue.problem(name), seed)) == []
