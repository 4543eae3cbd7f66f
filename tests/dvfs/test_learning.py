"""The environment, the forecasters and the learned policies of `dvfs`."""

import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from support import dvfs_instance

import wattbound
from wattbound.bench.tiny.dvfs import draw
from wattbound.learners.dvfs import forecasters
from wattbound.learners.store import SHIPPED, load_model


def test_the_environment_passes_gymnasiums_checker():
    check_env(wattbound.environment(wattbound.generate("dvfs", tasks=20, servers=4)), skip_render_check=True)


@pytest.mark.parametrize("seed", range(80))
def test_rewards_add_up_to_the_evaluators_figures(seed):
    rng = np.random.default_rng(seed)
    instance = (
        draw(rng)[0] if seed % 4 else wattbound.generate("dvfs", tasks=40, servers=3, seed=seed).replace(off_watts=4)
    )
    env, total, done = wattbound.environment(instance, allocator=["eta", "ff", "bfd"][seed % 3]), 0, False
    while not done:
        state, reward, done, _, _ = env.step(rng.choice(np.flatnonzero(env.action_masks() | (rng.random() < 0.1))))
        assert env.observation_space.contains(state)
        total += reward
    score = wattbound.check(instance, env.solution())
    assert total == pytest.approx(-score.objective - 5000 * score.service)


def test_masks_and_actions():
    env = wattbound.environment(dvfs_instance(servers=3, initially_on=1))
    assert np.flatnonzero(env.action_masks()).tolist() == [0, 1, 2, 4]
    # One server idles and two boot, for ten ticks.
    assert env.step(2)[1] == -10 * (53 + 2 * 110)
    assert np.flatnonzero(env.action_masks()).tolist() == [0, 4]
    assert env.step(4)[1] == -10 * (90 + 2 * 110)


@pytest.mark.parametrize("name", [name for name in forecasters.NAMES if name != "known"])
def test_forecasts_use_only_the_past(name):
    weights = load_model(SHIPPED / "dvfs.safetensors")[0].weights
    series = np.random.default_rng(0).poisson(0.3, 200).astype(float)
    changed = np.append(series[:120], 9 + series[120:])
    first, second = (forecasters.restored(name, weights, np.random.default_rng(0))(s, 5) for s in (series, changed))
    assert first[:121] == pytest.approx(second[:121], abs=1e-5)
    assert name == "random" or first[130, 0] < second[130, 0]


def test_training_does_it_all_and_gap_warns_of_seen_jobs(cli, caplog, tmp_path):
    rng = np.random.default_rng(0)
    jobs = [f"{k} {t} 0 {rng.integers(5, 90)}" + " -1" * 14 for k, t in enumerate(np.sort(rng.integers(3000, size=90)))]
    (tmp_path / "log.swf").write_text("\n".join(jobs))
    rows = cli("train dvfs --trace log.swf --servers 4 --episodes 1 -o m --json").rows
    assert {row["learner"] for row in rows if "gap" in row} == {"dqn", "dqn-plus", "a2c"}
    errors = {row["forecaster"]: row["MSE"] for row in rows if "MSE" in row}
    assert errors["known (offline)"] == 0 < errors["arima"] < errors["random"]
    for start, warned in [(2500, False), (2000, True)]:
        cli(f"generate dvfs --trace log.swf --servers 4 --start {start} --window 300 -o a.json")
        methods = "--method eta+dqn --method bfd+a2c --method eta+dqn-plus@forecaster=known"
        found = cli(f"gap a.json {methods} --model m --time-limit 0.3 --json").rows
        assert [row["online"] for row in found] == [True, True, False]
        assert ("trained or validated on these jobs" in caplog.text) == warned
