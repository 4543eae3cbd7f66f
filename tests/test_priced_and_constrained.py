"""Bounds with a price on lateness, and bounds on a model with added constraints."""

import pyomo.environ as pyo
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from properties import optimum, tiny_cases
from support import dvfs_fields, dvfs_instance

import wattbound
from wattbound import catalogue
from wattbound.core.settings import Settings
from wattbound.running.gaps import total_bound


@pytest.mark.parametrize("name", ["batch", "dvfs", "workflow"])
@settings(max_examples=15)
@given(data=st.data(), price=st.sampled_from([0, 0.01, 3, 500]))
def test_no_solution_has_a_total_below_the_total_bound(name, data, price):
    instance, _ = data.draw(tiny_cases(name))
    problem = catalogue.problem(name)
    bound = total_bound(problem, instance, price, Settings(0.4, by_effort=True))
    assert bound <= optimum(instance, 0) * (1 + 1e-9)
    for limit in (1, 4):
        if solution := wattbound.bound(instance, service_limit=limit, time_limit=0.1).solution:
            score = wattbound.check(instance, solution)
            assert bound <= score.objective + price * score.details["lateness_s"]


def test_a_price_ranks_the_rows(cli):
    command = "gap a.json --method eta+always-on --method eta+reactive --time-limit 1 --json --lateness-price"
    # Reactive boots for the task and is 20 s late. Always-on is on time, and wastes far more than 20 J.
    cheap, dear = (cli(f"{command} {price}", a=dvfs_fields((30, 12, 42))).rows for price in (1, 1e5))
    assert [rows[0]["method"] for rows in (cheap, dear)] == ["eta+reactive", "eta+always-on"]
    assert cheap[0]["total"] == pytest.approx(cheap[0]["objective"] + 20)
    assert cheap[0]["floor"] < cheap[0]["total_bound"] == cheap[1]["total_bound"] < dear[0]["total_bound"]


@pytest.mark.parametrize("solver", ["auto", "cpsat"])
def test_bound_takes_a_model_with_added_constraints(solver):
    model = wattbound.formulate(dvfs_instance((20, 12, 60))).model
    model.fast = pyo.Constraint(expr=sum(x for (_, level, _), x in model.run.items() if level == 0) == 0)
    found = wattbound.bound(model, solver=solver)
    assert (found.status, found.objective) == ("optimal", pytest.approx(20 * 110 + 12 * 174.1 + 10 * 90))
    model.never = pyo.Constraint(expr=sum(model.boot.values()) == 0)
    assert wattbound.bound(model, solver=solver).status == "infeasible"


def test_a_solution_keeps_the_starts_that_a_constraint_forced():
    instance = wattbound.generate("priority", tasks=2, seed=1)
    first = instance.tasks[0]
    least = wattbound.check(instance, wattbound.bound(instance, time_limit=1).solution).service
    model = wattbound.formulate(instance, service_limit=least + 9).model
    model.held = pyo.Constraint(
        expr=sum(x for (j, _, t), x in model.start.items() if j == 0 and t < first.arrival + 3) == 0
    )
    run = next(run for run in wattbound.bound(model).solution.tasks if run.id == first.id)
    assert run.start >= first.arrival + 3


def test_waste_that_no_solution_can_state_is_refused():
    task = {"id": "a", "ticks": 2, "instances": 1, "cores": 1, "chatty": False}
    flow = {"id": "w", "release": 0, "deadline": 6, "tasks": [task], "edges": []}
    instance = wattbound.generate("workflow", hosts=2).replace(workflows=[flow])
    model = wattbound.formulate(instance, service_limit=0).model
    model.wasteful = pyo.Constraint(expr=sum(model.awake.values()) >= 3)
    with pytest.raises(wattbound.InputError, match="cannot state"):
        wattbound.bound(model)
