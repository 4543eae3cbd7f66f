"""The exact delay-energy front of a `dispatch` instance, and MoPSO's archive held against it."""

from typing import Any

import numpy as np

from wattbound.formulations.dispatch.bounds import transport
from wattbound.heuristics import mopso
from wattbound.problems import dispatch


def dispatch_front(instance: dispatch.Instance, rng: np.random.Generator) -> list[dict[str, object]]:
    """One row per point. `energy_gap` is how far its energy is above the least that its delay allows."""
    exact, swarm = (
        [dict[str, Any](dispatch.score(instance, center).details, centers=center.tolist()) for center in choices]
        for choices in (transport.front(instance)[0], mopso.archive(instance, rng)[0])
    )
    rows: list[dict[str, object]] = []
    for source, points in (("exact", exact), ("mopso", swarm)):
        for point in points:
            least = min(p["energy_joules"] for p in exact if p["delay_s"] <= point["delay_s"] * (1 + 1e-12))
            rows.append(
                {"source": source, **point, "energy_gap": point["energy_joules"] / least - 1 if least else None}
            )
    return rows
