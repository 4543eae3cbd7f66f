"""Train sb3-contrib's MaskablePPO on some weeks of `batch`, and hold it against a plain time-out on others.

pip install sb3-contrib
python examples/rl_agent.py [STEPS]
"""

import sys

from gymnasium.wrappers import TransformReward
from sb3_contrib import MaskablePPO

import wattbound

# A second of lateness costs so many grams of CO2, in training and in the ranking.
PRICE = 0.002
# Rewards are in grams, which are too large for PPO's value network.
REWARD_SCALE = 1 / 2000


def week(seed):
    return wattbound.generate("batch", jobs=150, nodes=96, tick=60, slack="12h", daily_carbon=True, seed=seed)


def trained(steps, seed=0):
    env = wattbound.environment([week(k) for k in range(20)], period_minutes=60, lateness_price=PRICE)
    model = MaskablePPO("MlpPolicy", TransformReward(env, lambda reward: reward * REWARD_SCALE), seed=seed)
    model.learn(steps)

    @wattbound.agent(period_minutes=60)
    def ppo(state, mask):
        return model.predict(state, action_masks=mask, deterministic=True)[0]

    return ppo


if __name__ == "__main__":
    agent = trained(int(sys.argv[1]) if len(sys.argv) > 1 else 20_000)
    unseen = [week(k) for k in range(100, 105)]
    table = wattbound.gap(unseen, [agent, "easy+timeout"], lateness_price=PRICE, time_limit=2)
    means = table.groupby("method")[["objective", "lateness_s", "total", "gap_max"]].mean()
    print(means.to_string())
    print("The agent", "beats" if means.total.idxmin() == "ppo" else "does not beat", "the time-out in total.")
