"""Inputs on which a bound was once false, each with its right value."""

from pathlib import Path

import numpy as np
import pytest
from support import FAULTS, dvfs_instance

import wattbound
from wattbound import catalogue
from wattbound.core.ledger import Ledger
from wattbound.formulations import exact
from wattbound.formulations.dvfs.bounds import certificate

BOUNDS = FAULTS / "bounds"


def files(name):
    return {kind: next(BOUNDS.glob(f"{name}-{kind}.json*"), None) for kind in ("instance", "solution", "certificate")}


@pytest.mark.parametrize(("name", "optimum"), [("spell", 15_100), ("rounding", 348_200)])
def test_a_false_certificate_is_rejected(name, optimum):
    instance, solution, claim = files(name).values()
    assert wattbound.check(instance, solution).objective == pytest.approx(optimum, rel=1e-12)
    with pytest.raises(wattbound.InvalidAnswer, match="but its numbers prove"):
        wattbound.check(instance, claim)
    assert certificate.value(wattbound.load(instance), wattbound.load(claim)) <= optimum


@pytest.mark.parametrize(
    ("name", "options", "optimum"),
    [
        ("prefix", {}, 2e8),
        ("small-costs", {"service_limit": 45, "solver": "pyomo:highs"}, 3.3e-7),
        ("small-costs", {"service_limit": 45, "solver": "highs"}, 3.3e-7),
        ("small-costs", {"service_limit": 45, "solver": "cpsat"}, 3.3e-7),
        ("speeds", {}, 143),
    ],
)
def test_the_true_optimum_is_proved(name, options, optimum):
    instance, solution, _ = files(name).values()
    result = wattbound.bound(instance, time_limit=120, **options)
    assert (result.status, result.objective) == ("optimal", pytest.approx(optimum, rel=1e-6))
    assert result.lower_bound <= wattbound.check(instance, solution).objective


@pytest.mark.parametrize("name", ["dvfs-small", "provisioning-small", str(BOUNDS / "fraction-instance.json")])
@pytest.mark.parametrize("command", ["bound", "gap", "export -o m.lp"])
def test_a_fractional_limit_on_a_count_is_bad_input(cli, command, name):
    result = cli(f"{command} {name} --service-limit 0.7")
    assert result.status == 2 and "must be a whole number" in result.err and not Path("m.lp").exists()


def test_a_fractional_limit_on_ticks_is_rounded_down():
    # The one task takes 1 tick at weight 1, so no limit below 1 can be met.
    assert wattbound.bound(files("speeds")["instance"], service_limit=0.7).status == "infeasible"
    assert wattbound.bound(files("speeds")["instance"], service_limit=1.7).objective == 143


def test_drops_beyond_what_a_float_can_count():
    # With no server on and no time to boot, all of 2⁵³ + 2 × 10¹¹ or so requests are dropped, and one fewer cannot be.
    ticks = 2**53 // 10**11 + 2
    instance = wattbound.generate("provisioning", window=5, servers=1).replace(
        load=[10**11] * ticks, initially_on=0, boot={"ticks": ticks, "watts": 150}
    )
    assert wattbound.bound(instance, service_limit=ticks * 10**11, certificate=True).status == "optimal"
    assert wattbound.bound(instance, service_limit=ticks * 10**11 - 1).status == "infeasible"


@pytest.mark.parametrize("solver", ["auto", "highs", "cpsat"])
def test_busy_watts_far_below_idle_cancel_no_bound_upwards(solver):
    # One core that is never idle: 3 ticks at a thousandth of a watt, though the model adds and subtracts 10¹² W.
    processor = {"cores": 1, "speed": 1, "busy_watts": 0.001, "idle_watts": 1e12 + 0.3, "price_per_s": 1}
    task = {"id": "a", "arrival": 0, "length": 3, "priority": "low"}
    instance = {"problem": "priority", "tick_s": 0.7, "objective": "energy", "processors": [processor], "tasks": [task]}
    for limit in (None, 3):
        result = wattbound.bound(instance, solver=solver, service_limit=limit, time_limit=60)
        assert result.lower_bound <= result.objective == pytest.approx(0.0021)


def test_a_solvers_solution_past_the_service_limit_prunes_nothing(monkeypatch):
    # On time, the task needs the level that draws 10⁶ W. Late, it is cheap, and a sloppy solver offers that first.
    levels = [{"mhz": 1000, "watts": 1}, {"mhz": 2000, "watts": 10**6}]
    free = {"ticks": 0, "watts": 0}
    instance = dvfs_instance((0, 1, 1), levels=levels, idle_watts=0, boot=free, shutdown=free, servers=1, horizon=0)
    problem, models, real = catalogue.problem("dvfs"), [], exact.back_end("highs")

    def sloppy(model, magnitude, seconds, listener):
        models.append(model)
        if len(models) == 1:
            real(model, magnitude, seconds, type(listener)(listener.solution, lambda bound: None))

    monkeypatch.setattr(exact, "back_end", lambda solver: sloppy)
    ledger = Ledger(problem, instance, [0])
    with_a_late_task = lambda instance, limit: problem.oracle.milp(instance, 1)  # noqa: E731
    exact.solve_model(
        ledger.offer, instance, 0, np.inf, milp=with_a_late_task, rules=problem.rules, solver="", magnitude=1
    )
    assert ledger.best(1).objective == 2 and len(models) == 1
