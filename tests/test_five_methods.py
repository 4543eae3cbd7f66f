"""The README's table of the papers' methods, and the script that makes it too."""

import re
import runpy

from support import ROOT

from wattbound.bench.suites.five_methods import TRIALS

SCRIPT = ROOT / "examples" / "five_methods.py"


def test_the_script_measures_what_the_benchmark_does():
    script = runpy.run_path(str(SCRIPT))
    assert script["ROWS"] == [(trial.method, trial.problem, trial.settings) for trial in TRIALS]
    assert len(SCRIPT.read_text().splitlines()) < 40
    # The oracle is exact on `dispatch`, so both ends of the gap are the same.
    line = script["measure"]("round-robin", "dispatch", [{"jobs": 6}])
    assert re.fullmatch(r"round-robin: ([\d.]+%) to \1, 1 of 1 optima proved", line)
