"""Running a command as a user would, in a fresh process."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from wattbound import api
from wattbound.bench.suites.lab import Row, percent
from wattbound.core.errors import InputError

_KILOBYTES_PER_MB = 1024
# A child's peak memory starts at its parent's, so a small process stands between the benchmark and the command.
_LAUNCHER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


class Ran(NamedTuple):
    """What a command printed, its wall time, and its peak memory."""

    output: str
    seconds: float
    peak_mb: int

    @property
    def rows(self) -> list[Row]:
        return [json.loads(line) for line in self.output.splitlines()]


def run_python(arguments: list[str], folder: Path | str, **variables: str) -> Ran:
    began = time.perf_counter()
    command = [sys.executable, "-I", "-S", "-c", _LAUNCHER, sys.executable, *arguments]
    ran = subprocess.run(
        command, cwd=folder, env=os.environ | variables, stdout=subprocess.PIPE, text=True, check=False
    )
    if ran.returncode:
        raise InputError(f"`{' '.join(arguments)}` failed.")
    *lines, kilobytes = ran.stdout.splitlines(keepends=True)
    return Ran("".join(lines), time.perf_counter() - began, int(kilobytes) // _KILOBYTES_PER_MB)


def run_command(words: str, folder: Path | str, **variables: str) -> Ran:
    return run_python(["-m", "wattbound", *words.split()], folder, **variables)


def default_gap(instance: Any, *, verify: bool = False) -> Row:
    """The widths of `gap` with its default options, once all is compiled. It may also time the verifier."""
    api.bound(instance, time_limit=0.01)
    with TemporaryDirectory() as folder:
        api.save(instance, Path(folder, "instance.json"))
        ran = run_command("gap instance.json --json" + (" --proofs proofs" if verify else ""), folder)
        rows = [row for row in ran.rows if row["width"] is not None]
        found = {
            "widths": [row["width"] for row in rows],
            "certified": [row["best"] / row["certified_bound"] - 1 for row in rows if row["certified_bound"]],
            "seconds": ran.seconds,
            "peak_mb": ran.peak_mb,
        }
        if verify:
            found["verifier_s"] = run_python(["-I", "-S", "proofs/verify.pyz", "proofs"], folder).seconds
    return found


def width_cells(gaps: list[Row]) -> Row:
    """Over all rows of these results of `default_gap`."""
    widths = [width for gap in gaps for width in gap["widths"]]
    return {
        "Median width (%)": percent(median(widths)),
        "Worst width (%)": percent(max(widths)),
        "Worst certified (%)": percent(max(width for gap in gaps for width in gap["certified"])),
        "Most seconds": max(gap["seconds"] for gap in gaps),
        "Peak MB": max(gap["peak_mb"] for gap in gaps),
    }
