"""The five papers' main methods against the oracle, as in the README. It needs the `learn` extra."""

import wattbound

PEGASUS = ["cybershake-30", "epigenomics-24", "inspiral-30", "montage-25", "sipht-30"]
SEEDS = range(10)
# Each method, its problem, and the options of `generate` for each of its instances.
ROWS = [
    ("eta+soft-reactive", "dvfs", [{"tasks": 25, "seed": seed} for seed in SEEDS]),
    ("j-opt", "workflow", [{"trace": name} for name in PEGASUS]),
    ("j-opt", "workflow", [{"tasks": 16, "seed": seed} for seed in SEEDS]),
    ("mopso", "dispatch", [{"jobs": 12, "seed": seed} for seed in SEEDS]),
    ("hddl", "dispatch", [{"jobs": 12, "seed": seed} for seed in SEEDS]),
    ("dqn", "placement", [{"load": load} for load in (0.3, 0.5, 0.65, 0.75, 0.9)]),
]


def measure(method, problem, settings):
    table = wattbound.gap([wattbound.generate(problem, **options) for options in settings], method)
    proved = table.status.eq("optimal").sum()
    return f"{method}: {table.gap_min.mean():.2%} to {table.gap_max.mean():.2%}, {proved} of {len(table)} optima proved"


if __name__ == "__main__":
    wattbound.fetch(*PEGASUS)
    for row in ROWS:
        print(measure(*row))
