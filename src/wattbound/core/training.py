"""What a trainer is handed, and what it hands back."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from wattbound.core.schema import Document

KindT = TypeVar("KindT", bound=Document)
Weights = dict[str, NDArray[Any]]


@dataclass
class Brief:
    """Train for instances `like` the user's, or else for those that `generate(**options)` makes.

    `update(share done, remark)` shows progress. Once `interrupted`, a trainer hands in the best weights that it has.
    """

    like: Document | None
    generate: Callable[..., Document]
    options: Mapping[str, object]
    rng: np.random.Generator
    episodes: int | None
    update: Callable[[float, str], None]
    interrupted: bool = False

    @cached_property
    def _instance(self) -> Document:
        return self.like or self.generate(**self.options)

    def instance(self, kind: type[KindT]) -> KindT:
        assert isinstance(self._instance, kind), "a problem's trainers get that problem's instances"
        return self._instance


@dataclass(frozen=True, eq=False)
class Part:
    """One trained learner. It serves the instances that match `fits`; `record` says how it was made."""

    learner: str
    fits: dict[str, object]
    weights: Weights = field(repr=False)
    record: dict[str, Any] = field(repr=False)
