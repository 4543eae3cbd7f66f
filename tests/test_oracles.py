"""Every problem's oracles, against known optima and against exhaustive search."""

import json
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from properties import optimum, tiny_cases
from support import ROOT, cases

import wattbound
from wattbound import catalogue
from wattbound.bench.agreement import SOLVERS, disagreements, tiny
from wattbound.formulations.dvfs.bounds.spells import Effort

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
        found = optimum(wattbound.load(case["instance"]), limit)
        assert found == pytest.approx(math.inf if case["optimum"] is None else case["optimum"], rel=1e-6)


@pytest.mark.parametrize("name", catalogue.NAMES)
@settings(max_examples=25)
@given(data=st.data())
def test_floor_bound_optimum_and_methods_are_in_order(name, data):
    assert list(disagreements(*data.draw(tiny_cases(name)))) == []


@pytest.mark.parametrize("line", (ROOT / "tests/faults/bounds/unlike-costs.jsonl").read_text().splitlines(), ids=len)
def test_costs_of_very_different_sizes_spoil_no_proof(line):
    case = json.loads(line)
    assert list(disagreements(wattbound.load(case["instance"]), case["service_limit"])) == []


# With these, a tiny instance takes the branches of a large one. The second set of each goes further still.
NO_EXACT_DISPATCH = {
    "dispatch.bounds.sorting.MAX_COUNTS": 0,
    "dispatch.bounds.transport.MAX_EFFORT": 0,
    "dispatch.auto.MAX_ENUMERATED": 0,
    "dispatch.auto.EXACT_JOBS": 0,
}
AS_IF_LARGE = {
    "batch": [
        {"batch.auto.EXACT_VARIABLES": 0},
        {"batch.bounds.pieces.PIECE_JOBS": 1, "batch.bounds.pieces.MARGIN_WINDOWS": 0.1},
    ],
    "dvfs": [
        {
            "dvfs.bounds.subsets.MAX_TASKS": 0,
            "dvfs.auto.EXACT_VARIABLES": 0,
            "dvfs.bounds.spells.SEARCH_EFFORT": Effort(labels=1000, comparisons=12),
        },
        {
            "dvfs.bounds.refinement.COARSE_ARCS": 0,
            "dvfs.bounds.refinement.MAX_ARCS": 25,
            "dvfs.bounds.column_generation.MAX_GROUP": 2,
            "dvfs.bounds.column_generation.MAX_TASKS": 3,
        },
    ],
    "provisioning": [{"provisioning.auto.EXACT_TICKS": 0}],
    "dispatch": [NO_EXACT_DISPATCH, {"dispatch.bounds.subgradient.MAX_TABLE": 0}],
    "two-stage": [NO_EXACT_DISPATCH, {"dispatch.bounds.subgradient.MAX_TABLE": 0}],
    "placement": [{"placement.auto.EXACT_VARIABLES": 0}, {"placement.bounds.migration.MAX_TABLE": 0}],
    "workflow": [{"workflow.auto.EXACT_VARIABLES": 0}, {"workflow.bounds.cases.MAX_ENTRIES": 2}],
    "priority": [
        {
            "priority.auto.EXACT_TASKS": 0,
            "priority.auto.ASSIGNMENT_TASKS": 0,
            "priority.bounds.multipliers.MAX_CUTS": 2,
        },
        {"priority.bounds.multipliers.MAX_ASSIGNMENTS": 0},
    ],
}


@pytest.mark.parametrize(("name", "sets"), [(n, k + 1) for n in catalogue.NAMES for k in range(len(AS_IF_LARGE[n]))])
def test_the_branches_for_large_instances_stay_below_the_optimum(name, sets, monkeypatch):
    for thresholds in AS_IF_LARGE[name][:sets]:
        for place, value in thresholds.items():
            monkeypatch.setattr(f"wattbound.formulations.{place}", value)
    above_the_floor = []

    @settings(max_examples=30)
    @given(tiny_cases(name))
    def holds(case):
        instance, limit = case
        result, best = (
            wattbound.bound(instance, service_limit=limit, time_limit=0.2),
            optimum(*case),
        )
        lower = math.inf if result.lower_bound is None else result.lower_bound
        assert lower <= best and best * (1 - 1e-9) <= (math.inf if result.objective is None else result.objective)
        if result.certificate:
            assert wattbound.check(instance, result.certificate).lower_bound <= best
        above_the_floor.append(result.floor is not None and 1.001 * result.floor < lower < math.inf)

    holds()
    assert any(above_the_floor)


def test_a_plain_bound_within_the_default_gap_does_not_end_an_exact_search():
    # With no multipliers, the bound on this instance is already 0.05% below the optimum.
    instance, limit = tiny(catalogue.problem("batch")).draw(np.random.default_rng(90))
    assert wattbound.bound(instance, service_limit=limit).status == "optimal"
