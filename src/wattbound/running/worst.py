"""Searching small workloads for the one on which a method is furthest above the optimum.

It draws random workloads, climbs from the worst of them by small changes, and then drops every item that it can spare.
The search steers by the best solution found, so a gap is never overstated. The last workload is then solved exactly.
"""

import math
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Generic, NamedTuple

import numpy as np

from wattbound.core.errors import InputError
from wattbound.core.methods import Method
from wattbound.core.problem import Problem
from wattbound.core.progress import progress
from wattbound.core.schema import Fields, InstanceT, SolutionT
from wattbound.core.settings import Settings
from wattbound.core.timing import Clock, within
from wattbound.core.training import Part
from wattbound.running.bounding import above, find_bound
from wattbound.running.compiling import prepare
from wattbound.running.gaps import Comparison, Entry, Terms, compare
from wattbound.running.making import make_instance
from wattbound.running.matching import target_of
from wattbound.running.methods import run_method, summarise
from wattbound.running.workloads import Mutator, shortened

RANDOM_DRAWS = 100
# The shares of the time by which drawing, climbing and shrinking must end. The rest is for the proof.
_DRAWN_BY = 0.35
_CLIMBED_BY = 0.8
_SHRUNK_BY = 0.9
# One workload is solved for at most so many seconds, or to this gap.
_TRIAL_S, _TRIAL_GAP = 1.5, 0.002
# Shrinking may give up this share of the gap.
_SHRINKING_LOSS = 0.02


@dataclass(frozen=True)
class Worst(Generic[InstanceT, SolutionT]):
    """The worst `instance` found, and the method's `comparison` with the optimum on it.

    `random_gap` is the worst gap on the `drawn` random workloads from which the search began.
    """

    instance: InstanceT
    comparison: Comparison[InstanceT, SolutionT]
    random_gap: float
    drawn: int
    tried: int
    interrupted: bool = False


class _Trial(NamedTuple):
    gap: float
    workload: list[Any]


@dataclass
class _Judge(Generic[InstanceT, SolutionT]):
    """The method's gap on workloads, on the hardware of the `template`."""

    problem: Problem[InstanceT, SolutionT]
    template: InstanceT
    method: Method[SolutionT]
    seed: int
    models: Sequence[Part]
    settings: Settings
    tried: int = 0

    def instance(self, workload: list[Any]) -> InstanceT:
        return self.template.replace(**{self.problem.workload.field: workload})

    def entry(self, instance: InstanceT) -> Entry[SolutionT]:
        outcome = run_method(self.problem, instance, self.method, self.seed, self.models)
        if not outcome.feasible:
            raise InputError(f"{self.method.name}: invalid solution: {summarise(outcome.violations)}")
        return Entry(self.method.name, self.method.online, outcome)

    def trial(self, workload: list[Any], to_beat: float = -1) -> _Trial:
        """The gap is -1 if the workload is not valid, the method fails on it, or even the floor shows it too small."""
        self.tried += 1
        try:
            outcome = self.entry(instance := self.instance(workload)).outcome
        except InputError:
            return _Trial(-1, workload)
        target = target_of(self.problem, instance, outcome, "items")
        if (above(outcome.objective, self.problem.rules.floor(target.instance, target.limit)) or 0) < to_beat:
            return _Trial(-1, workload)
        found = find_bound(self.problem, instance, target, self.settings)
        if found.interrupted:
            raise KeyboardInterrupt
        return _Trial(above(outcome.objective, found.objective) or 0, workload)


def find_worst(
    problem: Problem[InstanceT, SolutionT],
    method: Method[SolutionT],
    options: Fields,
    seed: int,
    models: Sequence[Part],
    settings: Settings,
) -> Worst[InstanceT, SolutionT]:
    """After Ctrl-C, it goes on to the proof with the worst so far."""
    field = problem.workload.field
    rng = np.random.default_rng(seed)
    samples = [make_instance(problem, seed + draw, options) for draw in range(RANDOM_DRAWS)]
    workloads = [sample.model_dump(mode="json", include={field})[field] for sample in samples]
    judge = _Judge(problem, samples[0], method, seed, models, replace(settings, seconds=_TRIAL_S, gap=_TRIAL_GAP))
    judge.entry(samples[0])
    prepare([(problem, sample) for sample in samples])
    clock = within(settings.seconds)
    end = time.monotonic() + settings.seconds
    drawn = [worst := judge.trial(workloads[0])]
    interrupted = True
    with suppress(KeyboardInterrupt), progress("Searching", _SHRUNK_BY) as update:
        while len(drawn) < len(workloads) and clock() < _DRAWN_BY:
            drawn.append(judge.trial(workloads[len(drawn)], worst.gap))
            worst = max(worst, drawn[-1], key=lambda trial: trial.gap)
        mutator = Mutator(workloads, rng)
        while clock() < _CLIMBED_BY:
            if (rival := judge.trial(mutator.changed(worst.workload), worst.gap)).gap >= worst.gap:
                worst = rival
            update(clock(), f"gap {worst.gap:.1%}")
        worst = _shrunk(judge, worst, clock)
        interrupted = False
    meta = {"generator": "worst", "method": method.name, "seed": seed, "options": (samples[0].meta or {})["options"]}
    entry = judge.entry(instance := judge.instance(worst.workload).replace(meta=meta))
    terms = Terms(replace(settings, seconds=max(end - time.monotonic(), _TRIAL_S)))
    common = replace(target_of(problem, instance, entry.outcome, "items"), label=method.name)
    comparison = compare(problem, instance, "the worst workload", [entry], common, terms)
    return Worst(
        instance,
        comparison,
        max(max(trial.gap for trial in drawn), 0),
        len(drawn),
        judge.tried,
        interrupted or comparison.oracle.interrupted,
    )


def _shrunk(judge: _Judge[InstanceT, SolutionT], worst: _Trial, clock: Clock) -> _Trial:
    enough = max((1 - _SHRINKING_LOSS) * worst.gap, math.ulp(0))
    while True:
        trials = (judge.trial(shorter, enough) for shorter in shortened(worst.workload) if clock() < _SHRUNK_BY)
        if (smaller := next((trial for trial in trials if trial.gap >= enough), None)) is None:
            return worst
        worst = smaller
