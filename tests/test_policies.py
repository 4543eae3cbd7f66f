"""Users' online policies and agents, in every problem."""

from functools import partial
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from support import REWRITES, ROOT, dvfs_instance

import wattbound
from wattbound import catalogue, dvfs

BUSY = {
    "batch": {"jobs": 80, "nodes": 16, "window": "2d", "tick": 60, "daily_carbon": True, "slack": "3h"},
    "dvfs": {"tasks": 60, "servers": 5, "arrivals": "bursty"},
    "provisioning": {"window": 3000},
    "placement": {"churn": True, "vms": 700, "load": 1.1},
    "two-stage": {"load": 0.7},
    "workflow": {"workflows": 6, "hosts": 4, "cores": 4, "load": 0.9},
    "priority": {"tasks": 60, "processors": 4, "cores": 2, "load": 3},
}


@pytest.mark.parametrize(("problem", "own", "built_in"), REWRITES, ids=[rewrite[0] for rewrite in REWRITES])
def test_a_short_example_rewrites_a_built_in_method(problem, own, built_in):
    assert len(Path(own.rpartition(":")[0]).read_text().splitlines()) < 40
    for seed in range(4):
        instance = wattbound.generate(problem, seed=seed, **BUSY.get(problem, {}))
        assert wattbound.run(instance, own).solution == wattbound.run(instance, built_in).solution


@pytest.mark.parametrize("problem", catalogue.NAMES)
@pytest.mark.parametrize("answer", ["first", 0.5, [1]])
def test_a_wrong_action_is_told_what_was_expected(problem, answer):
    with pytest.raises(wattbound.InputError, match="returned a wrong action: expected"):
        wattbound.run(f"{problem}-small", wattbound.online(lambda present: answer))


@pytest.mark.parametrize("problem", ["batch", "dvfs", "workflow", "priority"])
def test_a_policy_that_never_acts_is_stopped(problem):
    mark = wattbound.online(allocator="own") if problem == "dvfs" else wattbound.online
    with pytest.raises(wattbound.InputError, match="wait for ever"):
        wattbound.run(f"{problem}-small", mark(lambda view: getattr(wattbound, problem).Action()))


def test_a_dvfs_policy_can_reach_the_optimum_by_naming_ticks_and_servers():
    @wattbound.online(allocator="own")
    def exact(view):
        places = [dvfs.Place(task, server=1, level=0, start=20) for task in view.waiting]
        return dvfs.Action(place=places, shutdown=[1] * len(places), boot=[1] * (view.now == 0))

    # 20 × 110 + 18 × 88.9 + 10 × 90.
    assert wattbound.run(dvfs_instance((20, 12, 60)), exact).objective == pytest.approx(4700.2)


def test_partials_keep_their_mark_and_get_names_of_their_own():
    @wattbound.online
    def fixed(present, *, center):
        return center

    table = wattbound.gap("dispatch-small", [partial(fixed, center=k) for k in range(3)])
    assert list(table.method) == [f"fixed@center={k}" for k in range(3)] and table.online.all()


def played(env, rng):
    total, done = 0, False
    while not done:
        _, reward, done, _, _ = env.step(rng.choice(np.flatnonzero(env.action_masks())))
        total += reward
    return total, wattbound.check(env.instance, env.solution())


@pytest.mark.parametrize("problem", ["batch", "dvfs"])
def test_each_episode_is_another_instance_whose_rewards_add_up(problem):
    instances = [wattbound.generate(problem, seed=seed, **BUSY[problem]) for seed in range(3)]
    options = {"lateness_price": 0.25} | ({"late_joules": 0} if problem == "dvfs" else {})
    check_env(env := wattbound.environment(instances, **options), skip_render_check=True)
    met, rng = set(), np.random.default_rng(0)
    for seed in range(6):
        env.reset(seed=seed)
        total, score = played(env, rng)
        assert score.details["lateness_s"] > 0
        assert total == pytest.approx(-score.objective - 0.25 * score.details["lateness_s"])
        met.add(instances.index(env.instance))
    assert len(met) > 1


def test_episodes_come_from_a_generator_or_a_function():
    def make(tasks):
        return wattbound.generate("dvfs", tasks=tasks)

    for source, expected in [(map(make, (3, 4)), [3, 4, 3]), (lambda rng: make(5), [5, 5, 5])]:
        env = wattbound.environment(source)
        assert [env.reset() and len(env.instance.tasks) for _ in range(3)] == expected


def test_an_agent_is_an_online_method():
    @wattbound.agent(period_minutes=30)
    def quarter_of_an_hour(state, mask):
        return 2

    instance = wattbound.generate("batch", **BUSY["batch"])
    table = wattbound.gap(instance, [quarter_of_an_hour, "easy+timeout"], time_limit=0.2)
    assert table.online.all() and table.objective[0] == pytest.approx(table.objective[1], rel=0.01)


def test_the_learning_example_trains_an_agent_that_runs():
    names = {"__name__": "example"}
    exec((ROOT / "examples/rl_agent.py").read_text(), names)
    assert wattbound.run(names["week"](100), names["trained"](1)).feasible


@pytest.mark.parametrize(("problem", "method"), [("dispatch", "round-robin"), ("dvfs", "eta+soft-reactive")])
def test_worst_writes_an_instance_whose_gap_holds(cli, problem, method):
    [found] = cli(f"worst {problem} --method {method} --size 4 --time-limit 3 -o w.json --json").rows
    [again] = cli(f"gap w.json --method {method} --json").rows
    assert again["status"] == "optimal" and found["gap_min"] <= again["gap_max"]
    assert again["gap_min"] >= 0.97 * found["random_gap"] > 0 and Path("w.png").stat().st_size > 1000
    ours, usual = (
        wattbound.load("w.json"),
        wattbound.generate(problem, **catalogue.problem(problem).workload.options(4)),
    )
    assert ours.replace(
        meta=None, **{(field := catalogue.problem(problem).workload.field): getattr(usual, field)}
    ) == usual.replace(meta=None)


@pytest.mark.parametrize("problem", ["batch", "workflow", "priority"])
def test_a_policy_that_only_asks_to_be_woken_is_stuck(problem, monkeypatch):
    monkeypatch.setattr("wattbound.core.actions.Patience._DECISIONS", 50)
    action = import_module(f"wattbound.{problem}").Action
    with pytest.raises(wattbound.InputError, match=r"is stuck: .* decisions in which nothing ran"):
        wattbound.run(f"{problem}-small", lambda view: action(wake=view.now + 100))


def test_switching_for_ever_ends_at_the_horizon():
    instance = dvfs_instance((20, 12, 60))
    assert wattbound.run(instance, lambda view: dvfs.Action(boot=[0], shutdown=[0])).objective > 0


def test_a_policy_that_means_to_place_tasks_is_not_passed_off_as_eta():
    with pytest.raises(wattbound.InputError, match='allocator="own"'):
        wattbound.run("dvfs-small", lambda view: dvfs.Action(place=[dvfs.Place(t, 0, 0) for t in view.waiting]))
