"""Speed: how methods grow with their input, the simulators against plain loops, and a first run."""

from collections.abc import Iterator
from functools import partial
from statistics import mean, median
from tempfile import TemporaryDirectory

from wattbound import catalogue
from wattbound.bench.suites import plain_loop
from wattbound.bench.suites.commands import run_command
from wattbound.bench.suites.lab import Lab, Row, entry, figure, median_seconds, percent
from wattbound.bench.suites.windows import named
from wattbound.core.methods import play
from wattbound.heuristics.dvfs.policies import soft_reactive
from wattbound.heuristics.dvfs.simulator import Simulator

_ROUNDS = 5
# One of these is exponential, and the others need jobs that pause.
_LEFT_OUT = ("enumerate", "threshold", "cheapest")
# A method is timed on so many items, and on ten times as many at the same load.
SIZES = {
    "batch": lambda times: {
        "jobs": 400 * times,
        "window": f"{7 * times}d",
        "tick": 60,
        "slack": "12h",
        "daily_carbon": True,
    },
    "dvfs": lambda times: {"tasks": 2000 * times, "arrivals": "bursty"},
    "provisioning": lambda times: {"window": 50_000 * times},
    "dispatch": lambda times: {"jobs": 200 * times},
    "placement": lambda times: {"churn": True, "vms": 2000 * times},
    "two-stage": lambda times: {"jobs": 50 * times},
    "workflow": lambda times: {"workflows": 40 * times, "tasks": 50},
    "priority": lambda times: {"tasks": 2000 * times},
}


def run(lab: Lab) -> Iterator[Row]:
    for name in catalogue.NAMES:
        sizes = [lab.make(name, **SIZES[name](times)) for times in (1, 10)]
        methods = [method.name for method in catalogue.problem(name).methods() if method.main and not method.learners]
        growth = {method: _growth(lab, sizes, method) for method in methods if method not in _LEFT_OUT}
        steepest = max(growth, key=growth.__getitem__)
        yield entry("growth", {"Problem": f"`{name}`", "Steepest method": f"`{steepest}`", "Ratio": growth[steepest]})
    instance = named(lab, "lcg")
    compiled = median_seconds(lambda: play(Simulator(instance), soft_reactive))
    yield figure("dvfs-simulator", median_seconds(partial(plain_loop.simulate, instance), 3) / compiled)
    with TemporaryDirectory() as folder:
        cold = run_command("bound dvfs-medium --time-limit 3 --json", folder, NUMBA_CACHE_DIR=folder)
        yield figure("cold-gap", percent(cold.rows[0]["gap"]))
    for name in catalogue.NAMES:
        first, second = _twice(f"gap {name}-small")
        yield entry("first-run", {"Command": f"`gap {name}-small`", "First run (s)": first, "Second run (s)": second})
    first, second = _twice("demo")
    yield entry("first-run", {"Command": "`demo`", "First run (s)": first, "Second run (s)": second})


def _twice(words: str) -> list[float]:
    """The seconds of a command with nothing compiled, and of the same again."""
    with TemporaryDirectory() as folder:
        return [run_command(words, folder, NUMBA_CACHE_DIR=folder).seconds for _ in range(2)]


def _growth(lab: Lab, sizes: list[object], method: str) -> float:
    """The small instance runs ten times for each run of the large one, by turns, so that both meet the same noise."""
    small, large = sizes
    lab.run(small, method)
    rounds = [
        (mean(lab.run(small, method).seconds for _ in range(10)), lab.run(large, method).seconds)
        for _ in range(_ROUNDS)
    ]
    return median(slow / quick for quick, slow in rounds)
