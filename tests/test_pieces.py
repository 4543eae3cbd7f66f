"""Long instances, split in time."""

import numpy as np
from hypothesis import given, settings
from properties import generators, optimum, tiny_cases
from support import bound_with

import wattbound
from wattbound.bench.study.cluster import Cluster, local_cluster
from wattbound.core.settings import Settings
from wattbound.formulations.dvfs import pieces
from wattbound.formulations.dvfs.parameters import Parameters
from wattbound.formulations.workflow.bounds import host_time, splitting, stretches
from wattbound.formulations.workflow.bounds.cases import cases_of, decompose
from wattbound.formulations.workflow.bounds.certificate import joules
from wattbound.formulations.workflow.bounds.subgradient import find_prices
from wattbound.problems.workflow.graph import graph
from wattbound.problems.workflow.windows import windows
from wattbound.verify import problems


def test_two_dask_workers_make_one_valid_certificate():
    instance = wattbound.generate("dvfs", tasks=1200, arrivals="bursty", servers=20)
    whole = wattbound.bound(instance, effort=1.5)
    small = Parameters(piece_tasks=300, fewest_pieces=2)
    with local_cluster(Cluster(workers=2)) as cluster:
        found = bound_with(small, instance, Settings(120, gap=0.03, scheduler=cluster.scheduler_address))
        assert cluster.scheduler.n_tasks == len(pieces.split(instance, small)) > 2
    confirmed = problems.bound(instance.model_dump(mode="json"), found.certificate.model_dump(mode="json"))
    assert 1.005 * found.floor < found.certified_bound <= confirmed <= whole.objective and found.gap <= 0.03


@settings(max_examples=80)
@given(tiny_cases("workflow", having="workflows"), generators)
def test_the_stretches_stay_below_the_optimum_wherever_time_is_cut(case, rng):
    instance, limit = case
    if not (spans := windows(instance, limit)).possible:
        return
    g, parts = graph(instance), decompose(instance, spans)
    cases, best = cases_of(instance, spans, parts), optimum(instance, limit)
    *_, (_, found) = find_prices(instance, cases, 200, lambda: 0)
    anywhere = sorted({0, len(parts.cuts) - 1, *rng.integers(len(parts.cuts), size=2).tolist()})
    for ends, prices, size in [
        (splitting.find_ends(g, spans, parts.cuts), found, 100),
        (anywhere, found, 2),
        (anywhere, found + rng.normal(0, 0.3, len(found)), 100),
    ]:
        awake, by_interval, *_ = host_time.value(instance, cases, prices)
        for piece in splitting.pieces(g, spans, parts.cuts, ends, prices, by_interval) if awake < np.inf else ():
            bounds = []
            stretches.solve(bounds.append, stretches.of_longest(instance, spans, piece.tasks, size), np.inf)
            awake += max([piece.priced, *(bound.host_ticks for bound in bounds)]) - piece.priced
        assert joules(instance, awake, 0) <= best * (1 + 1e-12)


def test_time_is_cut_at_a_barrier_that_little_work_crosses():
    # Three tasks of 200 ticks come before three others, and one of 1 tick may run at any time.
    task = {"ticks": 200, "instances": 1, "cores": 1, "chatty": False}
    flow = {"id": "w", "release": 0, "deadline": 400, "tasks": [task | {"id": name} for name in "abcdef"]}
    flow["tasks"].append(task | {"id": "short", "ticks": 1})
    flow["edges"] = [{"parent": parent, "child": child, "bytes": 0} for parent in "abc" for child in "def"]
    instance = wattbound.generate("workflow", hosts=2, cores=2).replace(workflows=[flow])
    cuts = decompose(instance, spans := windows(instance, 0)).cuts
    assert cuts[splitting.find_ends(graph(instance), spans, cuts)].tolist() == [0, 200, 400]


def test_the_stretches_see_that_tasks_cannot_move():
    # Three tasks of 2 ticks, due at 4, on hosts of two cores. If one could pause, 3 host-ticks would do.
    task = {"ticks": 2, "instances": 1, "cores": 1, "chatty": False}
    flow = {"id": "w", "release": 0, "deadline": 4, "tasks": [task | {"id": name} for name in "abc"], "edges": []}
    instance, bounds = wattbound.generate("workflow", hosts=2, cores=2).replace(workflows=[flow]), []
    stretches.solve(bounds.append, stretches.of_longest(instance, windows(instance, 0), np.arange(3), 3), np.inf)
    assert bounds[-1] == (4, True)
