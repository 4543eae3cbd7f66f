"""GLPK, CBC and other solvers that Pyomo finds."""

import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from pyomo.opt import SolverResults, TerminationCondition
from support import cases, dvfs_fields, dvfs_instance

import wattbound
from wattbound import catalogue
from wattbound.formulations.solvers import child, external
from wattbound.formulations.solvers.matrix import Listener, compile_model


def need(program):
    if not shutil.which(program):
        pytest.skip(f"{program} is not on the path")


@pytest.mark.parametrize(("solver", "program"), [("glpk", "glpsol"), ("cbc", "cbc"), ("appsi_highs", sys.executable)])
@pytest.mark.parametrize("name", catalogue.NAMES)
def test_known_optima(name, solver, program):
    need(program)
    for case in sorted(cases(name), key=lambda one: len(str(one)))[:2]:
        found = wattbound.bound(case["instance"], service_limit=case["service_limit"], solver=f"pyomo:{solver}")
        expected = ("infeasible", None) if case["optimum"] is None else ("optimal", pytest.approx(case["optimum"]))
        assert (found.status, found.objective) == expected


@pytest.mark.parametrize(("name", "flag"), [("m.mps", "--freemps"), ("m.lp", "--lp")])
def test_glpk_reads_an_exported_model(cli, name, flag):
    need("glpsol")
    cli(f"export a.json -o {name}", a=dvfs_fields((20, 12, 60), off_watts=2, horizon=1000))
    subprocess.run(["glpsol", flag, name, "-o", "out.txt"], check=True, capture_output=True)
    # Two servers over 1,000 ticks are off for all but 48 of them.
    found = re.search(r"Objective: .* = (\S+)", Path("out.txt").read_text())[1]
    assert float(found) == pytest.approx(4700.2 + 2 * (2000 - 48))


def test_a_solver_that_runs_out_of_time_leaves_its_bound(monkeypatch):
    matrices, bounds = compile_model(wattbound.formulate(dvfs_instance((20, 12, 60))).model).matrices, []
    results = SolverResults()
    results.solver.termination_condition = TerminationCondition.maxTimeLimit
    results.problem.lower_bound = 4000 * matrices.scale(1000)
    monkeypatch.setattr(external, "_results", lambda *arguments: results)
    external.solve("highs", matrices, 1000, 10, Listener(pytest.fail, bounds.append))
    assert len(bounds) == 1 and 3990 < bounds[0] <= 4000


@pytest.mark.parametrize(("body", "status"), [("exit 9", 2), ("sleep 600", 0)])
def test_a_solver_that_fails_or_hangs_leaves_no_files(cli, tmp_path, monkeypatch, body, status):
    (scratch := tmp_path / "scratch").mkdir()
    script = f'#!/bin/sh\n[ "$1" = --version ] && echo "GLPSOL 5.0" && exit\ntouch "{tmp_path}/called"\n{body}\n'
    (tmp_path / "glpsol").write_text(script)
    (tmp_path / "glpsol").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    monkeypatch.setenv("TMPDIR", str(scratch))
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    monkeypatch.setattr(child, "_idle", [])
    result = cli("bound a.json --solver pyomo:glpk --time-limit 6", a=dvfs_fields((20, 12, 60)))
    child._dismiss()
    assert result.status == status and (status == 0 or 'The solver "glpk" failed' in result.err)
    assert Path("called").exists() and not list(scratch.iterdir())


def test_a_solver_that_is_not_installed_is_named():
    with pytest.raises(wattbound.InputError, match='no solver "absent"'):
        wattbound.bound(dvfs_instance((20, 12, 60)), solver="pyomo:absent")
