"""The catalogue entry for `batch`."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from numpy.random import Generator

from wattbound.core.files import FilePath
from wattbound.core.ledger import Ledger
from wattbound.core.methods import OURS, Method
from wattbound.core.problem import Certificates, Displays, Formats, Measures, Online, Oracle, Problem, Rules, Workload
from wattbound.core.results import Formulation
from wattbound.core.schema import Fields
from wattbound.core.settings import Settings
from wattbound.problems import batch
from wattbound.problems.batch import Certificate, Instance, Solution
from wattbound.reporting import timelines

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from wattbound.heuristics.batch.simulator import Simulator
    from wattbound.learners.batch_env import BatchEnv
    from wattbound.running.gaps import Comparison

# A report's figure of the saving takes this share of the time limit again, and is content with this gap.
_FIGURE_SHARE, _FIGURE_GAP = 0.5, 0.005
_SOURCES = {
    "fcfs": "First come, first served",
    "easy": "Lifka (1995)",
    "conservative": "Mu'alem and Feitelson (2001)",
    "sjf": "Shortest job first",
    "green": OURS,
    "recorded": "The log's own starts",
}


def _methods() -> list[Method[Solution]]:
    from wattbound.heuristics.batch.methods import DISCIPLINES, always_on, timeout
    from wattbound.heuristics.batch.planner import planner

    methods = [
        Method(
            f"{queue}+{power}",
            partial(run, queue=queue),
            online=queue != "recorded",
            source=_SOURCES[queue],
            main=queue == "easy" or (power == "timeout" and queue != "recorded"),
        )
        for queue in DISCIPLINES
        for power, run in (("always-on", always_on), ("timeout", timeout))
    ]
    recorded = Method(
        "recorded", partial(always_on, queue="recorded"), online=False, source=_SOURCES["recorded"], main=False
    )
    return [*methods, Method("planner", planner, online=True, source=OURS), recorded]


def _simulator() -> "type[Simulator]":
    from wattbound.heuristics.batch.simulator import Simulator

    return Simulator


def _environment() -> "type[BatchEnv]":
    from wattbound.learners.batch_env import BatchEnv

    return BatchEnv


def _read_table(instance: Instance, path: FilePath) -> Fields:
    from wattbound.instances.readers.batsim_runs import read_batsim_run

    return read_batsim_run(instance, path)


def _generator() -> Callable[..., Instance]:
    from wattbound.instances.batch.generator import generate

    return generate


def _auto(ledger: Ledger[Instance, Solution]) -> None:
    from wattbound.formulations.batch.auto import auto

    auto(ledger)


def _milp(instance: Instance, limit: float) -> Formulation[Solution]:
    from wattbound.formulations.batch.milp import build

    return build(instance, limit)


def _value(instance: Instance, certificate: Certificate) -> float:
    from wattbound.formulations.batch.bounds.certificate import value

    return value(instance, certificate)


def _rehearsals() -> Sequence[Callable[[], None]]:
    from wattbound.formulations.batch.rehearsals import REHEARSALS

    return REHEARSALS


def _priced(instance: Instance, lateness_price: float, seconds: float) -> float:
    from wattbound.formulations.batch.bounds.priced import total_bound

    return total_bound(instance, lateness_price, seconds)


def _front(instance: Instance, rng: Generator, settings: Settings) -> list[dict[str, object]]:
    from wattbound.running.slack import slack_front

    return slack_front(PROBLEM, instance, settings)


def _power_figure(comparison: "Comparison[Any, Any]") -> "Figure":
    from wattbound.reporting.tariffs import power

    return power(comparison)


def _saving_figure(comparison: "Comparison[Any, Any]") -> "Figure":
    from wattbound.reporting.tariffs import saving
    from wattbound.running.slack import slack_front

    settings = comparison.terms.settings
    quick = Settings(_FIGURE_SHARE * settings.seconds, max(settings.gap or 0, _FIGURE_GAP), settings.threads)
    return saving(slack_front(PROBLEM, comparison.instance, quick))


PROBLEM: Problem[Instance, Solution] = Problem(
    name="batch",
    formats=Formats(Instance, Solution, read_table=_read_table),
    rules=Rules(batch.evaluate, batch.floor, batch.match),
    measures=Measures(
        service="ticks late",
        objective=lambda instance: instance.unit,
        beside_service="mean_wait_s",
        shows_service=False,
        default_match="easy+always-on",
    ),
    oracle=Oracle(_auto, _milp, Certificates(Certificate, _value), _rehearsals, _priced),
    generator=_generator,
    workload=Workload("jobs", lambda size: {"jobs": size, "nodes": 4, "window": "12h", "tick": 3600, "slack": "3h"}, 4),
    methods=_methods,
    online=Online(_simulator, _environment),
    displays=Displays(
        timeline=timelines.of_batch,
        front=_front,
        figures={"Power against the tariff": _power_figure, "What slack could save": _saving_figure},
    ),
)
