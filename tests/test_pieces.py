"""Long instances, split in time."""

import numpy as np
import pytest
from hypothesis import given, settings
from properties import optimum, tiny_cases

import wattbound
from wattbound.bench.study.cluster import Cluster, local_cluster
from wattbound.formulations.dvfs import pieces
from wattbound.formulations.workflow.bounds import stretches
from wattbound.formulations.workflow.bounds.certificate import joules
from wattbound.problems.workflow.windows import windows
from wattbound.verify import problems


def test_two_dask_workers_make_one_valid_certificate(monkeypatch):
    instance = wattbound.generate("dvfs", tasks=1200, arrivals="bursty", servers=20)
    whole = wattbound.bound(instance, time_limit=1.5)
    monkeypatch.setattr(pieces, "PIECE_TASKS", 300)
    monkeypatch.setattr(pieces, "FEWEST_PIECES", 2)
    with local_cluster(Cluster(workers=2)) as cluster:
        found = wattbound.bound(instance, scheduler=cluster.scheduler_address, time_limit=120, gap=0.03)
        assert cluster.scheduler.n_tasks == len(pieces.split(instance)) > 2
    confirmed = problems.bound(instance.model_dump(mode="json"), found.certificate.model_dump(mode="json"))
    assert 1.005 * found.floor < found.certified_bound <= confirmed <= whole.objective and found.gap <= 0.03


@settings(max_examples=60)
@given(tiny_cases("workflow", having="workflows"))
def test_the_stretches_stay_below_the_optimum(case):
    instance, limit = case
    if windows(instance, limit).possible:
        for size in (2, 100):
            awake = 0
            for group in stretches.apart(instance, limit):
                bounds = [0]
                stretches.solve(bounds.append, stretches.Relaxation(group, limit, size), np.inf)
                awake += max(bounds)
            assert joules(instance, awake, 0) <= optimum(instance, limit) * (1 + 1e-12)


def test_the_stretches_see_that_tasks_cannot_move():
    # Three tasks of 2 ticks, due at 4, on hosts of two cores. If one could pause, 3 host-ticks would do.
    task = {"ticks": 2, "instances": 1, "cores": 1, "chatty": False}
    flow = {"id": "w", "release": 0, "deadline": 4, "tasks": [task | {"id": name} for name in "abc"], "edges": []}
    instance, bounds = wattbound.generate("workflow", hosts=2, cores=2).replace(workflows=[flow]), []
    stretches.solve(bounds.append, stretches.Relaxation(instance, 0, 3), np.inf)
    assert max(bounds) == pytest.approx(4)
