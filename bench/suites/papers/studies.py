"""Running a paper's study once for each training seed, and choosing the models to ship."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from wattbound import api
from wattbound.bench.study.cluster import Cluster, local_cluster
from wattbound.bench.study.results import Results
from wattbound.bench.study.runner import run_study
from wattbound.bench.suites.lab import Lab
from wattbound.core.outputs import make_folder
from wattbound.core.settings import cores

STUDIES = Path(__file__).parent.parent.parent / "studies"
TRAINING_SEEDS = range(5)
# By a model's name: its problem, and the other arguments of `train`.
Recipes = Mapping[str, tuple[str, Mapping[str, Any]]]


def model_file(lab: Lab, name: str, seed: int) -> Path:
    return make_folder(lab.work / "models") / f"{name}-{seed}.safetensors"


def studied(lab: Lab, study: str, recipes: Recipes | None = None, seeds: range = TRAINING_SEEDS) -> pd.DataFrame:
    """The study's rows, with their `training` seed, and each one's `outcome` and its `case`, the instance."""
    tables = []
    with local_cluster(Cluster(workers=cores())) as cluster:
        for seed in seeds if recipes else [0]:
            changes = {"models": [str(path) for path in _trained(lab, recipes or {}, seed)], "threads": 1}
            results = run_study(
                STUDIES / f"{study}.toml", lab.work / study, changes, Cluster(cluster.scheduler_address), None
            )
            tables.append(_with_solutions(results).assign(training=seed))
    return pd.concat(tables, ignore_index=True)


def _trained(lab: Lab, recipes: Recipes, seed: int) -> Iterator[Path]:
    for name, (problem, options) in recipes.items():
        if not (path := model_file(lab, name, seed)).exists():
            api.train(problem, path, seed=seed, **options)
        yield path


def _with_solutions(results: Results) -> pd.DataFrame:
    pairs = [(found.instance, entry.outcome) for found in results.comparisons for entry in found.entries]
    return results.table.join(pd.DataFrame(pairs, columns=["case", "outcome"], dtype=object))


def by_training(rows: pd.DataFrame, column: str) -> pd.Series:
    """The mean for each training seed."""
    return rows.groupby("training")[column].mean()


def median_seed(scores: pd.Series) -> int:
    return int(scores.sort_values(kind="stable").index[len(scores) // 2])


def of_methods(table: pd.DataFrame, names: Sequence[str]) -> list[pd.DataFrame]:
    return [table[table.method == name].reset_index(drop=True) for name in names]
