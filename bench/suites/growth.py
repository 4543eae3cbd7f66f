"""How the time of each command grows with its input, from the shell and from Python."""

import time
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from wattbound import api, catalogue
from wattbound.bench.suites.commands import run_command
from wattbound.bench.suites.lab import Lab, Row, entry
from wattbound.bench.suites.speed import SIZES

_TIME_LIMIT_S = 0.5


def run(lab: Lab) -> Iterator[Row]:
    for name in catalogue.NAMES:
        with TemporaryDirectory() as folder:
            _seconds(name, 1, Path(folder), from_the_shell=False)
            small, large = (_seconds(name, times, Path(folder)) for times in (1, 10))
        ratios = {command: large[command] / small[command] for command in small}
        steepest = max(ratios, key=ratios.__getitem__)
        slowest = max(large, key=large.__getitem__)
        cells = {"Steepest": steepest, "Ratio": ratios[steepest], "Slowest": slowest, "Seconds": large[slowest]}
        yield entry("commands", {"Problem": f"`{name}`", **cells})


def _seconds(name: str, times: int, folder: Path, *, from_the_shell: bool = True) -> dict[str, float]:
    options: Row = SIZES[name](times)
    flags = " ".join(f"--{key.replace('_', '-')} {value}".removesuffix(" True") for key, value in options.items())
    method = next(one.name for one in catalogue.problem(name).methods() if one.main and not one.learners)
    instance = folder / "instance.json"
    solution = folder / "solution.json"
    limit = f"--time-limit {_TIME_LIMIT_S}"
    calls: dict[str, Callable[[], Any]] = {
        f"generate {name} {flags} -o {instance.name}": lambda: api.save(api.generate(name, **options), instance),
        f"run {instance.name} --method {method} -o {solution.name}": lambda: api.save(
            _solved(instance, method), solution
        ),
        f"check {instance.name} {solution.name}": lambda: api.check(instance, solution),
        f"bound {instance.name} {limit}": lambda: api.bound(instance, time_limit=_TIME_LIMIT_S),
        f"gap {instance.name} --method {method} {limit}": lambda: api.gap(
            instance, methods=method, time_limit=_TIME_LIMIT_S
        ),
    }
    seconds = {}
    for words, call in calls.items():
        command = words.split()[0]
        began = time.perf_counter()
        call()
        seconds[f"`{command}`, from Python"] = time.perf_counter() - began
        if from_the_shell:
            seconds[f"`{command}`, from the shell"] = run_command(words, folder).seconds
    return seconds


def _solved(instance: Path, method: str) -> Any:
    return api.run(instance, method).solution
