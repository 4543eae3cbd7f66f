"""The simulator on shared nodes, sites, changing caps and pauses, and the planner's choices."""

import math
import subprocess
import sys

import numpy as np
import pytest
from support import cases

import wattbound
from wattbound.batch import Action, Start
from wattbound.core.errors import DoesNotApply, Stuck
from wattbound.core.interpreting import plain
from wattbound.heuristics.batch import cluster, delays
from wattbound.heuristics.batch.forecast import tariffs_of

GPUS = 4
NODE = {
    "name": "p",
    "nodes": 3,
    "initially_on": 3,
    "levels": [{"speed": 100, "watts": 900}],
    "resources": [{"name": "gpus", "count": GPUS, "share": 1}],
    "idle_watts": 100,
    "off_watts": 0,
    "boot": {"ticks": 0, "watts": 0},
    "shutdown": {"ticks": 0, "watts": 0},
}


def job(submit, work, gpus=None, **more):
    needs = {"needs": {"gpus": gpus}} if gpus else {}
    return {"submit": submit, "nodes": 1, "work": {"p": work}, "requested": work, "slack": 0} | needs | more


def instance_of(*jobs, nodes=3, **more):
    """The jobs are named a, b, c, ... A tick is an hour."""
    partitions = [NODE | {"nodes": nodes, "initially_on": nodes}]
    named = [{"id": chr(97 + index)} | one for index, one in enumerate(jobs)]
    fields = {"format": 1, "problem": "batch", "tick_s": 3600, "horizon": 8, "partitions": partitions}
    return wattbound.load(fields | {"jobs": named} | more)


def hourly(*values, **more):
    return {"unit": "gCO2", "ticks": list(range(len(values))), "values": list(values)} | more


def runs(instance, method):
    return wattbound.run(instance, method).solution.jobs


def starts(instance, method):
    return [run.start for run in runs(instance, method)]


def drawn(seed, *, count=20, **more):
    rng = np.random.default_rng(seed)
    jobs = []
    for submit in np.sort(rng.integers(0, 40, count)).tolist():
        work = int(rng.integers(1, 9))
        figures = {"nodes": int(rng.choice([1, 1, 2, 3])), "requested": work + int(rng.integers(4))}
        jobs.append(job(submit, work, int(rng.integers(GPUS + 1)), slack=int(rng.integers(20)), restart=1, **figures))
    return instance_of(*jobs, **more)


def first_come_on_hosts(instance, rank):
    """Tick by tick. A job with no needs takes nodes that have no label."""
    placed, waiting = [], list(instance.jobs)
    for now in range(1000):
        while waiting and (one := waiting[0]).submit <= now:
            running = [(other, hosts) for other, start, hosts in placed if now < start + other.work["p"]]
            used = [sum(other.needs["gpus"] for other, hosts in running if host in hosts) for host in range(3)]
            free = used.count(0) - sum(other.nodes for other, hosts in running if not hosts)
            unused = [host for host in range(3) if not used[host]][:free]
            roomy = [host for host in range(3) if one.needs and 0 < used[host] <= GPUS - one.needs["gpus"]]
            if len(roomy + unused) < one.nodes:
                break
            hosts = sorted(roomy + unused, key=lambda host, used=used: (rank(used[host]), host))[: one.nodes]
            placed.append((waiting.pop(0), now, hosts if one.needs else []))
    return [(start, hosts) for _, start, hosts in placed]


@pytest.mark.parametrize(
    ("place", "rank"), [("first", lambda used: not used), ("best", lambda used: -used), ("spread", lambda used: used)]
)
def test_a_placer_follows_its_rule(place, rank):
    for seed in range(20):
        ours = runs(instance := drawn(seed), f"fcfs+always-on@place={place}")
        assert [(run.start, list(run.hosts or ())) for run in ours] == first_come_on_hosts(instance, rank), seed


@pytest.mark.parametrize("queue", ["easy", "conservative"])
def test_a_job_backfills_onto_a_shared_node_only_if_that_frees_it_no_later(queue):
    # b needs the node that a holds until 5. c would keep it until 7, and so waits for b. d ends at 5.
    instance = instance_of(job(0, 5, 1), job(1, 1), job(2, 5, 1), job(2, 3, 1), nodes=1)
    assert starts(instance, f"{queue}+timeout") == [0, 5, 6, 2]


def test_recorded_keeps_a_logs_hosts_where_first_fit_would_delay_a_job():
    # The log has a and b apart, with c and d beside them. First fit puts a and b together, and d must wait.
    sizes = [(1, 40), (1, 41), (3, 40), (3, 41)]
    instance = instance_of(*(job(1, 5, gpus, recorded_start=2, recorded_hosts=[at]) for gpus, at in sizes), nodes=2)
    assert [(run.start, *run.hosts) for run in runs(instance, "recorded")] == [(2, at) for _, at in sizes]
    assert starts(instance, "fcfs+always-on") == [1, 1, 1, 6]


@pytest.mark.parametrize("method", ["sjf+timeout", "green+timeout", "planner", "cheapest", "recorded"])
def test_started_jobs_go_first_and_keep_their_hosts(method):
    going = {"started": True, "slack": 9, "recorded_start": 0}
    jobs = job(0, 1, restart=0), job(0, 4, 3, **going), job(0, 4, 3, recorded_hosts=[0], **going)
    _, second, third = runs(instance_of(*jobs, nodes=2, tariff=hourly(9, 9, 1)), method)
    assert (second.start, second.hosts, third.start, third.hosts) == (0, (1,), 0, (0,))


@pytest.mark.parametrize("method", ["fcfs+timeout", "easy+timeout", "conservative+timeout", "planner"])
def test_a_job_is_held_if_its_request_runs_into_a_lower_cap(method):
    caps = {"ticks": [0, 3, 6], "watts": [None, 1000, None]}
    # Only one job of 900 W may run from 3 to 6. b would be done by then, but asks for longer, so it waits for a.
    assert starts(instance_of(job(0, 5), job(0, 2, requested=4), power_caps=caps), method) == [0, 5]
    assert starts(instance_of(job(0, 5), job(0, 3), power_caps=caps), method) == [0, 0]
    with pytest.raises(Stuck, match="outran its request"):
        runs(instance_of(job(0, 5), job(0, 4, requested=3), power_caps=caps), method)


def test_a_policy_sees_what_held_nodes_have_left_and_names_hosts():
    seen = []

    @wattbound.online
    def on_host_two(view):
        seen.append([(host.label, host.left["gpus"]) for host in view.hosts])
        return Action([Start(one, hosts=[2]) for one in view.waiting])

    assert [run.hosts for run in runs(instance_of(job(0, 4, 1), job(1, 1, 2)), on_host_two)] == [(2,), (2,)]
    assert seen == [[], [(2, 3)], [(2, 3)], []]
    with pytest.raises(wattbound.InputError, match="fit the free nodes, their hosts"):
        runs(instance_of(job(0, 4, 3), job(1, 1, 2)), on_host_two)


def test_a_policy_pauses_and_resumes():
    @wattbound.online
    def when_cheap(view):
        if view.tariff_values[0] > 1:
            return Action(pause=[run.job for run in view.running], wake=view.now + 1)
        return Action([*view.waiting, *(run.job for run in view.paused)], wake=view.now + 1)

    # It runs in ticks 0 and 1, and then for a restart and its last tick, from 4.
    outcome = wattbound.run(instance_of(job(0, 3, 2, restart=1), tariff=hourly(1, 1, 5, 5, 1)), when_cheap)
    assert (outcome.solution.jobs[0].pauses, outcome.service) == (((2, 4),), 3)
    with pytest.raises(wattbound.InputError, match="to have a restart"):
        runs(instance_of(job(0, 3), tariff=hourly(1, 5, 1)), when_cheap)


def test_cheapest_takes_the_cheapest_ticks_within_its_slack():
    for seed in range(30):
        rng = np.random.default_rng(seed)
        values, work, slack = rng.permutation(30).tolist(), int(rng.integers(1, 9)), int(rng.integers(15))
        instance = instance_of(job(0, work, slack=slack, restart=0), tariff=hourly(*values), horizon=0)
        least = 0.9 * sum(sorted(values[: work + slack])[:work])
        assert wattbound.run(instance, "cheapest").objective == pytest.approx(least), seed


def test_threshold_runs_below_its_percentile_until_the_slack_is_spent():
    # Half of each day costs 1, in every other hour. After three pauses the slack of 3 is spent.
    instance = instance_of(job(0, 6, slack=3, restart=0), tariff=hourly(*[1, 5] * 30))
    assert runs(instance, "threshold")[0].pauses == ((1, 2), (3, 4), (5, 6))
    assert not runs(instance, "threshold@percentile=60")[0].pauses
    with pytest.raises(DoesNotApply, match="--restart"):
        runs(instance_of(job(0, 6)), "threshold")


@pytest.mark.parametrize("method", ["green+timeout", "planner"])
def test_a_job_waits_for_what_the_forecast_says(method):
    tariff = hourly(5, 5, 5, 5, 3, 0, forecast=[5, 5, 5, 5, 1, 5])
    assert starts(instance_of(job(0, 1, slack=5), tariff=tariff), method) == [4]


def test_the_planner_takes_the_cleanest_site_that_has_room():
    one_node = NODE | {"nodes": 1, "initially_on": 1}
    sites = [one_node | {"name": "coal", "tariff": hourly(800)}, one_node | {"name": "wind", "tariff": hourly(20)}]
    anywhere = job(0, 3) | {"work": {"coal": 3, "wind": 3}}
    placed = runs(instance_of(anywhere, anywhere, partitions=sites), "planner")
    assert [(run.partition, run.start) for run in placed] == [(1, 0), (0, 0)]


def test_the_planner_slows_a_job_only_within_its_slack():
    # At half speed, a job takes twice as long at a third of the watts.
    slow = [NODE | {"levels": [*NODE["levels"], {"speed": 50, "watts": 300}]}]
    placed = runs(instance_of(job(0, 2, slack=2), job(0, 2, slack=1), partitions=slow), "planner")
    assert [(run.level, run.start) for run in placed] == [(1, 0), (0, 0)]


def test_the_planner_learns_that_jobs_are_shorter_than_they_ask():
    # By their requests, these jobs run for whole days, and cost the same at any time. Each day's hour 5 is cheap.
    jobs = [job(24 * day, 1, requested=96, slack=8) for day in range(8)]
    tariff = hourly(*[1 if hour % 24 == 5 else 9 for hour in range(400)])
    waits = [start % 24 for start in starts(instance_of(*jobs, nodes=50, tariff=tariff), "planner")]
    assert (waits[0], waits[-1]) == (0, 5)


def test_under_the_planner_a_stream_of_small_jobs_starves_no_wide_one():
    stream = [job(hour, 3, slack=2) for hour in range(200)]
    named = [one | {"id": str(index)} for index, one in enumerate([job(5, 4, nodes=3, slack=2), *stream])]
    assert starts(instance_of(*named, tariff=hourly(*[1, 2, 9] * 90)), "planner")[0] <= 5 + 2 + 3


METHODS = ["easy+timeout@place=spread", "conservative+timeout", "green+timeout", "threshold", "cheapest", "planner"]


@pytest.mark.parametrize("method", METHODS)
def test_plain_python_and_compiled_kernels_give_one_valid_solution(method, monkeypatch):
    slow_boots = {"boot": {"ticks": 2, "watts": 200}, "shutdown": {"ticks": 1, "watts": 100}}
    caps = {"ticks": [0, 9, 20, 31], "watts": [2700, 1500, None, 2700]}
    tariff = hourly(*np.random.default_rng(0).uniform(1, 9, 99).tolist())
    instance = drawn(1, count=12, partitions=[NODE | slow_boots], power_caps=caps, tariff=tariff)
    solutions = []
    for chosen in (plain, lambda kernel: kernel):
        for module in (cluster, delays):
            monkeypatch.setattr(module, "call_kernel", lambda _, kernel, *given, chosen=chosen: chosen(kernel)(*given))
        outcome = wattbound.run(instance, method)
        assert outcome.feasible
        solutions.append(outcome.solution)
    assert solutions[0] == solutions[1]


@pytest.mark.parametrize("kind", ["batch-shared", "batch-sites"])
def test_an_episodes_rewards_add_up_to_its_solutions_score(kind):
    pytest.importorskip("gymnasium")
    rng, episodes = np.random.default_rng(0), 0
    for case in cases(kind):
        instance, steps, is_over = wattbound.load(case["instance"]), [], False
        try:
            wattbound.run(instance, "easy+timeout")
            environment = wattbound.environment(instance)
            environment.reset()
            while not is_over:
                _, _, is_over, _, info = environment.step(int(rng.integers(10)))
                steps.append(info)
        except wattbound.InputError:
            continue
        outcome = wattbound.check(instance, environment.solution())
        assert math.fsum(step["objective"] for step in steps) == pytest.approx(outcome.objective)
        assert sum(step["lateness_s"] for step in steps) == outcome.details["lateness_s"]
        episodes += 1
    assert episodes > 10


def test_a_view_does_not_show_when_the_true_tariff_changes_behind_its_forecast():
    tariff = hourly(5, 5, 9, 1, 1, forecast=[5, 4, 4, 4, 2])
    ticks, values = tariffs_of(instance_of(job(0, 1), tariff=tariff)).visible(0)
    assert (ticks.tolist(), values.tolist()) == ([0, 1, 4], [[5, 4, 2]])


def test_an_optimum_of_nothing_has_proofs_that_hold(cli):
    free_later = instance_of(job(0, 1, 2, slack=3), nodes=1, horizon=0, tariff=hourly(7, 0)).model_dump(mode="json")
    rows = cli("gap i.json --method easy+timeout --method planner --proofs proofs --json", i=free_later).rows
    assert [row["best"] for row in rows] == [0, 0] and all(row["certified_gap"] in (None, 0) for row in rows)
    subprocess.run([sys.executable, "-I", "-S", "proofs/verify.pyz", "proofs"], check=True)
