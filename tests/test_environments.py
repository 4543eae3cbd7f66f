"""What libraries of reinforcement learning do to an environment: copy it, pickle it, and cut its episodes short."""

import copy
import pickle

import pytest

import wattbound

OPTIONS = {"batch": {"jobs": 10, "tick": 60}, "dvfs": {"tasks": 15}, "placement": {"vms": 30}}
pytestmark = pytest.mark.parametrize("problem", OPTIONS)


def started(problem, count=1):
    env = wattbound.environment([wattbound.generate(problem, seed=seed, **OPTIONS[problem]) for seed in range(count)])
    env.reset(seed=0)
    for _ in range(3):
        env.step(env.action_masks().nonzero()[0][0])
    return env


def finish(env):
    rewards, done = [], False
    while not done:
        _, reward, done, _, _ = env.step(env.action_masks().nonzero()[0][0])
        rewards.append(reward)
    return rewards, env.solution()


@pytest.mark.parametrize("count", [1, 2])
def test_a_copy_goes_on_as_the_original_does(problem, count):
    env = started(problem, count)
    twins = copy.deepcopy(env), pickle.loads(pickle.dumps(env))
    assert finish(twins[0]) == finish(twins[1]) == finish(env)


def test_an_action_outside_the_space_is_refused(problem):
    env = started(problem)
    for action in (-1, env.action_space.n, 0.5):
        with pytest.raises(wattbound.InputError, match="the action"):
            env.step(action)


def test_only_a_finished_episode_has_a_solution(problem):
    env = started(problem)
    with pytest.raises(wattbound.InputError, match="not over"):
        env.solution()
    assert wattbound.check(env.instance, finish(env)[1]).feasible
    with pytest.raises(wattbound.InputError, match="reset"):
        env.step(0)
