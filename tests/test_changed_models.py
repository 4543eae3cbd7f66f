"""`bound` on a model that its user has changed: constraints, clones, relaxed integers and objectives."""

import math

import pyomo.environ as pyo
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from properties import tiny_cases
from support import FAULTS, dvfs_instance

import wattbound
from wattbound import catalogue
from wattbound.bench.agreement import tiny
from wattbound.bench.tiny.bans import Ban

stretches = st.builds(lambda begin, length: range(begin, begin + length), st.integers(0, 12), st.integers(0, 25))


def forbid(model, variables):
    model.add_component(f"ban{len(model.component_map())}", rows := pyo.ConstraintList())
    for variable in variables:
        rows.add(variable == 0)


def banned_variables(model, ban):
    """The ban, in the component names that each problem's page gives."""
    name = model.name
    if name in ("batch", "dvfs", "provisioning"):
        for switches, ticks in ((model.boot, ban.boots), (model.shutdown, ban.shutdowns)):
            yield from (x for index, x in switches.items() if (index[-1] if name == "batch" else index) in ticks)
    if name in ("batch", "dvfs"):
        yield from (x for (job, *_, level, start), x in model.run.items() if ban.forbids(job, start, level))
    elif name == "workflow":
        yield from (x for (task, start, host), x in model.put.items() if ban.forbids(task, start, host))
    elif name == "priority":
        yield from (x for (task, _, start), x in model.start.items() if ban.forbids(task, start))
    elif name == "placement":
        yield from (x for (vm, server), x in model.place.items() if ban.forbids(vm, choice=server))
    elif name != "provisioning":
        yield from (x for (job, center, _), x in model.assign.items() if ban.forbids(job, choice=center))


@pytest.mark.parametrize("name", catalogue.NAMES)
@settings(max_examples=25)
@given(data=st.data())
def test_added_constraints_never_give_a_false_proof(name, data):
    instance, limit = data.draw(tiny_cases(name))
    switches = st.just(range(0)) | stretches
    ban = data.draw(st.builds(Ban, st.integers(0, 1), stretches, st.integers(-1, 1), switches, switches))
    formulation = wattbound.formulate(instance, service_limit=limit)
    if name == "priority" and formulation.model.component("start") is None:
        ban = Ban()
    else:
        forbid(formulation.model, list(banned_variables(formulation.model, ban)))
    found = wattbound.bound(formulation, time_limit=20)
    optimum = tiny(catalogue.problem(name)).optimum(instance, limit, ban)
    assert (math.inf if found.lower_bound is None else found.lower_bound) <= optimum
    if found.status == "optimal":
        assert found.objective == pytest.approx(optimum, rel=1e-5)
    if name != "dvfs":
        assert found.status == ("optimal" if optimum < math.inf else "infeasible")


@pytest.mark.parametrize(
    ("name", "component", "ticks", "cost"), [("batch", "run", range(2, 6), 48), ("wf", "start", range(2), 788)]
)
def test_work_may_wait_until_maintenance_is_over(name, component, ticks, cost):
    path = FAULTS / "bounds" / f"{name}-maintenance.json"
    assert wattbound.check(path, path.with_suffix(".witness.json")).objective == pytest.approx(cost)
    model = wattbound.formulate(path, service_limit=0).model
    forbid(model, [x for index, x in model.component(component).items() if index[-1] in ticks])
    found = wattbound.bound(model)
    assert (found.status, found.objective) == ("optimal", pytest.approx(cost))


def test_a_model_that_lacks_solutions_proves_nothing_of_its_own(caplog):
    # The task may be late by any amount, so it can wait until every start in the model has passed.
    model = wattbound.formulate(dvfs_instance((20, 12, 60)), service_limit=1).model
    forbid(model, model.run.values())
    found = wattbound.bound(model)
    assert (found.status, found.proved_by) == ("bounded", "a search without your constraints")
    assert "does not hold every solution" in caplog.text


def test_a_server_may_stay_on_past_the_model():
    model = wattbound.formulate(dvfs_instance((20, 12, 60)), service_limit=0).model
    forbid(model, model.shutdown.values())
    assert wattbound.bound(model).status == "bounded"


def test_a_clone_is_a_model_of_its_own():
    model = wattbound.formulate(FAULTS / "python" / "model-clone.json", service_limit=0).model
    twin = model.clone()
    forbid(twin, [x for index, x in twin.run.items() if index[-1] > 0])
    changed, plain = wattbound.bound(twin), wattbound.bound(model)
    assert {run.start for run in changed.solution.jobs} == {0}
    assert plain.status == changed.status == "optimal" and plain.objective < changed.objective


def test_relaxed_integers_give_the_relaxations_bound():
    model = wattbound.formulate("dvfs-small", service_limit=0).model
    exact = wattbound.bound(model.clone())
    pyo.TransformationFactory("core.relax_integer_vars").apply_to(model)
    relaxed = wattbound.bound(model)
    assert (exact.subject, relaxed.subject) == ("the objective", "the relaxation")
    assert exact.floor < relaxed.lower_bound <= exact.objective


def test_an_objective_of_ones_own_is_bounded():
    # Two tasks that overlap need two boots.
    model = wattbound.formulate(dvfs_instance((20, 12, 32), (25, 12, 37)), service_limit=0).model
    model.objective.deactivate()
    model.boots = pyo.Objective(expr=sum(model.boot.values()))
    found = wattbound.bound(model)
    assert (found.subject, found.status, found.objective, found.floor) == ("your objective", "optimal", 2, None)
    model.boots.sense = pyo.maximize
    with pytest.raises(wattbound.InputError, match="negative"):
        wattbound.bound(model)


@pytest.mark.parametrize("solver", ["highs", "cpsat"])
def test_a_task_that_must_use_a_host_runs_there(solver):
    model = wattbound.formulate(wattbound.generate("workflow", tasks=3, seed=1), service_limit=0).model
    model.there = pyo.Constraint(expr=model.uses[0, 3] + model.uses[1, 1] >= 2)
    runs = wattbound.bound(model, solver=solver).solution.tasks
    assert 3 in runs[0].hosts and 1 in runs[1].hosts
