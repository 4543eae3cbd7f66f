"""The three problems of Lin et al. (2020)."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from wattbound import catalogue
from wattbound.bench.suites.lab import Lab, Row, median_seconds
from wattbound.formulations.dispatch.bounds.exact import exact_dispatch
from wattbound.heuristics.dispatch import enumerate_all
from wattbound.running.fronts import dispatch_front
from wattbound.running.making import make_model

# Training draws from another stream, so no model has seen these.
_SEEDS = range(1000, 1100)
_LOADS = (0.3, 0.5, 0.65, 0.75, 0.9)


def speed(lab: Lab) -> Iterator[Row]:
    from wattbound.learners.hddl import dispatcher
    from wattbound.learners.store import Shelf

    instance, rng = lab.make("dispatch"), np.random.default_rng(0)
    deciders: dict[str, Any] = {
        "exact oracle": partial(exact_dispatch, instance),
        "hddl": partial(dispatcher, instance, rng, learner="hddl", shelf=Shelf((), "")),
        "enumerate": partial(enumerate_all, instance, rng),
    }
    times = {name: median_seconds(decide, 21) for name, decide in deciders.items()}
    for name, seconds in times.items():
        yield {
            "12 jobs": name,
            "ms": round(1e3 * seconds, 3),
            "times the oracle": round(seconds / times["exact oracle"]),
        }
    lab.bound(lab.make("placement", churn=True, vms=30), 20)
    for jobs, centers in ((200, 3), (1000, 3), (200, 8)):
        yield lab.proof(f"dispatch, {jobs:,} jobs, {centers} centres", lab.make("dispatch", jobs=jobs, centers=centers))
    yield lab.proof("the same, delay weight 0.99", lab.make("dispatch", jobs=200, centers=8, delay_weight=0.99))
    yield lab.proof("placement, 1,000 servers", lab.make("placement", servers=1000))
    yield lab.proof("placement, 2,000 VMs with churn", lab.make("placement", churn=True))
    yield lab.proof("the same, 0.2 static watts", lab.make("placement", churn=True, static_watts=0.2))
    yield lab.proof("two-stage, 100 jobs", lab.make("two-stage", jobs=100))


def _gaps(lab: Lab, instances: Sequence[Any], names: Sequence[str], models: Sequence[Any] = ()) -> Iterator[Row]:
    optima = np.array([lab.bound(instance).lower_bound for instance in instances])
    for name in names:
        outcomes = [lab.run(instance, name, seed, models) for seed, instance in enumerate(instances)]
        gaps = np.array([outcome.objective for outcome in outcomes]) / optima - 1
        milliseconds = round(1e3 * float(np.median([outcome.seconds for outcome in outcomes])), 2)
        yield {"method": name, "mean_gap": float(gaps.mean()), "worst_gap": float(gaps.max()), "ms": milliseconds}


def methods(lab: Lab) -> Iterator[Row]:
    instances = [lab.make("dispatch", seed) for seed in _SEEDS]
    yield from _gaps(lab, instances, [method.name for method in catalogue.problem("dispatch").methods()])
    fronts = [dispatch_front(instance, np.random.default_rng(seed)) for seed, instance in enumerate(instances)]
    swarm = np.array([point["energy_gap"] for front in fronts for point in front if point["source"] == "mopso"])
    exact = sum(map(len, fronts)) - len(swarm)
    yield {
        "exact_points": exact / len(fronts),
        "archive_points": len(swarm) / len(fronts),
        "share_found": float(np.sum(swarm < 1e-9) / exact),
        "mean_energy_gap": float(swarm.mean()),
    }


def weights(lab: Lab) -> Iterator[Row]:
    """The paper's Figure 7. The learners are trained anew for each weight, for 200 episodes."""
    learners = ("hddl", "hddl-plus", "hddl-taught")
    for weight in (0.1, 0.3, 0.5, 0.7, 0.9):
        instances = [lab.make("dispatch", seed, delay_weight=weight) for seed in _SEEDS]
        options = {"delay_weight": weight}
        models = [
            part for name in learners for part in make_model(catalogue.problem("dispatch"), name, None, 0, 200, options)
        ]
        best = [lab.run(instance, "enumerate").details for instance in instances]
        row = {"delay_weight": weight} | {f"optimal_{k}": round(np.mean([d[k] for d in best]), 1) for k in best[0]}
        names = ("random", "round-robin", "mopso", *learners)
        yield row | {f"{r['method']}_gap": r["mean_gap"] for r in _gaps(lab, instances, names, models)}


def placers(lab: Lab) -> Iterator[Row]:
    """The paper's Figure 9. A load is one instance, so only `random` varies over the 20 seeds."""
    names = [method.name for method in catalogue.problem("placement").methods()]
    by_load = {load: list(_gaps(lab, [lab.make("placement", load=load)] * 20, names)) for load in _LOADS}
    for index, name in enumerate(names):
        gaps = {f"gap_at_{load:.0%}": rows[index]["mean_gap"] for load, rows in by_load.items()}
        yield {"method": name, **gaps, "ms_at_90%": by_load[0.9][index]["ms"]}


def stages(lab: Lab) -> Iterator[Row]:
    names = [method.name for method in catalogue.problem("two-stage").methods() if method.main]
    yield from _gaps(lab, [lab.make("two-stage", seed) for seed in _SEEDS], [*names, "hddl-taught+dqn-plus"])
    for power_weight, static_watts in ((20, 0), (20, 0.2), (200, 0), (200, 0.2)):
        options = {"power_weight": power_weight, "static_watts": static_watts}
        [row] = _gaps(lab, [lab.make("two-stage", seed, **options) for seed in _SEEDS], ["staged-optimal"])
        yield {"method": row["method"], **options, "mean_gap": row["mean_gap"], "worst_gap": row["worst_gap"]}
