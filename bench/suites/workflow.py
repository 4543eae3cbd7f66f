"""Workflows: how tight the oracle is, and J-OPT against its baselines."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from wattbound.bench.suites.lab import Lab, Row, median_seconds

_FAMILIES = ("CyberShake", "Epigenomics", "Inspiral", "Montage", "Sipht")
_SMALL, _MEDIUM = "[23][0-9]", "100"
_METHODS = ("random-ff", "enreal", "heros-dag", "j-opt@alpha=0.1", "j-opt", "j-opt@alpha=0.9")


def _mix(lab: Lab, size: str, seed: int = 0, **options: Any) -> Any:
    traces = [lab.file(f"dax/{family}_{size}.xml*") for family in _FAMILIES]
    return lab.make("workflow", seed, trace=traces, workflows=20, **options)


def _alibaba(lab: Lab, **options: Any) -> Any:
    return lab.make("workflow", trace=[lab.file("alibaba/*.csv*")], workflows=1000, hosts=1024, **options)


def oracle(lab: Lab) -> Iterator[Row]:
    montage = lab.make("workflow", trace=[lab.file("dax/Montage_1000.xml*")], hosts=128)
    for label, instance in (("Montage, 1,000 tasks, 128 hosts", montage), ("1,000 Alibaba workflows", _alibaba(lab))):
        yield {"j-opt on": label, "seconds": round(median_seconds(partial(lab.run, instance, "j-opt"), 3), 3)}
    lab.bound(lab.make("workflow", tasks=20), 60)
    for path in sorted(lab.data.glob("dax/*.xml*")):
        yield lab.proof(path.name.split(".")[0], lab.make("workflow", trace=[path]))
    yield lab.proof("20 small workflows", _mix(lab, _SMALL))
    yield lab.proof("20 workflows of 100 tasks", _mix(lab, _MEDIUM))
    yield lab.proof(
        "Montage_100, 4 cores, 100 Mbit",
        lab.make("workflow", trace=[lab.file("dax/Montage_100.xml*")], cores=4, bandwidth="100Mbit"),
    )
    yield lab.proof("12 random tasks, 4 hosts of 4 cores", lab.make("workflow", hosts=4, cores=4))


def methods(lab: Lab) -> Iterator[Row]:
    """The bound is at the worst lateness of any method, so it holds for all. Mixes average three seeds."""
    for idle_watts in (120, 0):
        for load in (0.1, 0.8):
            settings = {"load": load, "idle_watts": idle_watts}
            yield from _compared(lab, "Pegasus", [_mix(lab, _MEDIUM, seed, **settings) for seed in range(3)], settings)
            yield from _compared(lab, "Alibaba", [_alibaba(lab, **settings)], settings)


def _compared(lab: Lab, workload: str, instances: list[Any], settings: Row) -> Iterator[Row]:
    outcomes = {name: [lab.run(instance, name) for instance in instances] for name in _METHODS}
    latest = [max(found[k].service for found in outcomes.values()) for k in range(len(instances))]
    bound = np.mean(
        [lab.bound(instance, 10, limit).lower_bound or 0 for instance, limit in zip(instances, latest, strict=True)]
    )
    for name, found in outcomes.items():
        yield {
            "workload": workload,
            "method": name,
            **settings,
            "total_MJ": round(np.mean([o.objective for o in found]) / 1e6, 2),
            "bound_MJ": round(bound / 1e6, 2),
            "network_MJ": round(np.mean([o.breakdown["switches"] + o.breakdown["ports"] for o in found]) / 1e6, 3),
            "switch_seconds": round(np.mean([o.details["switch_seconds"] for o in found])),
        }
