"""Conditions that Windows, macOS and batch systems bring."""

import os
import subprocess
import sys

from support import FAULTS

from wattbound.core.settings import cores
from wattbound.formulations.solvers import child


def test_output_that_is_redirected_on_windows():
    command = [sys.executable, "-m", "wattbound", "audit", FAULTS / "audit" / "twelve-days.txt"]
    done = subprocess.run(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"}, capture_output=True, check=True)
    assert b"SuspendTime" in done.stdout and b"\\u25" not in done.stdout


def test_killing_a_solver_that_has_just_died(monkeypatch):
    def refuse(*arguments):
        raise PermissionError

    solver = child._Child()
    solver.process.kill()
    monkeypatch.setattr(os, "killpg", refuse)
    solver.kill()
    assert solver.process.returncode is not None


def test_only_the_allocations_cores_count(monkeypatch):
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "1")
    assert cores() == 1


def test_export_says_nothing_of_its_scratch_file(tmp_path):
    command = [sys.executable, "-m", "wattbound", "export", "placement-small", "-o", tmp_path / "model.LP"]
    assert not subprocess.run(command, capture_output=True, check=True).stderr
    assert "min" in (tmp_path / "model.LP").read_text()
