"""What type checkers and schema validators make of a user's code and files."""

import gzip
import json
import subprocess
import sys

import jsonschema
import pytest
from support import ROOT

from wattbound import schemas

PROGRAM = """import wattbound
from wattbound.formulations.priority.milp import biuld

instance = wattbound.load("day.json", wattbound.dvfs.Instance)
solution = wattbound.bound(instance).solution
if solution:
    print(solution.tasks[0].server, solution.vms)
print(wattbound.comparisons(instance).__next__().rows[0]["gap_maximum"])
wattbound.boudn()
"""


def test_mypy_finds_each_slip_and_nothing_else(tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)
    command = [sys.executable, "-m", "mypy", "--no-error-summary", str(tmp_path / "program.py")]
    errors = [
        line
        for line in subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout.splitlines()
        if "error" in line
    ]
    assert len(errors) == 4, errors
    for error, slip in zip(errors, ["biuld", "vms", "gap_maximum", "boudn"], strict=True):
        assert slip in error


def test_the_shipped_schemas_are_current():
    assert {path.name: path.read_text("utf-8") for path in schemas.FOLDER.glob("*.json")} == schemas.schemas()


@pytest.mark.parametrize(
    "path", sorted((ROOT / "instances" / "library").glob("*-small.*.gz")), ids=lambda path: path.name
)
def test_the_schemas_accept_real_files_and_refuse_broken_ones(path):
    document = json.loads(gzip.decompress(path.read_bytes()))
    schema = json.loads(
        (schemas.FOLDER / f"{document['problem']}.{path.suffixes[0][1:]}.schema.json").read_text("utf-8")
    )
    jsonschema.validate(document, schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(document | {"misspelt": 1}, schema)
