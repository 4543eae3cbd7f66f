"""The verifier on shared nodes, sites, changing caps and pauses, against the product and exhaustive optima."""

import math

import numpy as np
import pytest
from support import cases

import wattbound
from wattbound.bench.agreement import disagreements
from wattbound.bench.forgery import changed
from wattbound.core.schema import fingerprint
from wattbound.formulations.batch.bounds import certificate
from wattbound.problems import batch
from wattbound.verify import documents, problems
from wattbound.verify.command import main as verify

KINDS = ["batch-shared", "batch-sites", "batch-pauses"]
HEAD = {"format": 1, "problem": "batch"}
NODE = {
    "name": "gpu",
    "nodes": 2,
    "initially_on": 2,
    "levels": [{"speed": 100, "watts": 900}],
    "resources": [{"name": "gpus", "count": 4, "share": 1}],
    "idle_watts": 100,
    "off_watts": 0,
    "boot": {"ticks": 0, "watts": 0},
    "shutdown": {"ticks": 0, "watts": 0},
}
JOB = {"submit": 0, "nodes": 1, "work": {"gpu": 2}, "requested": 2, "slack": 4}
CLUSTER = HEAD | {
    "tick_s": 1,
    "horizon": 0,
    "partitions": [NODE],
    "power_caps": {"ticks": [0, 3], "watts": [None, 600]},
    "jobs": [
        JOB | {"id": "a", "needs": {"gpus": 3}, "started": True, "recorded_hosts": [7]},
        JOB | {"id": "b", "needs": {"gpus": 2}, "restart": 1},
    ],
}


def solution(a=(), b=()):
    runs = [{"id": "a", "hosts": [7], **dict(a)}, {"id": "b", "hosts": [0], "pauses": [[1, 3]], **dict(b)}]
    return HEAD | {"jobs": [{"partition": 0, "start": 0, "level": 0} | run for run in runs], "power": []}


def test_a_solution_that_shares_and_pauses_is_scored_by_hand():
    # a draws 100 + 600 W for 2 ticks. b draws 100 + 400 W for 2 ticks and a restart, and ends at 5, on time.
    assert problems.score(CLUSTER, solution()) == (2900, 0)


@pytest.mark.parametrize(
    ("forged", "reason"),
    [
        (solution(b={"hosts": [7]}), "host 7 need too many 'gpus'"),
        (solution(b={"hosts": None}), "hosts must name each"),
        (solution(b={"hosts": [0, 1]}), "hosts must name each"),
        (solution(a={"hosts": [1]}), "keep its recorded_hosts"),
        (solution(a={"start": 1}), "start at its submit"),
        (solution(a={"pauses": [[1, 2]]}), "no restart"),
        (solution(b={"pauses": [[0, 3]]}), "must rise"),
        (solution(b={"pauses": [[1, 1]]}), "must rise"),
        (solution(b={"pauses": [[1, 2], [2, 3]]}), "must rise"),
        (solution(b={"pauses": [[3, 4]]}), "nothing is left"),
    ],
)
def test_a_forged_solution_is_rejected(forged, reason):
    assert not wattbound.check(CLUSTER, forged).feasible
    with pytest.raises(problems.Rejected, match=reason):
        problems.score(CLUSTER, forged)


def test_a_cap_that_falls_under_a_running_job_counts_its_shared_nodes_idle_draw():
    # b starts with no cap, and at tick 3 draws 400 W, and its node 100 W more.
    across = solution(b={"start": 2, "pauses": []})
    assert problems.score(CLUSTER | {"power_caps": {"ticks": [0, 3], "watts": [None, 500]}}, across)
    with pytest.raises(problems.Rejected, match="at tick 3, the jobs draw more than the power cap"):
        problems.score(CLUSTER | {"power_caps": {"ticks": [0, 3], "watts": [None, 499.999]}}, across)


def proof(ticks, prices, limit=0, service_price=0.0):
    claim = {"instance_sha256": "", "service_limit": limit, "lower_bound": 0}
    return HEAD | claim | {"ticks": ticks, "prices": prices, "service_price": service_price}


def test_a_price_where_there_is_no_cap_proves_nothing():
    # Each job pays for its GPUs' share of the idle watts: 2 × (600 + 75) + 2 × (400 + 50).
    assert problems.bound(CLUSTER, proof([0, 3], [[0.0], [1e9]])) == 2250
    with pytest.raises(problems.Rejected, match="needs 2"):
        problems.bound(CLUSTER, proof([0, 3], [[0.0]]))


@pytest.mark.parametrize("kind", KINDS)
def test_any_prices_have_one_value_and_it_is_at_most_the_optimum(kind):
    rng = np.random.default_rng(0)
    for case in cases(kind):
        instance, limit = wattbound.load(case["instance"]), case["service_limit"]
        given, resources = problems.read_instance(case["instance"]), batch.resource_table(instance)
        assert documents.fingerprint(given) == fingerprint(instance)
        optimum = math.inf if case["optimum"] is None else case["optimum"]
        typical = 30 * resources.size.min() / resources.size * resources.tariffs[0].values.max()
        best, highest = proof(list(range(0, 17, 2)), np.zeros((len(typical), 8)).tolist(), limit), 0.0
        for _ in range(12):
            steps = rng.normal(size=(len(typical), 8)) * (rng.random((len(typical), 8)) < 0.3) * typical[:, None]
            price = max(best["service_price"] + rng.normal() * typical.max(), 0.0)
            tried = best | {"prices": (best["prices"] + steps).tolist(), "service_price": price}
            exact = problems.value(given, problems.read_certificate(given, tried))
            theirs = math.inf if exact is None else float(exact)
            ours = certificate.value(instance, batch.Certificate.model_validate(tried))
            assert ours <= theirs <= optimum * (1 + 1e-9)
            assert max(ours, 0) == pytest.approx(theirs, rel=1e-8, abs=1e-6)
            if theirs > highest:
                best, highest = tried, theirs


@pytest.mark.parametrize("kind", KINDS)
def test_the_evaluators_agree_on_sound_and_broken_solutions(kind):
    rng, verdicts = np.random.default_rng(0), set()
    for case in cases(kind):
        instance, given = wattbound.load(case["instance"]), problems.read_instance(case["instance"])
        try:
            method = "cheapest" if "pauses" in kind else "planner"
            sound = wattbound.run(instance, method).solution.model_dump(mode="json")
        except wattbound.InputError:
            continue
        for document in [sound, *(changed(sound, rng) for _ in range(12))]:
            try:
                ours = wattbound.check(instance, document)
            except wattbound.InputError:
                ours = None
            verdicts.add(is_valid := ours is not None and ours.feasible)
            if not is_valid:
                with pytest.raises(problems.Rejected):
                    problems.read_solution(given, document)
                continue
            theirs = problems.read_solution(given, document).score
            assert (float(theirs.objective), theirs.service) == (pytest.approx(ours.objective, rel=1e-12), ours.service)
    assert verdicts == {True, False}


def test_nodes_that_started_jobs_strand_past_the_horizon_count_in_the_bound(cli):
    # Two nodes idle at 800 W for 4 and 6 ticks, and each job adds 100 W: 9,000 J. Pooled, each would pay an eighth of
    # a node. A third job, of 100 W for one tick, fits beside them.
    free = {"ticks": 0, "watts": 0}
    node = {
        "name": "p",
        "nodes": 2,
        "initially_on": 2,
        "idle_watts": 800,
        "off_watts": 0,
        "boot": free,
        "shutdown": free,
    }
    node |= {"levels": [{"speed": 1, "watts": 1600}], "resources": [{"name": "gpus", "count": 8, "share": 1}]}
    job = {"submit": 0, "nodes": 1, "needs": {"gpus": 1}, "requested": 9, "slack": 0}
    jobs = [job | {"id": f"j{k}", "work": {"p": k}, "started": True, "recorded_hosts": [k]} for k in (4, 6)]
    jobs.append(job | {"id": "free", "submit": 2, "work": {"p": 1}})
    instance = wattbound.load(
        {"format": 1, "problem": "batch", "tick_s": 1, "horizon": 0, "partitions": [node], "jobs": jobs}
    )
    found = wattbound.bound(instance, service_limit=0)
    assert (found.objective, found.certified_bound) == pytest.approx((9100, 9100))
    wattbound.save(instance, "i.json")
    cli("gap i.json --method easy+always-on --proofs proofs")
    assert verify(["proofs"]) == 0


@pytest.mark.parametrize("seed", range(12))
def test_with_stranded_nodes_any_prices_have_one_value_and_it_is_at_most_the_optimum(seed):
    rng = np.random.default_rng(seed)
    fields = cases("batch-shared")[seed]["instance"]
    jobs = [
        job
        | {"submit": 0, "started": True, "recorded_hosts": [place + k for k in range(job["nodes"])], "work": {name: 3}}
        if "needs" in job and place < 2
        else job
        for place, job in enumerate(fields["jobs"])
        for name in list(job["work"])[:1]
    ]
    partitions = [one | {"nodes": one["nodes"] + 2, "initially_on": one["nodes"] + 2} for one in fields["partitions"]]
    changes = {"jobs": jobs, "partitions": partitions, "horizon": int(rng.integers(2)), "power_cap_watts": None}
    assert list(disagreements(wattbound.load(fields | changes), int(rng.integers(3)))) == []
