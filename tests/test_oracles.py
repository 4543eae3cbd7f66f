"""Every problem's oracles, against known optima and against exhaustive search."""

import json
import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from properties import optimum, tiny_cases
from support import ROOT, bound_with, cases

import wattbound
from wattbound import catalogue
from wattbound.bench.agreement import SOLVERS, disagreements, tiny, without_a_start
from wattbound.core.settings import Settings
from wattbound.formulations.batch.parameters import Parameters as BatchParameters
from wattbound.formulations.dispatch.parameters import Parameters as DispatchParameters
from wattbound.formulations.dvfs.bounds.spells import LabelLimits
from wattbound.formulations.dvfs.parameters import Parameters as DvfsParameters
from wattbound.formulations.placement.parameters import Parameters as PlacementParameters
from wattbound.formulations.priority.parameters import Parameters as PriorityParameters
from wattbound.formulations.provisioning.parameters import Parameters as ProvisioningParameters
from wattbound.formulations.workflow.parameters import Parameters as WorkflowParameters
from wattbound.running.bounding import find_bound
from wattbound.running.matching import common_target

CASES = [pytest.param(c, id=f"{name}-{k}") for name in catalogue.NAMES for k, c in enumerate(cases(name))]


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("case", CASES)
def test_known_optimum(case, solver):
    instance = wattbound.load(case["instance"])
    problem = without_a_start(catalogue.problem(instance.problem))
    target = common_target(problem, instance, case["service_limit"])
    result = find_bound(problem, instance, target, Settings(120, solver=solver))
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
LARGE_DISPATCH = DispatchParameters(sorting_counts=0, transport_steps=0, enumerated=0, exact_jobs=0)
LARGE_DVFS = DvfsParameters(subset_tasks=0, exact_variables=0, label_limits=LabelLimits(labels=1000, comparisons=12))
LARGE_PRIORITY = PriorityParameters(exact_tasks=0, assignment_tasks=0, lp_cuts=2)
AS_IF_LARGE = [
    ("batch", BatchParameters(exact_variables=0)),
    ("batch", BatchParameters(exact_variables=0, least_jobs=0, piece_jobs=1, margin_windows=0.1, chunk_tasks=2)),
    ("dvfs", LARGE_DVFS),
    ("dvfs", replace(LARGE_DVFS, coarse_arcs=0, max_arcs=25, spell_group=2, spell_tasks=3)),
    ("provisioning", ProvisioningParameters(exact_ticks=0)),
    ("dispatch", LARGE_DISPATCH),
    ("dispatch", replace(LARGE_DISPATCH, price_cells=0)),
    ("two-stage", LARGE_DISPATCH),
    ("two-stage", replace(LARGE_DISPATCH, price_cells=0)),
    ("placement", PlacementParameters(exact_variables=0)),
    ("placement", PlacementParameters(exact_variables=0, rejection_cells=0)),
    ("workflow", WorkflowParameters(compact_units=0, exact_variables=0, rebuilding_tasks=0)),
    ("workflow", WorkflowParameters(compact_units=0, exact_variables=0, entries=2)),
    ("priority", LARGE_PRIORITY),
    ("priority", replace(LARGE_PRIORITY, lp_assignments=0)),
]
BRIEFLY = Settings(0.2, by_effort=True)


@pytest.mark.parametrize(("name", "parameters"), AS_IF_LARGE)
def test_the_branches_for_large_instances_stay_below_the_optimum(name, parameters):
    stays_below_the_optimum(name, lambda instance, limit: bound_with(parameters, instance, BRIEFLY, limit))


def stays_below_the_optimum(name, search):
    above_the_floor = []

    @settings(max_examples=30)
    @given(tiny_cases(name))
    def holds(case):
        instance, limit = case
        result = search(instance, limit)
        best = optimum(instance, limit)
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
