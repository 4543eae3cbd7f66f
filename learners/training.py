"""What every trainer is handed, and the learning curve that it keeps."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from wattbound.core.schema import Floats
from wattbound.learners.store import Part


@dataclass(frozen=True)
class Brief:
    """Train for instances `like` the user's, or else for those that `generate(**options)` makes."""

    like: Any
    generate: Callable[..., Any]
    options: Mapping[str, Any]
    rng: np.random.Generator
    episodes: int | None
    update: Callable[[float, str], None]

    @cached_property
    def instance(self) -> Any:
        return self.like or self.generate(**self.options)


@dataclass
class Curve:
    """The gap on validation instances as training goes on. The weights that did best there are the ones kept."""

    learner: str
    brief: Brief
    episodes: int
    checks: int = 25
    points: list[dict[str, float]] = field(default_factory=list)
    _weights: dict[str, Floats] = field(default_factory=dict)
    _best: float = math.inf

    def due(self, episode: int) -> bool:
        """Whether to validate after this episode, counted from 1."""
        self.brief.update(episode / self.episodes, f"{self.learner}: best gap {self._best:.2%}" if self.points else "")
        return episode % math.ceil(self.episodes / self.checks) == 0 or episode == self.episodes

    def note(self, episode: int, gap: float, weights: dict[str, Floats]) -> None:
        self.points.append({"episode": episode, "gap": float(gap)})
        if gap < self._best or not self._weights:
            self._best, self._weights = gap, weights

    def part(self, fits: dict[str, Any], **record: Any) -> Part:
        return Part(self.learner, fits, self._weights, {"curve": self.points, **record})


def mean_gap(costs: Floats, optima: Floats) -> float:
    return float(np.mean((np.asarray(costs) - optima) / np.where(np.asarray(optima) > 0, optima, 1)))
