"""The speed of `dvfs`: the oracle against general solvers, and the simulator against a plain loop."""

import math
import subprocess
import sys
import time
from collections.abc import Iterator
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

from wattbound import catalogue
from wattbound.bench.suites import plain_loop
from wattbound.bench.suites.lab import Lab, Row, measured, median_seconds
from wattbound.bench.suites.windows import named
from wattbound.core.ledger import Ledger
from wattbound.core.methods import play
from wattbound.core.results import Bound
from wattbound.formulations.driver import drive
from wattbound.heuristics.dvfs.policies import soft_reactive
from wattbound.heuristics.dvfs.simulator import Simulator

_GAPS = (0.05, 0.02, 0.01)
_LIMIT_S = 30


class _Stopwatch(Ledger[Any, Any]):
    """Notes each (seconds, bound, gap), and ends the search at a gap of `enough`."""

    def __init__(self, lab: Lab, instance: Any, enough: float) -> None:
        self.started, self.enough, self.history = time.perf_counter(), enough, list[tuple[float, float, float]]()
        super().__init__(catalogue.problem("dvfs"), instance, [0])

    def _audit(self) -> None:
        super()._audit()
        best = self.best(0)
        self.history.append(
            (
                time.perf_counter() - self.started,
                self.lower(0),
                best.objective / self.lower(0) - 1 if best else math.inf,
            )
        )
        if self.history[-1][2] <= self.enough:
            self.stop()

    def seconds_to(self, gap: float = -1, bound: float = math.inf) -> float | None:
        return next((round(at, 2) for at, lower, found in self.history if found <= gap or lower >= bound), None)


def run(lab: Lab) -> Iterator[Row]:
    lab.bound(lab.make("dvfs", tasks=30), 60)
    for tasks in (10, 100, 1000):
        for solver in ("auto", "highs", "cpsat"):
            yield measured(_race, lab, tasks, solver)
    yield _against_the_lp(lab)
    for label, options in [("1,000", {}), ("10,000", {"tasks": 10_000}), ("100,000", {"tasks": 100_000})]:
        yield measured(_scaling, lab, label, {"tasks": 1000} | options, 0)
    yield measured(_scaling, lab, "10,000, a long pause", {"tasks": 10_000}, 10**9)
    yield from _simulators(lab)
    for command in ("--help", "gap dvfs-small"):
        once = partial(
            subprocess.run, [sys.executable, "-m", "wattbound", *command.split()], capture_output=True, check=True
        )
        yield {"command": f"wattbound {command}", "seconds": round(median_seconds(once, 3), 2)}


def _race(lab: Lab, tasks: int, solver: str) -> Row:
    """General solvers get their best chance: the clock starts once their matrices are built, and the floor counts."""
    instance = lab.make("dvfs", tasks=tasks, max_runtime=60, arrivals="bursty")
    if solver == "auto":
        lab.bound(lab.make("dvfs", tasks=200), 2)
        drive([watch := _Stopwatch(lab, instance, _GAPS[-1])], _LIMIT_S)
    else:
        from wattbound.formulations.solvers.matrix import Listener, compile_model

        formulation = catalogue.problem("dvfs").oracle.milp(instance, 0)
        matrices, load = compile_model(formulation.model)
        watch = _Stopwatch(lab, instance, _GAPS[-1])

        def solved(values: Any) -> None:
            load(values)
            watch.offer(formulation.decode())

        back_end = import_module(f"wattbound.formulations.solvers.{solver}")
        back_end.solve(matrices, watch.lower(0), _LIMIT_S, Listener(solved, lambda value: watch.prove(Bound(value, 0))))
    return {"solver": solver, "tasks": tasks} | {f"seconds_to_{gap:.0%}": watch.seconds_to(gap) for gap in _GAPS}


def _against_the_lp(lab: Lab) -> Row:
    from wattbound.formulations.solvers import highs
    from wattbound.formulations.solvers.matrix import compile_model

    solver = highs.load(
        compile_model(catalogue.problem("dvfs").oracle.milp(instance := named(lab, "NASA"), 0).model)[0], relaxed=True
    )
    started = time.perf_counter()
    solver.run()
    theirs = time.perf_counter() - started
    drive([watch := _Stopwatch(lab, instance, 0.005)], _LIMIT_S)
    ours = watch.seconds_to(bound=0.999 * solver.getObjectiveValue()) or math.inf
    return {"window": "NASA", "highs_lp_seconds": round(theirs, 1), "auto_seconds": ours, "ratio": round(theirs / ours)}


def _scaling(lab: Lab, label: str, options: Row, pause: int) -> Row:
    lab.bound(lab.make("dvfs", tasks=200), 2)
    instance = lab.make("dvfs", arrivals="bursty", **options)
    later = [dict(t) | {"arrival": t.arrival + pause, "deadline": t.deadline + pause} for t in instance.tasks[5000:]]
    instance = instance.replace(tasks=[*instance.tasks[:5000], *later], horizon=instance.horizon + pause)
    drive([watch := _Stopwatch(lab, instance, 0.02)], 120)
    return {"tasks": label, "seconds_to_2%": watch.seconds_to(0.02)}


def _simulators(lab: Lab) -> Iterator[Row]:
    from wattbound.learners.dvfs.env import DvfsEnv

    instance = named(lab, "LCG")
    times = {
        "compiled, with its solution": median_seconds(lambda: play(Simulator(instance), soft_reactive)),
        "plain Python loop": median_seconds(partial(plain_loop.simulate, instance), 3),
    }
    for name, seconds in times.items():
        yield {
            "eta+soft-reactive on LCG": name,
            "seconds": round(seconds, 3),
            "ratio": round(seconds / min(times.values()), 1),
        }
    env, steps, done = DvfsEnv(named(lab, "LPC")), 0, False
    env.step(0)
    started = time.perf_counter()
    while not done:
        done, steps = env.step(np.flatnonzero(env.action_masks())[-1 if steps % 7 == 0 else 0])[2], steps + 1
    yield {
        "environment": "LPC, 100 servers, with masks",
        "steps_a_second": round(steps / (time.perf_counter() - started)),
    }
