"""The search of `batch` on its own, against exhaustive optima and on clusters that are too large for those."""

import numpy as np
import pytest
from support import bound_with, cases

import wattbound
from wattbound.core.settings import Settings
from wattbound.formulations.batch.parameters import Parameters

NO_SOLVER = Parameters(exact_variables=0, least_jobs=0, layout_s=0.01)
KINDS = ("batch-shared", "batch-sites", "batch-pauses")


@pytest.mark.parametrize("kind", KINDS)
def test_the_default_oracle_proves_every_known_optimum(kind):
    for case in cases(kind):
        found = wattbound.bound(case["instance"], service_limit=case["service_limit"])
        expected = ("infeasible", None) if case["optimum"] is None else ("optimal", pytest.approx(case["optimum"]))
        assert (found.status, found.objective) == expected


@pytest.mark.parametrize("kind", KINDS)
def test_the_search_alone_finds_many_known_optima(kind):
    # The ledger refuses an invalid schedule, and one below a bound.
    reached = []
    for case in cases(kind):
        found = bound_with(
            NO_SOLVER, wattbound.load(case["instance"]), Settings(0.15, by_effort=True), case["service_limit"]
        )
        if case["optimum"] is not None:
            assert found.lower_bound <= case["optimum"] * (1 + 1e-9)
            reached.append(found.objective == pytest.approx(case["optimum"]))
    assert np.mean(reached) >= 0.4


def mixed_cluster(seed):
    """Two sites under a cap, with jobs that share nodes, pause, have started, or do none of these."""
    rng = np.random.default_rng(seed)
    hours = list(range(0, 1200, 20))
    partitions = [
        {
            "name": name,
            "nodes": 6,
            "initially_on": 6,
            "levels": [{"speed": 100, "watts": 900}, {"speed": 80, "watts": 650}],
            "resources": [{"name": "gpus", "count": 4, "share": 0.8}, {"name": "cores", "count": 8, "share": 0.2}],
            "idle_watts": 200,
            "off_watts": 10,
            "boot": {"ticks": 2, "watts": 300},
            "shutdown": {"ticks": 1, "watts": 200},
            "tariff": {"unit": "gCO2", "ticks": hours, "values": rng.integers(50, 400, len(hours)).tolist()},
        }
        for name in "ab"
    ]
    jobs = []
    for index in range(120):
        work = int(rng.integers(3, 60))
        job = {
            "id": f"j{index}",
            "submit": int(rng.integers(500)) if index > 3 else 0,
            "started": index <= 3,
            "nodes": int(rng.choice([1, 1, 1, 2])),
            "work": dict.fromkeys(rng.choice(["a", "b", "ab"]) if index > 3 else "ab"[index % 2], work),
            "requested": work,
            "slack": int(rng.integers(100)),
        }
        if rng.random() < 0.8:
            job["needs"] = {"gpus": int(rng.integers(1, 5)), "cores": int(rng.integers(1, 7))}
        if index < 2:
            job |= {"nodes": 1, "needs": {"gpus": 1}, "recorded_hosts": [7]}
        if rng.random() < 0.5:
            job["restart"] = int(rng.integers(3))
        jobs.append(job)
    fields = {"format": 1, "problem": "batch", "tick_s": 180, "horizon": 600, "power_cap_watts": 8000}
    return wattbound.load(fields | {"partitions": partitions, "jobs": jobs})


@pytest.mark.parametrize("seed", range(3))
def test_the_search_narrows_a_cluster_that_has_everything(seed):
    instance = mixed_cluster(seed)
    easy = wattbound.run(instance, "easy+timeout")
    found = wattbound.bound(instance, effort=1.5)
    assert any(run.pauses for run in found.solution.jobs)
    assert found.objective < 0.9 * easy.objective and found.gap < 0.25


def test_rows_share_their_work_and_state_their_width():
    rows = wattbound.gap("batch-medium", effort=8)
    assert list(rows.width) == pytest.approx(list(rows.best / rows.lower_bound - 1))
    assert rows.width.max() < 0.03
