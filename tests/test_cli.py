"""The commands, their output and their exit statuses."""

import json
import subprocess
import sys
from pathlib import Path

import highspy
import pandas as pd
import pytest
from support import dvfs_fields

import wattbound

GOOD = dvfs_fields((20, 12, 60))
TEXT = json.dumps(GOOD)
SOLUTION = {
    "format": 1,
    "problem": "dvfs",
    "tasks": [{"id": "a", "server": 0, "start": 20, "level": 0}],
    "power": [{"server": 0, "boot": 0, "shutdown": 38}],
}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TEXT[:-9], "not valid JSON"),
        ("", "not valid JSON"),
        ("[]", "one JSON object"),
        ("[" * 100_000, "nested too deeply"),
        (TEXT.replace('"period": 10, ', ""), "period: this field is missing"),
        (TEXT.replace('"period"', '"perod"'), "perod: unknown field"),
        (TEXT.replace('"period": 10', '"period": 10, "period": 5'), '"period" twice'),
        (TEXT.replace('"format": 1', '"format": 2'), "Upgrade"),
        (TEXT.replace('"dvfs"', '"dfvs"'), 'Did you mean "dvfs"'),
        (TEXT.replace("88.9", "NaN"), "levels[0].watts: should be a finite number"),
        (TEXT.replace('"work": 12', '"work": -12'), 'tasks[0].work ("a"): should be greater'),
        (TEXT.replace('"work": 12', '"work": true'), "expected a number"),
        (TEXT.replace('"deadline": 60', '"deadline": 6'), 'tasks[0] ("a"): deadline 6 is before arrival 20'),
        (json.dumps(GOOD | {"tasks": GOOD["tasks"] * 2}), 'id "a" repeats tasks[0]'),
        (json.dumps(GOOD | {"initially_on": 3}), "more than the 2 servers"),
        (json.dumps(SOLUTION), "Give the instance first"),
    ],
    ids=lambda value: value[-30:],
)
def test_bad_instance_gets_one_message_and_loses_nothing(cli, text, message):
    result = cli("bound bad.json -o out.json", bad=text, out="precious")
    assert (result.status, result.out) == (2, "")
    assert result.err.startswith("bad.json: ") and message in result.err and result.err.count("\n") == 1
    assert Path("out.json").read_text() == "precious"


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("run a.json --method eta", "Choose from: eta+always-on"),
        ("run a.json --method eta+reactive -o a.json", "already uses that file"),
        ("run a.json --method eta+reactive -o nowhere/s.json", "missing or read-only"),
        ("run missing.json --method eta+reactive", "cannot be read"),
        ("bound a.json --solver glpk", 'no solver "glpk"'),
        ("bound a.json --time-limit 0", "--time-limit"),
        ("bound a.json --service-limit nan", "--service-limit"),
        ("bound a.json --solver highs --certificate c.json", "makes no certificate"),
        ("check a.json a.json", "this is an instance"),
        ("export a.json -o model.txt", ".mps or .lp"),
        ("generate dvfs --tasks -1 -o b.json", "tasks"),
        ("generate dvfs --seed -1 -o b.json", "--seed"),
    ],
)
def test_bad_options_exit_2(cli, command, message):
    result = cli(command, a=GOOD)
    assert result.status == 2 and message in result.err
    assert Path("a.json").read_text() == TEXT


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"tasks": [{"id": "z", "server": 0, "start": 20, "level": 0}]}, "another instance"),
        ({"tasks": [{"id": "a", "server": 0, "start": 20.5, "level": 0}]}, "fractional"),
        ({"tasks": [{"id": "a", "server": -1, "start": 20, "level": 0}]}, "greater than or equal to 0"),
        ({"problem": "placement"}, "for the problem placement"),
    ],
)
def test_invalid_solution_exits_1(cli, change, message):
    result = cli("check a.json s.json --json", a=GOOD, s=SOLUTION | change)
    assert result.status == 1 and message in result.err and result.err.count("\n") == 1
    assert (result.rows[0]["feasible"], result.rows[0]["objective"]) == (False, None)


def test_bound_writes_what_check_confirms(cli):
    [found] = cli("bound a.json -o s.json.gz --certificate c.json --json", a=GOOD).rows
    assert (found["status"], found["objective"], found["floor"]) == pytest.approx(("optimal", 4700.2, 1600.2))
    assert cli("check a.json s.json.gz --json").rows[0]["objective"] == found["objective"]
    assert found["floor"] < cli("check a.json c.json --json").rows[0]["lower_bound"] <= 4700.2
    assert "another instance" in cli("check b.json c.json", b=GOOD | {"servers": 3}).err


def test_infeasibility_is_an_answer(cli):
    result = cli("bound a.json -o s.json --json", a=dvfs_fields((0, 12, 15)), s="precious")
    assert (result.status, result.rows[0]["status"], result.rows[0]["lower_bound"]) == (0, "infeasible", None)
    assert Path("s.json").read_text() == "precious"


def test_gap_measures_methods_solutions_and_users_functions(cli):
    Path("mine.py").write_text(f"def best(instance, rng):\n    print('noise')\n    return {SOLUTION}\n")
    command = "gap a.json --method eta+reactive --method mine.py:best --solution =s.json --json --csv t.csv"
    eta, mine, given = cli(command, a=GOOD, **{"=s": SOLUTION}).rows
    # ETA boots at 20 and runs [40, 58); the next decision is at 60, so it idles for 2 × 53 = 106 J.
    assert (eta["objective"], eta["gap_min"], eta["gap_max"]) == pytest.approx(
        (4806.2, 106 / 4700.2, 106 / 4700.2), 1e-4
    )
    assert mine["gap_min"] == given["gap_min"] == 0 and mine["online"] is False
    assert list(pd.read_csv("t.csv").method) == ["eta+reactive", "mine.py:best", "'=s.json"]


@pytest.mark.parametrize(
    ("body", "error"),
    [("1 / 0", "ZeroDivisionError: division by zero (mine.py, line 2)"), ("None", "not NoneType"), ("{}", "missing")],
)
def test_a_failing_method_leaves_the_other_rows_standing(cli, body, error):
    Path("mine.py").write_text(f"def broken(instance, rng):\n    return {body}\n")
    result = cli("gap a.json --method mine.py:broken --method eta+reactive --json", a=GOOD)
    broken, eta = result.rows
    assert result.status == 1 and error in broken["error"]
    assert (broken["objective"], broken["gap_max"], eta["objective"]) == (None, None, pytest.approx(4806.2))


def test_zero_over_zero_is_no_gap(cli):
    rows = cli("gap a.json --method eta+reactive --method eta+always-on --json", a=dvfs_fields()).rows
    assert [row["gap_max"] for row in rows] == [0, None]


@pytest.mark.parametrize("name", ["model.mps", "model.lp"])
def test_exported_model_has_the_same_optimum(cli, name):
    assert cli(f"export a.json -o {name}", a=GOOD | {"off_watts": 2, "horizon": 1000}).status == 0
    solver = highspy.Highs()
    solver.readModel(name)
    solver.run()
    # Two servers over 1,000 ticks are off for all but 48 of them.
    assert solver.getObjectiveValue() == pytest.approx(4700.2 + 2 * (2000 - 48))


@pytest.mark.parametrize("name", ["model.mps", "model.LP"])
def test_export_reports_the_models_size(cli, name):
    # One job in one centre: `holds`, `assign` and `reaches`. Three rows have one of them, and three have two.
    cli("generate dispatch --jobs 1 --centers 1 -o a.json")
    assert cli(f"export a.json -o {name} --json").rows == [{"file": name, "rows": 6, "columns": 3, "nonzeros": 9}]
    assert "6 rows, 3 columns and 9 non-zeros" in cli(f"export a.json -o {name}").out


@pytest.mark.parametrize("command", ["export a.json -o m.lp", "bound a.json --solver highs"])
def test_a_huge_model_is_refused_with_advice(cli, command):
    result = cli(command, a=dvfs_fields((20, 12, 10**9)))
    assert result.status == 2 and "auto" in result.err


def test_a_seed_gives_the_same_instance_in_another_process(cli):
    cli("generate dvfs --tasks 20 --arrivals bursty --seed 3 --count 2 -o set")
    command = "-m wattbound generate dvfs --tasks 20 --arrivals bursty --seed 4 -o b.json"
    subprocess.run([sys.executable, *command.split()], check=True)
    first, second = (path.read_text() for path in sorted(Path("set").iterdir()))
    assert first != second == Path("b.json").read_text()


def test_a_name_in_place_of_a_number_is_told_to_count_from_0():
    with pytest.raises(wattbound.InputError, match="Give its place in the instance, counted from 0"):
        wattbound.load(
            {"problem": "batch", "jobs": [{"id": "a", "partition": "cpu", "start": 0, "level": 0}], "power": []}
        )
