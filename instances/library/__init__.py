"""Named synthetic instances, each with the best solution and bound that are known for it.

They are stored whole, not as seeds, so that a name means the same instance under any version of NumPy.
"""

from pathlib import Path
from typing import Any

FOLDER = Path(__file__).parent
SIZES = ("small", "medium", "large")
RECIPES: dict[str, list[dict[str, Any]]] = {
    "batch": [
        {"jobs": 8, "nodes": 4, "window": "24h", "tick": 3600, "slack": "6h", "daily_carbon": True},
        {"jobs": 400, "nodes": 64, "tick": 60, "slack": "12h", "daily_carbon": True},
        {"jobs": 4000, "nodes": 256, "window": "28d", "tick": 60, "slack": "12h", "daily_carbon": True},
    ],
    "dvfs": [
        {"tasks": 8, "max_runtime": 8, "window": 150, "servers": 3},
        {"tasks": 300, "arrivals": "bursty"},
        {"tasks": 3000, "arrivals": "diurnal"},
    ],
    "provisioning": [{"window": 600, "servers": 4}, {}, {"window": 345_600, "servers": 128}],
    "dispatch": [{}, {"jobs": 200}, {"jobs": 400, "centers": 8}],
    "placement": [{}, {"churn": True, "vms": 600, "static_watts": 0.2}, {"churn": True, "vms": 3000, "servers": 16}],
    "two-stage": [{}, {"jobs": 40}, {"jobs": 200, "centers": 5}],
    "workflow": [{"tasks": 8, "hosts": 4, "cores": 4}, {"tasks": 60, "cores": 4}, {"tasks": 50, "workflows": 20}],
    "priority": [
        {"tasks": 12},
        {"tasks": 200, "processors": 4},
        {"tasks": 2000, "processors": 8, "cores": 2, "sites": 2},
    ],
}
NAMES = {
    f"{problem}-{size}": (problem, options)
    for problem, sets in RECIPES.items()
    for size, options in zip(SIZES, sets, strict=True)
}


def path(name: str, kind: str = "instance") -> Path:
    """`kind` is instance, solution or certificate."""
    return FOLDER / f"{name}.{kind}.json.gz"
