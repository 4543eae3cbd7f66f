import json
import signal
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from wattbound import catalogue, load
from wattbound.cli.app import invoke
from wattbound.instances.library import SIZES
from wattbound.running.compiling import prepare

# The same examples on every run, and no deadline, as a kernel's first call compiles it.
settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_sessionstart(session):
    # A shell starts a background job with Ctrl-C ignored, which the tests of interruption would inherit.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # Compile each kernel once, before several workers would each do it.
    if session.config.getoption("numprocesses", None):
        prepare((catalogue.problem(name), load(f"{name}-{size}")) for name in catalogue.NAMES for size in SIZES)


@dataclass
class Finished:
    status: int
    out: str
    err: str

    @property
    def rows(self):
        return [json.loads(line) for line in self.out.splitlines()]


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Runs a command line in an empty folder. Keywords write JSON files first: `a={...}` makes a.json."""
    monkeypatch.chdir(tmp_path)

    def run(command, **files):
        for name, content in files.items():
            Path(f"{name}.json").write_text(content if isinstance(content, str) else json.dumps(content))
        status = invoke(command.split())
        return Finished(status, *capsys.readouterr())

    return run
