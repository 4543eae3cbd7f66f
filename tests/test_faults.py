"""What must not end in a traceback, or be refused only after long work."""

import json
import os
import resource
import subprocess
import sys
from pathlib import Path

import pytest
from support import FAULTS, dvfs_fields

import wattbound
from wattbound import catalogue
from wattbound.core.methods import Method
from wattbound.running.methods import run_method

KERNEL = """
from wattbound.core.kernel import kernel
@kernel
def twice(x):
    return 2 * x
print(twice(21))
"""


def python(*words, **options):
    return subprocess.run(
        [sys.executable, *words], text=True, **({"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options)
    )


def no_room():
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))


@pytest.mark.parametrize("fault", ["no folder", "full disk", "empty index"])
def test_a_kernel_compiles_without_its_cache(tmp_path, fault):
    (script := tmp_path / "script.py").write_text(KERNEL)
    env = os.environ | {"HOME": str(script), "XDG_CACHE_HOME": str(script), "NUMBA_CACHE_DIR": ""}
    if fault == "no folder":
        (tmp_path / "__pycache__").touch()
    if fault == "empty index":
        python(script, env=env)
        [index] = tmp_path.glob("__pycache__/*.nbi")
        index.write_bytes(b"")
    assert python(script, env=env, preexec_fn=no_room if fault == "full disk" else None).stdout == "42\n"


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("bound a.json --time-limit 1e12", "--time-limit"),
        ("bound a.json -o a.json/s.json", "cannot be written"),
        (f"bound a.json -o {'x' * 300}.json", "cannot be written"),
        ("bound a.json -o loop", "cannot be written"),
        ("train dvfs -o m --curve c.jpg", ".svg, .pdf or .png"),
        ("generate workflow --workflows 100000 --tasks 100000 -o w.json", "over the limit"),
    ],
    ids=lambda value: value[:40],
)
def test_refused_at_once(cli, command, message):
    Path("loop").symlink_to("loop")
    result = cli(command, a=dvfs_fields())
    assert result.status == 2 and message in result.err


def test_a_full_standard_output_gets_one_line(tmp_path):
    with (tmp_path / "out").open("w") as full:
        result = python("-m", "wattbound", "methods", "dispatch", stdout=full, preexec_fn=no_room)
    assert (result.returncode, result.stderr) == (2, "Standard output cannot be written (File too large).\n")


def test_only_json_reaches_standard_output(tmp_path):
    (tmp_path / "m.py").write_text("import os\ndef f(view):\n    os.system('echo noise')\n    return 0\n")
    (tmp_path / "a.json").write_text(json.dumps(dvfs_fields(horizon=0)))
    for command in ("run dispatch-small --method m.py:f", "export a.json -o m.lp", "export dvfs-small -o m.lp"):
        result = python("-m", "wattbound", *command.split(), "--json", cwd=tmp_path)
        assert result.returncode == 0 and json.loads(result.stdout)


def test_ctrl_c_inside_a_kernel_is_ctrl_c():
    def interrupted(instance, rng):
        raise SystemError("returned a result with an exception set") from KeyboardInterrupt()

    method = Method("any", interrupted, online=True, source="a paper")
    with pytest.raises(KeyboardInterrupt):
        run_method(catalogue.problem("dvfs"), wattbound.load("dvfs-small"), method, 0)


def test_a_long_boot_costs_the_planner_nothing():
    assert wattbound.run(FAULTS / "runs/long-boot.json", "planner").feasible
