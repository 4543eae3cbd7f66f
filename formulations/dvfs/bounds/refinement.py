"""The dual ascent on ever finer grids, with ever harder minima."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from wattbound.core.timing import Clock, now, within
from wattbound.formulations.annealing import Cooling
from wattbound.formulations.dvfs.bounds import potential
from wattbound.formulations.dvfs.bounds.dual_ascent import Ascent, Iterate, arc_count, grid
from wattbound.formulations.dvfs.bounds.potential import Overrun, Potential
from wattbound.formulations.dvfs.parameters import DEFAULTS, Parameters
from wattbound.problems import dvfs
from wattbound.problems.dvfs.costs import costs


class _Stage(NamedTuple):
    """Nodes in each task's window, and the first and last temperature as shares of the cost of switching."""

    resolution: float
    hot: float
    cold: float


STAGES = [
    _Stage(0.125, 0.2, 0.05),
    _Stage(2, 0.1, 0.03),
    _Stage(8, 0.03, 0.012),
    _Stage(32, 0.012, 0.005),
    _Stage(128, 0.005, 0.002),
    _Stage(512, 0.003, 0.0007),
    _Stage(8192, 0.0012, 0.0003),
]
STEPS = 150
# A low estimate of the speed, by which a grid is skipped if the time left would allow under this share of its steps.
_ARC_STEPS_PER_S, _FEWEST_STEPS = 1e8, 0.2
# With late tasks, the first grid tries each of these shares of the idle power, and later ones keep the best.
_IDLE_SHARES = (1.0, 0.2, 0.05, 0.015, 0.004, 0.0)


class Refined(NamedTuple):
    """One stage's ascent, its potential made feasible, and the bound that this gives."""

    ascent: Ascent
    duals: Potential
    value: float


def most_arcs(seconds: float, steps: int = STEPS) -> float:
    """Of a grid that is worth beginning in this time."""
    return seconds * _ARC_STEPS_PER_S / (_FEWEST_STEPS * steps)


def refine(
    instance: dvfs.Instance,
    limit: float,
    seconds: float,
    clock: Clock,
    parameters: Parameters = DEFAULTS,
    *,
    start: Iterate | None = None,
    stages: slice = slice(None),
    steps: int = STEPS,
    overrun: Overrun | None = None,
) -> Iterator[Refined]:
    """Each stage that improves on those before. It ends after `seconds`, or once the clock reaches 1."""
    end = now() + seconds
    scale = costs(instance).switch or float(dvfs.task_arrays(instance).watt_ticks.mean()) or 1.0
    iterate = start or Iterate.flat()
    idle_shares = _IDLE_SHARES if limit >= 1 else _IDLE_SHARES[:1]
    record = -math.inf
    for stage in STAGES[stages]:
        if clock() >= 1:
            return
        arcs = arc_count(instance, ticks := grid(instance, stage.resolution))
        left = end - now()
        if arcs > min(parameters.max_arcs, most_arcs(left, steps)):
            return
        if stage.resolution < 1 and arcs < parameters.coarse_arcs:
            continue
        best = None
        tried = idle_shares
        for idle_share in tried:
            ascent = Ascent(instance, iterate.on(ticks), limit, idle_share, overrun)
            found = ascent.run(Cooling(stage.hot * scale, stage.cold * scale), steps, within(left / len(tried), clock))
            duals = potential.feasible(instance, found.potential)
            if (value := potential.value(instance, duals, limit, overrun)) >= (best.value if best else -math.inf):
                best = Refined(ascent, duals, value)
                idle_shares = (idle_share,)
        assert best is not None
        iterate = best.ascent.iterate
        if best.value > record:
            record = best.value
            yield best
