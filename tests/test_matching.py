"""Like is compared with like: each method against the best solution that serves no item worse."""

import math
from itertools import product
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from properties import optimum, tiny_cases
from support import dvfs_fields, dvfs_instance

import wattbound
from wattbound.core.errors import DoesNotApply
from wattbound.reporting import ranking, summary


def best_for_dvfs(instance, solution):
    work = {task.id: task.work for task in instance.tasks}
    ends = {run.id: run.start + instance.duration(work[run.id], run.level) for run in solution.tasks}
    return optimum(instance.replace(tasks=[t.replace(deadline=max(t.deadline, ends[t.id])) for t in instance.tasks]), 0)


def best_for_workflow(instance, solution):
    starts = {(run.workflow, run.id): run.start for run in solution.tasks}
    flows = [
        flow.replace(deadline=max([flow.deadline, *(starts[flow.id, task.id] + task.ticks for task in flow.tasks)]))
        for flow in instance.workflows
    ]
    return optimum(instance.replace(workflows=flows), 0)


def best_for_placement(instance, solution):
    """A VM that the method rejected may be placed or not."""
    servers = range(len(instance.servers))
    choices = [[*servers, *([None] if place.server is None else [])] for place in solution.vms]
    scores = (
        wattbound.check(
            instance, {"vms": [{"id": p.id, "server": s} for p, s in zip(solution.vms, homes, strict=True)]}
        )
        for homes in product(*choices)
    )
    return min(score.objective for score in scores if score.feasible)


NO_WORSE = {
    "dvfs": (best_for_dvfs, ["eta+reactive", "ff+always-on", "planner@patience_s=3"]),
    "workflow": (best_for_workflow, ["j-opt", "random-ff"]),
    "placement": (best_for_placement, ["mlf", "random"]),
}


@pytest.mark.parametrize("name", NO_WORSE)
@settings(max_examples=30)
@given(data=st.data())
def test_each_rows_bound_is_the_optimum_of_the_solutions_that_serve_no_item_worse(name, data):
    instance, (search, methods) = data.draw(tiny_cases(name))[0], NO_WORSE[name]
    if name == "placement":
        instance = instance.replace(vms=instance.vms[:5], servers=[s.replace(slots=1) for s in instance.servers])
    try:
        [found] = wattbound.comparisons(instance, methods, time_limit=240)
    except DoesNotApply:
        return
    for entry, row, solution in zip(found.entries, found.rows, found.best, strict=True):
        best = search(instance, entry.outcome.solution)
        assert (row["match"], row["status"], row["best"]) == ("items", "optimal", pytest.approx(best, rel=1e-6))
        assert best * (1 - 2e-6) <= row["lower_bound"] <= best
        assert wattbound.check(instance, solution).service <= row["service"]


# Task a cannot be on time on a cold cluster. Run at once, it takes a spell of its own; a day later, it can share b's.
LONE = dvfs_fields((0, 2, 5), (86_400, 2, 86_500), horizon=90_000)


def test_a_late_task_may_not_be_later_than_under_the_method():
    [items], [total] = (wattbound.gap(LONE, "eta+reactive", match=m).to_dict("records") for m in ("items", "total"))
    # Each task costs 3 × 88.9 J at the low level, and a 2 × 174.1 J at the top one; a spell costs 3,100 J.
    assert items["best"] == pytest.approx(2 * 174.1 + 3 * 88.9 + 2 * 3100)
    assert total["best"] == pytest.approx(2 * 3 * 88.9 + 3100)
    assert (items["match"], total["match"], items["lateness_s"], items["max_lateness_s"]) == ("items", "total", 17, 17)


def test_excess_does_not_depend_on_the_matching():
    items, total = (wattbound.gap("dvfs-small", "eta+reactive", match=m).excess[0] for m in ("items", "total"))
    assert items == pytest.approx(total, abs=1e-5)


@pytest.mark.parametrize("name", ["provisioning-small", "priority-small"])
def test_a_problem_with_no_items_is_matched_by_its_total(name):
    method = wattbound.methods(name.split("-")[0])[2]["name"]
    [row] = wattbound.gap(name, method, time_limit=1).to_dict("records")
    assert row["match"] == "total"
    assert wattbound.bound(name, match=method, time_limit=1).service_limit == row["service"]


def test_bound_matches_a_method_or_a_file_and_check_confirms_it(cli):
    cli("run a.json --method eta+reactive -o eta.json", a=LONE)
    for match in ("eta+reactive", "eta.json"):
        [found] = cli(f"bound a.json --match {match} -o best.json --certificate c.json --json").rows
        assert (found["match"], found["service"], found["objective"]) == (match, 1, pytest.approx(6814.9))
        assert cli("check a.json best.json --json").rows[0]["lateness_s"] == 17
        assert cli("check a.json c.json --json").rows[0]["lower_bound"] == pytest.approx(6814.9)
    proof = wattbound.load("c.json")
    later = proof.matched_to | {"power": []}
    for forged in (later, wattbound.bound("a.json", service_limit=1).solution.model_dump()):
        with pytest.raises(wattbound.InvalidAnswer):
            wattbound.check("a.json", proof.replace(matched_to=forged))
    assert "Leave out one" in cli("bound a.json --match eta.json --service-limit 1").err


def test_a_matched_placement_is_returned_with_its_rejections():
    instance = wattbound.generate("placement", servers=1, vms=43)
    result = wattbound.bound(instance, match="mlf")
    assert (result.service, wattbound.check(instance, result.solution).objective) == (3, result.objective)


def test_a_solution_that_ends_past_the_last_tick_gets_an_error_row():
    far = {"tasks": [{"id": "a", "server": 0, "start": 10**12, "level": 0}]}
    assert "--match total" in wattbound.gap(dvfs_instance((20, 12, 60)), solutions=far).error[0]


def one_server(instance, rng):
    """Everything late, back to back, at the cheapest level: it wastes nothing."""
    start, runs = 10**6, []
    for task in instance.tasks:
        runs.append({"id": task.id, "server": 0, "start": start, "level": 2})
        start += instance.duration(task.work, 2)
    return {"tasks": runs}


def test_running_everything_late_is_not_called_the_best(tmp_path):
    [found] = wattbound.comparisons("dvfs-small", [one_server, "eta+reactive"], time_limit=60)
    lazy, eta = found.rows
    assert lazy["gap_min"] < eta["gap_min"] and lazy["objective"] < eta["objective"]
    wattbound.report([found], tmp_path / "r.html")
    page = Path(tmp_path / "r.html").read_text()
    assert "None is best in every respect: each of one_server (offline) and eta+reactive gives up" in page
    [pair] = summary.paired(pd.DataFrame(found.rows))
    assert (pair["wins"], pair["losses"], pair["trade_offs"]) == (0, 0, 1)


def test_a_method_beats_another_only_if_it_is_no_worse_on_every_instance():
    rows = [("a", "x", 9, 1, 5), ("a", "y", 9, 1, 5), ("b", "x", 10, 1, 5), ("b", "y", 10, 1, 6)]
    table = pd.DataFrame(rows, columns=["method", "instance", "objective", "service", "lateness_s"])
    assert ranking.best_of_all(table) == ranking.unbeaten(table) == ["a"]
    table.loc[1, "lateness_s"] = 7
    assert (ranking.best_of_all(table), ranking.unbeaten(table)) == ([], ["a", "b"])
    table.loc[1, "objective"] = math.nan
    assert ranking.best_of_all(table) == []
