"""Small changes to a workload, as the plain lists and dictionaries of an instance file."""

import copy
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np


class _Figure(NamedTuple):
    """A whole number: the list or dictionary that holds it, its place there, and the name that its kind goes by."""

    holder: Any
    key: int | str
    kind: str


def _figures(part: Any, kind: str = "") -> Iterator[_Figure]:
    for key, value in part.items() if isinstance(part, dict) else enumerate(part):
        inner_kind = f"{kind}.{key}" if isinstance(key, str) else kind
        if type(value) is int:
            yield _Figure(part, key, inner_kind)
        elif isinstance(value, dict | list):
            yield from _figures(value, inner_kind)


def _lists_of_items(part: Any) -> Iterator[tuple[list[Any], list[Any]]]:
    """Each list of items that have ids, with the edges beside it."""
    if isinstance(part, list):
        yield part, []
        for item in part:
            if isinstance(item, dict) and "tasks" in item:
                yield item["tasks"], item["edges"]


class Mutator:
    """Each kind of figure stays within the range that it has in some random workloads, so that none becomes absurd."""

    def __init__(self, samples: Sequence[list[Any]], rng: np.random.Generator) -> None:
        seen: dict[str, list[int]] = defaultdict(list)
        for holder, key, kind in _figures(list(samples)):
            seen[kind].append(holder[key])
        self._ranges = {kind: (min(values), max(values)) for kind, values in seen.items()}
        self._rng = rng

    def changed(self, workload: list[Any]) -> list[Any]:
        changed = copy.deepcopy(workload)
        rng = self._rng
        for _ in range(rng.geometric(0.5)):
            lists = list(_lists_of_items(changed))
            if len(items := lists[rng.integers(len(lists))][0]) > 1 and rng.random() < 0.25:
                self._imitate(items)
            else:
                self._nudge(changed)
        return changed

    def _imitate(self, items: list[Any]) -> None:
        """One item becomes like another, which makes bursts."""
        model, place = self._rng.choice(len(items), 2, replace=False)
        twin = copy.deepcopy(items[model])
        items[place] = twin | {"id": items[place]["id"]} if isinstance(twin, dict) else twin

    def _nudge(self, workload: list[Any]) -> None:
        rng = self._rng
        if figures := [one for one in _figures(workload) if np.ptp(self._ranges.get(one.kind, (0,)))]:
            holder, key, kind = figures[rng.integers(len(figures))]
            low, high = self._ranges[kind]
            near = holder[key] + rng.choice([-1, 1]) * round((high - low) ** rng.random())
            choices = low, high, int(rng.integers(low, high + 1)), int(near), int(near)
            holder[key] = min(max(choices[rng.integers(len(choices))], low), high)


def shortened(workload: list[Any]) -> Iterator[list[Any]]:
    """The workload without one of its items, for each item but a last one."""
    for which, (items, _) in enumerate(_lists_of_items(workload)):
        for place in reversed(range(len(items) if len(items) > 1 else 0)):
            shorter = copy.deepcopy(workload)
            copied, edges = list(_lists_of_items(shorter))[which]
            gone = copied.pop(place)
            edges[:] = [edge for edge in edges if gone["id"] not in (edge["parent"], edge["child"])]
            yield shorter
