"""Train sb3-contrib's MaskablePPO on the `dvfs` environment, and measure it on another instance.

pip install sb3-contrib
python examples/rl_agent.py [STEPS]
"""

import sys

from gymnasium.wrappers import TransformReward
from sb3_contrib import MaskablePPO

import wattbound

steps = int(sys.argv[1]) if len(sys.argv) > 1 else 50_000
training, test = (wattbound.generate("dvfs", tasks=200, servers=8, arrivals="bursty", seed=seed) for seed in (0, 1))
# Rewards are in joules, which are too large for PPO's value network.
scaled = TransformReward(wattbound.environment(training), lambda reward: reward / 10_000)
agent = MaskablePPO("MlpPolicy", scaled, n_steps=512, seed=0).learn(steps)


def ppo(instance, rng):
    env = wattbound.environment(instance)
    state, done = env.reset()[0], False
    while not done:
        action, _ = agent.predict(state, action_masks=env.action_masks(), deterministic=True)
        state, _, done, _, _ = env.step(action)
    return env.solution()


table = wattbound.gap(test, [ppo, "eta+soft-reactive"], time_limit=3)
print(table[["method", "objective", "service", "gap_min", "gap_max"]].to_string(index=False))
