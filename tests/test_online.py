"""An online method cannot see the future: change what comes after a moment, and no earlier decision may change."""

import numpy as np
import pytest
from support import FAULTS, REWRITES

import wattbound
from wattbound import catalogue
from wattbound.core.errors import Stuck
from wattbound.problems.batch import schedule_of


def batch(method, seed):
    instance = wattbound.generate(
        "batch", jobs=90, nodes=16, window="2d", tick=60, slack="5h", daily_carbon=True, seed=seed
    )
    jobs = [job.replace(restart=5) for job in instance.jobs]
    has_forecast = seed % 2
    tariff = instance.tariff.replace(forecast=instance.tariff.values[::-1] if has_forecast else None)
    instance = instance.replace(jobs=jobs, tariff=tariff)
    past, cut = jobs[:50], jobs[50].submit - 1
    ends = schedule_of(instance, wattbound.run(instance, method).solution).finish
    # How long a job will run is not known until it ends. Nor is the tariff behind a forecast, or more than a day ahead.
    longer = [
        job.replace(work={"cluster": job.work["cluster"] + 77}) if end > cut else job
        for job, end in zip(past, ends, strict=False)
    ]
    ticks = np.array(tariff.ticks)
    dearer = {"values": (tariff.values * np.where(ticks > cut + (0 if has_forecast else 1440), 3, 1)).tolist()}
    if has_forecast:
        dearer["forecast"] = (tariff.forecast * np.where(ticks > cut + 1440, 3, 1)).tolist()
    future = [job.replace(submit=cut + 1, nodes=16) for job in jobs[50:60]]
    others = [instance.replace(jobs=past), instance.replace(jobs=[*longer, *future], tariff=tariff.replace(**dearer))]

    def decisions(solution):
        runs = [
            (run.replace(pauses=()), [tick for pause in run.pauses for tick in pause if tick <= cut])
            for run in solution.jobs
            if run.start <= cut
        ]
        return runs, [one for one in solution.power if one.tick <= cut]

    return [instance, *others], decisions


def dvfs(method, seed):
    rng = np.random.default_rng(seed)
    instance = wattbound.generate("dvfs", tasks=40, servers=100 if "dqn" in method else 4, arrivals="bursty", seed=seed)
    instance = instance.replace(horizon=int(rng.integers(500, 2500)))
    cut = instance.tasks[rng.integers(10, 35)].arrival // 10 * 10
    past = [task for task in instance.tasks if task.arrival <= cut]
    future = [t.replace(arrival=t.arrival + 70, work=9, deadline=t.deadline + 90) for t in instance.tasks[len(past) :]]

    def decisions(solution):
        boots = {(spell.server, spell.boot) for spell in solution.power if spell.boot <= cut}
        shutdowns = {(spell.server, spell.shutdown) for spell in solution.power if spell.shutdown <= cut}
        return [run for run in solution.tasks if run.start <= cut], boots, shutdowns

    return [instance, instance.replace(tasks=past + future), instance.replace(tasks=past)], decisions


def provisioning(method, seed):
    instance, cut = wattbound.generate("provisioning", window=2500, seed=seed), 200 + 40 * seed
    others = [instance.replace(load=[*instance.load[:cut], *[load] * 50]) for load in (64_000, 0)]
    return [instance, *others], lambda solution: (solution.boot[: cut + 1], solution.shutdown[: cut + 1])


def dispatch(method, seed):
    instance = wattbound.generate("dispatch", seed=seed)
    past, future = instance.jobs[:7], [job.replace(bytes=1) for job in instance.jobs[7:10]]
    return [instance, instance.replace(jobs=[*past, *future])], lambda solution: solution.jobs[:7]


def placement(method, seed):
    instance = wattbound.generate("placement", churn=True, vms=900, load=1.1, seed=seed)
    cut = instance.vms[600].start
    # When a VM will leave is not known either.
    past = [vm.replace(end=vm.end + 500) if vm.end > cut else vm for vm in instance.vms if vm.start <= cut]
    return [instance, instance.replace(vms=past)], lambda solution: solution.vms[: len(past)]


def two_stage(method, seed):
    instance = wattbound.generate("two-stage", seed=seed)
    # Large enough that some jobs find their first choice full.
    past = [job.replace(vms=size) for job, size in zip(instance.jobs, [300, 300, 100, 200, 100, 200], strict=False)]
    futures = [[], [instance.jobs[6].replace(vms=250)], [job.replace(vms=1) for job in instance.jobs[6:]]]
    instances = [instance.replace(jobs=[*past, *future]) for future in futures]
    alone = wattbound.run(instances[0], method, seed=seed).solution.vms

    def decisions(solution):
        # A solution only counts each server's VMs, so those of the earlier jobs must all still be there.
        return solution.jobs[: len(past)], [np.minimum(a, b).tolist() for a, b in zip(alone, solution.vms, strict=True)]

    return instances, decisions


def workflow_decisions(instance, cut):
    """The tasks that have started before the cut, or whose data is on its way to them."""
    edges = [(flow.id, edge) for flow in instance.workflows for edge in flow.edges]

    def decisions(solution):
        runs = {(run.workflow, run.id): run for run in solution.tasks}
        decided = {key for key, run in runs.items() if run.start < cut}
        for flow, edge in (pair for pair in edges if (pair[0], pair[1].child) in runs):
            parent, child = runs[flow, edge.parent], runs[flow, edge.child]
            if len({*parent.hosts, *child.hosts}) > 1 and child.start - instance.transfer_ticks(edge) < cut:
                decided.add((flow, edge.child))
        return {key: runs[key] for key in decided}

    return decisions


def workflow(method, seed):
    instance = wattbound.generate("workflow", workflows=12, hosts=4, cores=4, load=0.8, edge_bytes=10**8, seed=seed)
    past, cut = instance.workflows[:7], instance.workflows[7].release
    future = [
        flow.replace(release=cut, tasks=[t.replace(cores=4) for t in flow.tasks]) for flow in instance.workflows[7:]
    ]
    others = [instance.replace(workflows=flows) for flows in (past, [*past, *future])]
    return [instance, *others], workflow_decisions(instance, cut)


def priority(method, seed):
    instance = wattbound.generate("priority", tasks=60, processors=4, sites=2, cores=2, load=1.5, seed=seed)
    past, cut = instance.tasks[:30], instance.tasks[30].arrival
    future = [task.replace(arrival=cut, priority="high") for task in instance.tasks[30:]]
    others = [instance.replace(tasks=tasks) for tasks in (past, [*past, *future])]
    return [instance, *others], lambda solution: [run for run in solution.tasks if run.start < cut]


FUTURES = {name: globals()[name.replace("-", "_")] for name in catalogue.NAMES}
ONLINE = [(m["problem"], m["name"]) for m in wattbound.methods() if m["online"]]
WITH_OPTIONS = [("provisioning", "neural@training=static,training_minutes=3"), ("provisioning", "neural@spares=1")]


@pytest.mark.parametrize(
    ("problem", "method"), ONLINE + WITH_OPTIONS + [(problem, own) for problem, own, _ in REWRITES]
)
def test_the_future_changes_no_earlier_decision(problem, method):
    for seed in range(4):
        instances, decisions = FUTURES[problem](method, seed)
        first, *others = (decisions(wattbound.run(instance, method, seed=seed).solution) for instance in instances)
        assert first and all(other == first for other in others)


def test_a_transfer_starts_no_sooner_than_the_choice_of_its_host():
    alone, joined = (wattbound.load(FAULTS / f"bounds/workflow-future-{name}.json") for name in "ab")
    runs = [{run.id: run for run in wattbound.run(case, "j-opt").solution.tasks} for case in (alone, joined)]
    # C is placed when B ends, at tick 10. If it is not on A's host, A's 900 bytes then take 9 ticks.
    assert [(found["C"].start, found["C"].hosts == found["A"].hosts) for found in runs] == [(10, True), (19, False)]


def test_an_online_two_stage_method_moves_no_earlier_job(cli):
    small, large = (FAULTS / f"bounds/two-stage-future-{name}.json" for name in "ab")
    assert [job.center for job in wattbound.run(small, "round-robin+mlf").solution.jobs] == [0, 1, 0]
    with pytest.raises(Stuck, match='job "j2"'):
        wattbound.run(large, "round-robin+mlf")
    stuck, offline = cli(f"gap {large} --method round-robin+mlf --method mopso+mlf --json").rows
    assert "No centre has room left" in stuck["error"] and (offline["error"], offline["online"]) == (None, False)


def test_a_policy_cannot_write_to_its_view():
    def peek(view):
        view.now += 1

    assert "AttributeError" in wattbound.gap("provisioning-small", peek, time_limit=1).error[0]
