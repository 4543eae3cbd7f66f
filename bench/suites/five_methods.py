"""The main method of each paper against the oracle, with the default options of `gap`."""

from collections.abc import Iterator
from typing import NamedTuple

from wattbound import api
from wattbound.bench.suites.lab import Lab, Row, entry, percent


class Trial(NamedTuple):
    """`settings` are the options of `generate` for each instance."""

    title: str
    instances: str
    method: str
    problem: str
    settings: list[Row]


def _seeded(**options: object) -> list[Row]:
    return [options | {"seed": seed} for seed in range(10)]


_PEGASUS: list[Row] = [
    {"trace": name} for name in ("cybershake-30", "epigenomics-24", "inspiral-30", "montage-25", "sipht-30")
]
_LOADS: list[Row] = [{"load": load} for load in (0.3, 0.5, 0.65, 0.75, 0.9)]
TRIALS = (
    Trial("ETA", "25 synthetic tasks, on the paper's servers", "eta+soft-reactive", "dvfs", _seeded(tasks=25)),
    Trial(
        "J-OPT", "Pegasus workflows of 24 to 30 tasks, with network switches of 66.7 W", "j-opt", "workflow", _PEGASUS
    ),
    Trial(
        "J-OPT", "Random workflows of 16 tasks, with network switches of 66.7 W", "j-opt", "workflow", _seeded(tasks=16)
    ),
    Trial("MoPSO", "12 jobs, on the paper's three centres", "mopso", "dispatch", _seeded(jobs=12)),
    Trial("HDDL", "The same", "hddl", "dispatch", _seeded(jobs=12)),
    Trial("DQN", "The paper's eight servers, 30% to 90% full", "dqn", "placement", _LOADS),
)


def run(lab: Lab) -> Iterator[Row]:
    for trial in TRIALS:
        table = api.gap([lab.make(trial.problem, **options) for options in trial.settings], trial.method)
        cells = {
            "Method": f"{trial.title} (`{trial.method}`)",
            "Instances": trial.instances,
            "Mean gap (%)": [percent(table.gap_min.mean(skipna=False)), percent(table.gap_max.mean(skipna=False))],
            "Optima proved": f"{table.status.eq('optimal').sum()} of {len(table)}",
        }
        yield entry("methods", cells)
