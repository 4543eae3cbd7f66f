"""Bringing your own scheduler."""

from pathlib import Path

import pytest
from support import ROOT, dvfs_fields, dvfs_instance

import wattbound
from wattbound import catalogue
from wattbound.heuristics.dvfs.simulator import Action

RUNS = "task,server,start,level\na,0,20,0\nb,0,96,1\nc,0,200,1\n"
THREE = dvfs_fields((20, 12, 60), (90, 2, 99), (200, 2, 210))


@pytest.mark.parametrize("name", catalogue.NAMES)
def test_any_problem_takes_a_function(name):
    instance, built_in = wattbound.generate(name), wattbound.methods(name)[0]["name"]

    def mine(instance, rng):
        return wattbound.run(instance, built_in).solution.model_dump()

    table = wattbound.gap(instance, [mine, built_in], time_limit=0.2)
    assert table.objective[0] == table.objective[1] and not table.online[0]


def test_an_online_policy_sees_only_the_present():
    seen = []

    def policy(view):
        seen.append((view.now, view.arrived, len(view.cluster.tasks)))
        return -int(view.idle.sum())

    instance = dvfs_instance((15, 12, 90), (42, 2, 90))
    [row] = wattbound.gap(instance, policy, time_limit=0.2).to_dict("records")
    assert row["online"] and row["objective"] == wattbound.run(instance, "eta+reactive").objective
    assert seen[:6] == [(0, 0, 0), (10, 0, 0), (20, 1, 0), (30, 1, 0), (40, 1, 0), (50, 2, 0)]


def test_a_class_is_a_policy_with_a_fresh_state_for_each_run():
    class BootsOnce:
        done = False

        def __call__(self, view, rng):
            first, self.done = not self.done, True
            return Action(switch=int(first), timeout=rng.integers(1, 9))

    first, second = (wattbound.run(dvfs_instance(), BootsOnce).solution for _ in range(2))
    assert first == second and [(spell.boot, spell.shutdown) for spell in first.power] == [(0, 30)]


@pytest.mark.parametrize(
    ("problem", "spec", "online"),
    [
        ("dvfs", "online_policy.py:one_spare@allocator=bfd", True),
        ("dvfs", "offline_method.py:one_server_each", False),
        ("provisioning", "online_policy.py:recent_peak@ticks=5", True),
    ],
)
def test_the_examples_run(problem, spec, online):
    [row] = wattbound.gap(wattbound.generate(problem), f"{ROOT}/examples/{spec}", time_limit=0.5).to_dict("records")
    assert (row["online"], row["error"]) == (online, None) and row["gap_max"] > 0


@pytest.mark.parametrize("answer", ["None", "0.5", "view.free_at.fill(0)"])
def test_a_policy_that_misbehaves_gets_an_error_row(cli, answer):
    Path("p.py").write_text(f"def policy(view):\n    return {answer}\n")
    result = cli("gap a.json --method p.py:policy --time-limit 0.2 --json", a=THREE)
    assert result.status == 1 and ("read-only" if "fill" in answer else "expected") in result.rows[0]["error"]


def test_an_installed_package_can_add_methods(cli, tmp_path, monkeypatch):
    (tmp_path / "plug-1.dist-info").mkdir()
    (tmp_path / "plug-1.dist-info/METADATA").write_text("Name: plug\nVersion: 1\n")
    (tmp_path / "plug-1.dist-info/entry_points.txt").write_text(
        "[wattbound.methods]\ndvfs.mine = plug:f\ndvfs.gone = absent:f\n"
    )
    (tmp_path / "plug.py").write_text("def f(view):\n    return 0\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert {"mine", "gone"} <= {row["name"] for row in cli("methods dvfs --json").rows}
    mine, gone = cli("gap a.json --method mine --method gone --time-limit 0.2 --json", a=THREE).rows
    assert mine["online"] and mine["objective"] > 0 and "cannot be imported" in gone["error"]


@pytest.mark.parametrize(
    "text", [RUNS, "\ufeffMy schedule\r\n\r\n" + RUNS.replace(",", ";").replace("task", "Task").replace("20;", "20,0;")]
)
def test_a_csv_gets_the_cheapest_spells(cli, caplog, text):
    Path("runs.csv").write_text(text)
    [row] = cli("gap a.json --solution runs.csv --time-limit 0.2 --json", a=THREE).rows
    # The gap of 58 ticks is spent idle, and that of 102 off.
    assert row["objective"] == pytest.approx(18 * 88.9 + 4 * 174.1 + 58 * 53 + 2 * 3100)
    assert "gets the cheapest ones" in caplog.text


@pytest.mark.parametrize(
    ("text", "status", "message"),
    [
        (RUNS.replace("96", "30"), 1, "before its arrival"),
        (RUNS.replace("96", "96.5"), 1, "fractional"),
        (RUNS.replace("96,1", "96,7"), 1, "the last level is 1"),
        (RUNS.replace("96", ""), 2, "line 3, start"),
        (RUNS.replace("server", "host"), 2, "has no header"),
    ],
)
def test_a_faulty_csv_is_explained(cli, text, status, message):
    Path("runs.csv").write_text(text)
    result = cli("check a.json runs.csv", a=THREE)
    assert result.status == status and message in result.err
