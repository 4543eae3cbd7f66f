"""Training, model files and environments."""

from pathlib import Path

import numpy as np
import pytest
import torch
from gymnasium.utils.env_checker import check_env

import wattbound
from wattbound.learners import dqn
from wattbound.learners.networks import mlp, seeded
from wattbound.learners.store import SHIPPED, load_model


@pytest.mark.parametrize(
    ("problem", "method", "options"),
    [
        ("dispatch", "hddl", "--jobs 5"),
        ("dispatch", "hddl-plus", "--jobs 5"),
        ("dispatch", "hddl-taught", "--centers 2"),
        ("placement", "dqn", "--servers 2"),
        ("two-stage", "hddl+dqn-plus", "--jobs 4 --centers 2 --static-watts 0.1"),
    ],
)
def test_the_advised_command_trains_a_model_that_fits(cli, problem, method, options):
    cli(f"generate {problem} {options} -o a.json")
    refused = cli(f"run a.json --method {method}")
    assert refused.status == 2
    command = refused.err.split("`")[1].removeprefix("wattbound ") + " --episodes 2 --json"
    assert [point["episode"] for point in cli(command).rows][:2] == [1, 2]
    first = Path("MODEL").read_bytes()
    cli(command)
    assert Path("MODEL").read_bytes() == first
    [row] = cli(f"gap a.json --method {method} --model MODEL --json").rows
    assert row["gap_min"] >= 0
    cli(f"generate {problem} -o other.json")
    assert "The given" in cli(f"run other.json --method {method} --model MODEL").err


@pytest.mark.parametrize(
    ("problem", "winner", "losers"),
    [("dispatch", "hddl-taught", ["hddl", "round-robin"]), ("placement", "dqn-plus", ["mlf"])],
)
def test_shipped_models_join_the_default_run(problem, winner, losers):
    table = wattbound.gap([wattbound.generate(problem, seed=seed) for seed in range(3)])
    means = table.groupby("method").gap_max.mean()
    assert means[winner] < means[losers].min()


def test_shipped_models_record_their_commands():
    parts = [part for path in SHIPPED.iterdir() for part in load_model(path)]
    assert parts and all(part.record["command"].startswith("wattbound train ") for part in parts)


def test_a_pickle_is_not_a_model(cli):
    cli("generate dispatch -o a.json")
    torch.save({"weights": torch.ones(3)}, "model.pt")
    result = cli("run a.json --method hddl --model model.pt")
    assert result.status == 2 and "not a model file" in result.err


def test_without_the_extra_learners_are_skipped_or_refused(cli, monkeypatch, caplog):
    monkeypatch.setattr("wattbound.core.extras.find_spec", lambda name: None)
    cli("generate placement -o a.json")
    assert 'pip install ".[learn]"' in cli("run a.json --method dqn").err
    assert "dqn" not in [row["method"] for row in cli("gap a.json --json").rows]
    assert "skipped dqn" in caplog.text


def test_the_target_ignores_masked_actions():
    # Action 1 pays 10 but is never legal next, so Q(0) = −1 + 0.5 × Q(0) = −2.
    rng, state, mask = np.random.default_rng(0), np.ones(1), np.array([True, False])
    with seeded(rng):
        agent = dqn.Agent(mlp([1, 2]), dqn.Settings(0.03, 0.5, memory=8, batch=8, sync_every=20), rng)
        for step in range(1200):
            agent.remember(state, step % 2, [-1, 10][step % 2], state, mask, True)
            agent.learn()
    assert agent.network(torch.ones(1)).tolist() == pytest.approx([-2, 9], abs=0.1)
    assert dqn.greedy(agent.values, state, mask) == 0


def test_placement_rewards_add_up_to_the_evaluators_energy():
    instance = wattbound.generate("placement", servers=2, load=1.1)
    env = wattbound.environment(instance)
    check_env(env, skip_render_check=True)
    env.reset()
    total = sum(env.step(np.argmax(env.action_masks()))[1] for _ in instance.vms)
    score = wattbound.check(instance, env.solution())
    assert score.service == 9 and total == pytest.approx(90 - 9 - 20 * score.objective)
