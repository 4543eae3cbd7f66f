import math

import numpy as np
import pytest
from hypothesis import given
from properties import generators, optimum, tiny_cases

import wattbound
from wattbound.formulations.priority.bounds.multipliers import find_end_duals, find_service_duals
from wattbound.formulations.priority.bounds.relaxation import EndDuals, Relaxation, ServiceDuals, kinds_of
from wattbound.formulations.priority.search.annealing import anneal

SLOW = {"cores": 1, "speed": 10, "busy_watts": 95, "idle_watts": 48, "price_per_s": 1}
FAST = SLOW | {"speed": 20, "price_per_s": 3}


def instance(*tasks, processors=(FAST, SLOW), objective="energy"):
    listed = [{"id": "abcdef"[k], "arrival": a, "length": size, "priority": p} for k, (a, size, p) in enumerate(tasks)]
    return {"problem": "priority", "tick_s": 1, "objective": objective, "processors": processors, "tasks": listed}


def solution(*runs):
    return {"tasks": [{"id": "ab"[k], "processor": p, "core": c, "start": s} for k, (p, c, s) in enumerate(runs)]}


def test_energy_cost_and_service():
    case = instance((0, 25, "high"), processors=[SLOW | {"cores": 2}])
    score = wattbound.check(case, solution((0, 1, 0)))
    assert (score.breakdown, score.service, score.details["completion_ticks"]) == (
        {"busy": 3 * 95, "idle": 3 * 48},
        9,
        3,
    )
    assert wattbound.check(case | {"objective": "cost", "tick_s": 2}, solution((0, 0, 4))).objective == 6


@pytest.mark.parametrize(
    ("runs", "message"),
    [
        ([(0, 0, 0), (0, 0, 1)], 'tasks "a" and "b" overlap'),
        ([(0, 0, 0), (1, 0, 0)], "before its arrival"),
        ([(0, 1, 0), (1, 0, 1)], "does not exist"),
        ([(2, 0, 0), (1, 0, 1)], "does not exist"),
    ],
)
def test_broken_schedules(runs, message):
    assert message in wattbound.check(instance((0, 40, "low"), (1, 40, "low")), solution(*runs)).violations[0]


@pytest.mark.parametrize(
    ("method", "runs"),
    [
        ("sequential", [(0, 0), (1, 1), (0, 5), (1, 5)]),
        ("min-turnaround", [(0, 0), (1, 1), (0, 5), (0, 7)]),
        ("min-cost", [(1, 0), (0, 1), (0, 3), (0, 5)]),
        # Only this one holds tasks back, so the later high priority overtakes the waiting low one.
        ("double-priority", [(1, 0), (0, 1), (0, 5), (0, 3)]),
    ],
)
def test_methods(method, runs):
    case = instance((0, 100, "low"), (1, 40, "low"), (2, 40, "low"), (3, 40, "high"))
    assert [(run.processor, run.start) for run in wattbound.run(case, method).solution.tasks] == runs


def test_the_threshold_keeps_a_second_core_idle_under_light_load():
    case = instance((0, 50, "low"), (0, 50, "low"), processors=[SLOW | {"cores": 2}])
    assert [run.start for run in wattbound.run(case, "double-priority").solution.tasks] == [0, 5]


def priced(case, limit, steps):
    relaxation = Relaxation(case, find_end_duals(case, limit), limit)
    found = find_service_duals(relaxation, limit, steps, lambda: 0) if limit < math.inf else ()
    return max([relaxation.value(ServiceDuals.none(kinds_of(case))).value, *(value for value, _ in found)])


@given(tiny_cases("priority", having="tasks"), generators)
def test_prices_stay_below_the_optimum(drawn, rng):
    (case, limit), best, kinds = drawn, optimum(*drawn) * (1 + 1e-14), len(kinds_of(drawn[0]).cores)
    assert priced(case, limit, 200) <= best
    for size in (0.1, 30, 1e18) if limit < math.inf else ():
        end = EndDuals(np.array([0, 2, 50]), size * rng.random((3, kinds)), size * rng.random(len(case.tasks)))
        service = ServiceDuals(size * rng.random(), np.array([0, 1, 3, 9]), size * rng.random((kinds, 3)))
        assert Relaxation(case, end, limit).value(service).value <= best


@pytest.mark.parametrize("objective", ["energy", "cost"])
def test_prices_and_annealing_meet_at_scale(objective):
    case = wattbound.generate("priority", tasks=100, processors=4, load=0.5, objective=objective)
    start = wattbound.run(case, "double-priority")
    better = wattbound.check(
        case, anneal(case, start.solution, start.service, 10**6, np.random.default_rng(0), lambda: 0)
    )
    bound = priced(case, start.service, 2000)
    assert better.service <= start.service and bound <= better.objective < min(start.objective, 1.04 * bound)
    assert priced(case, math.inf, 1) <= bound


def test_priorities_follow_the_share_of_the_requested_time(tmp_path):
    rows = [
        f"{k} {k} 0 {run} 1 -1 -1 1 {asked}" + " -1" * 9
        for k, (run, asked) in enumerate([(7, 10), (2, 10), (5, 10), (5, -1)])
    ]
    (tmp_path / "a.swf").write_text("\n".join(rows))
    tasks = wattbound.generate("priority", trace=tmp_path / "a.swf").tasks
    assert [task.priority for task in tasks] == ["high", "low", "medium", "medium"] and tasks[0].length == 77_000
