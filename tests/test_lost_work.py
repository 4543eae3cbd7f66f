"""No output replaces an input, and no interruption loses what is done."""

import json
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import psutil
import pytest
from support import dvfs_fields

import wattbound
from wattbound.instances import library

GOOD = dvfs_fields((20, 12, 60))
METHOD = """
import helper
def f(instance, rng):
    open("weights.csv").read()
    return {"tasks": [{"id": "a", "server": 0, "start": 20, "level": helper.LEVEL}]}
"""


@pytest.mark.parametrize(
    ("command", "victim"),
    [
        ("gap a.json --method b.py:f --csv b.py", "b.py"),
        ("gap a.json --method b.py:f --report helper.py", "helper.py"),
        ("gap a.json --method b.py:f --csv weights.csv", "weights.csv"),
        ("gap a.json --method b.py:f --csv link.csv", "b.py"),
        ("run a.json --method b.py:f -o weights.csv", "weights.csv"),
        ("bound a.json --match s.json -o s.json", "s.json"),
        ("generate dvfs --hardware h.toml -o h.toml", "h.toml"),
        ("train dispatch --method hddl --like d.svg --episodes 1 -o m.safetensors --curve d.svg", "d.svg"),
        ("study s.toml --report a.json", "a.json"),
        ("study s.toml -o . --report h.toml", "results.csv"),
    ],
)
def test_no_output_replaces_a_file_that_the_command_reads(cli, command, victim):
    texts = {"b.py": METHOD, "helper.py": "LEVEL = 0", "weights.csv": "1,2", "h.toml": "idle_watts = 50"}
    texts |= {"results.csv": "submit,runtime\n0,5\n", "d.svg": wattbound.load("dispatch-small").model_dump_json()}
    texts["s.toml"] = (
        '[[instances]]\nfiles = ["a.json"]\n[[instances]]\nproblem = "dvfs"\noptions.trace = "results.csv"'
    )
    for name, text in texts.items():
        Path(name).write_text(text)
    Path("link.csv").symlink_to("b.py")
    assert cli("run a.json --method b.py:f -o s.json", a=GOOD).status == 0
    before = Path(victim).read_text()
    result = cli(command)
    assert (result.status, Path(victim).read_text()) == (2, before) and "already uses that file" in result.err


def test_a_library_instance_is_not_replaced(cli, monkeypatch, tmp_path):
    wattbound.save(wattbound.load("dvfs-small"), tmp_path / "dvfs-small.instance.json.gz")
    monkeypatch.setattr(library, "FOLDER", tmp_path)
    assert "already uses" in cli("run dvfs-small --method planner -o dvfs-small.instance.json.gz").err


def test_a_link_to_where_standard_output_goes_erases_nothing(tmp_path):
    (log := tmp_path / "log.txt").write_text("precious\n")
    (tmp_path / "out.json").symlink_to(log)
    with log.open("a") as stream:
        command = [sys.executable, "-m", "wattbound", "generate", "dispatch", "-o", "out.json"]
        result = subprocess.run(command, cwd=tmp_path, stdout=stream, stderr=subprocess.PIPE, text=True)
    assert (result.returncode, log.read_text()) == (2, "precious\n") and "standard output" in result.stderr


def test_two_methods_each_have_their_own_neighbours(cli):
    for level in (0, 1):
        Path(f"m{level}").mkdir()
        Path(f"m{level}/b.py").write_text(METHOD.replace("import helper", "").replace("    open", "    import helper#"))
        Path(f"m{level}/helper.py").write_text(f"LEVEL = {level}")
    rows = cli("gap a.json --method m0/b.py:f --method m1/b.py:f --json", a=GOOD).rows
    assert [row["objective"] for row in rows] == pytest.approx([3100 + 18 * 88.9, 3100 + 12 * 174.1])


def started(tmp_path, command):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([sys.executable, "-m", "wattbound", *command.split()], cwd=tmp_path, **pipes)


def wait_for(condition, process):
    while not (found := condition()):
        assert process.poll() is None, process.communicate()
        time.sleep(0.05)
    return found


SLOW_ON_B = """
import pathlib, time
def f(instance, rng):
    if len(instance.jobs) == 5:
        pathlib.Path("waiting").touch()
        time.sleep(600)
    return {"jobs": [{"id": job.id, "center": 0} for job in instance.jobs]}
"""


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_gap_writes_what_is_done_and_says_what_is_not(tmp_path, number):
    for jobs, name in zip((4, 5, 6), "abc", strict=True):
        wattbound.save(wattbound.generate("dispatch", jobs=jobs), tmp_path / f"{name}.json")
    (tmp_path / "m.py").write_text(SLOW_ON_B)
    with started(tmp_path, "gap a.json b.json c.json --method random --method m.py:f --csv t.csv") as process:
        wait_for((tmp_path / "waiting").exists, process)
        process.send_signal(number)
        errors = process.communicate(timeout=120)[1]
    table = pd.read_csv(tmp_path / "t.csv")
    assert list(table.objective.notna()) == [True, True, True, False, False, False]
    assert list(table.interrupted) == [False, False, True, True, True, True]
    assert process.returncode == 130 and "c.json: random, m.py:f: Not run" in errors


def test_a_later_instance_that_fails_loses_no_earlier_rows(cli):
    cli("generate dispatch --jobs 30 -o large.json")
    result = cli("gap dispatch-small large.json --method enumerate --csv t.csv")
    assert result.status == 1 and "large.json: enumerate" in result.err
    assert list(pd.read_csv("t.csv").error.isna()) == [True, False]


@pytest.fixture
def hard(tmp_path):
    """The options of a bound that keeps a solver busy."""
    wattbound.save(wattbound.generate("priority", tasks=40, objective="cost"), tmp_path / "a.json")
    return f"--service-limit {wattbound.run(tmp_path / 'a.json', 'double-priority').service} --json"


@pytest.mark.parametrize(("solver", "number"), [("auto", signal.SIGTERM), ("highs", signal.SIGINT)])
def test_an_interrupted_bound_keeps_its_result_and_leaves_no_process(tmp_path, hard, solver, number):
    with started(tmp_path, f"bound a.json --solver {solver} {hard} --time-limit 200 -o s.json") as process:
        children = wait_for(lambda: solver_processes(process), process)
        process.send_signal(number)
        result = json.loads(process.communicate(timeout=60)[0])
    assert (process.returncode, result["interrupted"]) == (130, True) and result["lower_bound"] >= 0.99 * result[
        "floor"
    ]
    assert (
        solver == "highs" or wattbound.check(tmp_path / "a.json", tmp_path / "s.json").objective == result["objective"]
    )
    assert all(child.status() == "zombie" for child in psutil.wait_procs(children, timeout=10)[1])


def solver_processes(process):
    """The children that have loaded a solver."""
    children = psutil.Process(process.pid).children()
    try:
        return [c for c in children if any("highs" in m.path or "ortools" in m.path for m in c.memory_maps())]
    except psutil.Error:
        return []


def test_an_interrupted_bound_names_the_instances_that_it_left_out(tmp_path, hard):
    with started(tmp_path, f"bound a.json priority-small --solver highs {hard} --time-limit 200") as process:
        wait_for(lambda: solver_processes(process), process)
        process.send_signal(signal.SIGINT)
        assert "Not bounded: priority-small" in process.communicate(timeout=60)[1] and process.returncode == 130


def test_the_death_of_a_solver_loses_nothing(tmp_path, hard):
    with started(tmp_path, f"bound a.json {hard} --time-limit 200 -o s.json") as process:
        wait_for(lambda: solver_processes(process), process)[0].kill()
        assert "solver's process died" in next(line for line in process.stderr if "ompil" not in line)
        process.send_signal(signal.SIGINT)
        result = json.loads(process.communicate(timeout=60)[0])
    assert process.returncode == 130
    assert wattbound.check(tmp_path / "a.json", tmp_path / "s.json").objective == result["objective"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_interrupted_training_writes_the_best_weights_so_far(cli, monkeypatch, number):
    from wattbound.learners.training import Curve

    due = Curve.due

    def signalled(curve, episode):
        if episode == 3:
            os.kill(os.getpid(), number)
        return due(curve, episode)

    monkeypatch.setattr(Curve, "due", signalled)
    Path("m.safetensors").write_bytes(b"a good model")
    result = cli("train placement --method dqn --servers 2 --episodes 100000 -o m.safetensors --json")
    assert result.status == 130 and Path("m.safetensors").read_bytes() == b"a good model"
    assert wattbound.run(
        wattbound.generate("placement", servers=2), "dqn", model="m-interrupted-1.safetensors"
    ).feasible


def test_proofs_are_added_to_a_folder_that_has_some(cli):
    for method in ("mlf", "ferpts", "mlf"):
        assert cli(f"gap placement-small --method {method} --proofs proofs").status == 0
    assert (
        cli(
            "gap placement-small --solution none.json --proofs proofs",
            none={"format": 1, "problem": "placement", "vms": []},
        ).status
        == 1
    )
    claims = json.loads(Path("proofs/claims.json").read_text())["claims"]
    assert [claim["method"] for claim in claims][:2] == ["mlf", "ferpts"]
    subprocess.run([sys.executable, "proofs/verify.pyz", "proofs"], check=True, capture_output=True)


def test_a_model_that_does_not_fit_costs_only_its_own_row(tmp_path):
    instances = [wattbound.generate("dispatch", jobs=7, centers=2, seed=seed) for seed in range(2)]
    table = wattbound.gap(instances, ["mopso", "hddl"], time_limit=1)
    assert table.instance.nunique() == 2 and list(table.error.isna()) == [True, False] * 2
    call = re.search("`(.*)`", table.error[1])[1].replace('"MODEL"', "model").replace("like=", "episodes=2, like=")
    eval(call, {"wattbound": wattbound, "model": tmp_path / "m.safetensors", "instance": instances[0]})
    assert wattbound.run(instances[0], "hddl", model=tmp_path / "m.safetensors").feasible
