"""The learning curve that every trainer keeps."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from wattbound.core.schema import Floats
from wattbound.core.training import Brief, Part, Weights


@dataclass
class Curve:
    """The gap on validation instances as training goes on. The weights that did best there are the ones kept."""

    learner: str
    brief: Brief
    episodes: int
    checks: int = 25
    points: list[dict[str, float]] = field(default_factory=list)
    _weights: Weights = field(default_factory=dict)
    _best: float = math.inf

    def numbered(self) -> Iterator[int]:
        """The episodes, from 1. After Ctrl-C there is one more at most, if no weights have been validated yet."""
        for episode in range(1, self.episodes + 1):
            if self.brief.interrupted and self.points:
                return
            yield episode

    def due(self, episode: int) -> bool:
        """Whether to validate after this episode, counted from 1."""
        self.brief.update(episode / self.episodes, f"{self.learner}: best gap {self._best:.2%}" if self.points else "")
        last = episode == self.episodes or self.brief.interrupted
        return last or episode % math.ceil(self.episodes / self.checks) == 0

    def note(self, episode: int, gap: float, weights: Weights) -> None:
        self.points.append({"episode": episode, "gap": float(gap)})
        if gap < self._best or not self._weights:
            self._best, self._weights = gap, weights

    def part(self, fits: dict[str, object], **record: object) -> Part:
        return Part(self.learner, fits, self._weights, {"curve": self.points, **record})


def mean_gap(costs: Floats, optima: Floats) -> float:
    return float(np.mean((np.asarray(costs) - optima) / np.where(np.asarray(optima) > 0, optima, 1)))
