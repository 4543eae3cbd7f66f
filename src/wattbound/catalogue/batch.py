"""The catalogue entry for `batch`."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from numpy.random import Generator

from wattbound.core.lazy import Lazy
from wattbound.core.methods import OURS, Method
from wattbound.core.problem import Displays, Formats, Measures, Online, Oracle, Problem, Rules, Workload
from wattbound.core.settings import Settings
from wattbound.problems import batch
from wattbound.problems.batch import Certificate, Instance, Solution
from wattbound.problems.batch.scarcity import price_rows
from wattbound.reporting import timelines

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from wattbound.running.gaps import Comparison

# A report's figure of the saving takes this share of the time limit again, and is content with this gap.
_FIGURE_SHARE, _FIGURE_GAP = 0.5, 0.005
_ON_REQUEST = ("lowest-window", "carbon-time", "recorded")
_SOURCES = {
    "fcfs": "First come, first served",
    "easy": "Lifka (1995)",
    "conservative": "Mu'alem and Feitelson (2001)",
    "sjf": "Shortest job first",
    "green": OURS,
    "lowest-window": "Hanafy et al. (2024)",
    "carbon-time": "Hanafy et al. (2024)",
    "recorded": "The log's own starts",
}


def _methods() -> list[Method[Solution]]:
    from wattbound.heuristics.batch.methods import DISCIPLINES, always_on, timeout
    from wattbound.heuristics.batch.pausing import cheapest, threshold
    from wattbound.heuristics.batch.planner import planner

    methods = [
        Method(
            f"{queue}+{power}",
            partial(run, queue=queue),
            online=queue != "recorded",
            source=_SOURCES[queue],
            main=queue == "easy" or (power == "timeout" and queue not in _ON_REQUEST),
        )
        for queue in DISCIPLINES
        for power, run in (("always-on", always_on), ("timeout", timeout))
    ]
    recorded = Method(
        "recorded", partial(always_on, queue="recorded"), online=False, source=_SOURCES["recorded"], main=False
    )
    pausing = [
        Method("threshold", threshold, online=True, source="Souza et al. (2023)"),
        Method("cheapest", cheapest, online=True, source="Wiesner et al. (2021)"),
    ]
    return [*methods, *pausing, Method("planner", planner, online=True, source=OURS), recorded]


def _front(instance: Instance, rng: Generator, settings: Settings) -> list[dict[str, object]]:
    from wattbound.running.slack import slack_front

    return slack_front(PROBLEM, instance, settings)


def _saving_figure(comparison: "Comparison[Any, Any]") -> "Figure":
    from wattbound.reporting.tariffs import saving
    from wattbound.running.slack import BASELINE, slack_front

    settings = comparison.terms.settings
    quick = replace(settings, seconds=_FIGURE_SHARE * settings.seconds, gap=max(settings.gap or 0, _FIGURE_GAP))
    known = [entry.outcome.solution for entry in comparison.entries if entry.outcome.feasible]
    known += [comparison.oracle.solution, *comparison.best]
    distinct = {id(solution): solution for solution in known if solution is not None}
    usual = [entry for entry in comparison.entries if entry.name == BASELINE and entry.online]
    baseline = usual[0].outcome.solution if usual else None
    return saving(slack_front(PROBLEM, comparison.instance, quick, list(distinct.values()), baseline))


PROBLEM: Problem[Instance, Solution] = Problem(
    name="batch",
    formats=Formats(Instance, Solution, read_table=Lazy("instances.readers.batsim_runs:read_batsim_run")),
    rules=Rules(batch.evaluate, batch.floor, batch.match),
    measures=Measures(
        service="ticks late",
        objective=lambda instance: instance.unit,
        beside_service="mean_wait_s",
        shows_service=False,
        default_match="easy+always-on",
        conditions=batch.conditions,
        matched_service="no job is more overdue",
    ),
    oracle=replace(Oracle.in_folder("batch", Certificate, "whole_milp", "priced"), resumes=True),
    generator=Lazy("instances.batch.generator:generate"),
    workload=Workload("jobs", lambda size: {"jobs": size, "nodes": 4, "window": "12h", "tick": 3600, "slack": "3h"}, 4),
    methods=_methods,
    online=Online(Lazy("heuristics.batch.simulator:Simulator"), Lazy("learners.batch_env:BatchEnv")),
    displays=Displays(
        timeline=timelines.of_batch,
        front=_front,
        prices=price_rows,
        figures={"Power against the tariff": Lazy("reporting.tariffs:power"), "What slack could save": _saving_figure},
    ),
)
