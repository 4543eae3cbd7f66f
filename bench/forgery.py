"""Trying to make the verifier confirm too much, with random and hill-climbed certificates."""

import copy
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from wattbound import catalogue
from wattbound.core.schema import Document, Fields
from wattbound.core.settings import Settings
from wattbound.running.bounding import find_bound
from wattbound.running.matching import Target
from wattbound.verify import problems

# These say what is claimed, and are not duals.
_FIXED = ("format", "problem", "meta", "instance_sha256", "service_limit", "lower_bound", "matched_to")
_SECONDS = 0.15


def _places(part: Any) -> Iterator[tuple[Any, int | str]]:
    for key, value in part.items() if isinstance(part, dict) else enumerate(part):
        if key not in _FIXED and type(value) in (int, float, list):
            yield part, key
        if key not in _FIXED and isinstance(value, dict | list):
            yield from _places(value)


def changed(document: Fields, rng: np.random.Generator) -> Fields:
    """A copy in which a few numbers have moved, by a little or a lot, or a list has gained or lost an item."""
    result = copy.deepcopy(document)
    for _ in range(rng.geometric(0.5)):
        if places := list(_places(result)):
            holder, key = places[rng.integers(len(places))]
            holder[key] = _changed_value(holder[key], rng)
    return result


def _changed_value(value: Any, rng: np.random.Generator) -> Any:
    if isinstance(value, int):
        return value + int(rng.choice([-3, -1, 1, 2]))
    if isinstance(value, float):
        return float(value + rng.normal() * (abs(value) or 1) * 10 ** rng.uniform(-3, 2))
    if value and isinstance(value[0], float) and rng.random() < 0.7:
        return (np.array(value) + rng.normal(size=len(value)) * 10 ** rng.uniform(-2, 4)).tolist()
    if not value:
        return value
    at = rng.integers(len(value))
    return value[:at] + value[at + 1 :] if rng.random() < 0.5 else [*value, copy.deepcopy(value[at])]


def highest_confirmed(instance: Document, limit: float, tries: int, rng: np.random.Generator) -> tuple[float, int]:
    """The most that the verifier confirmed, and how many certificates it valued.

    The climb starts from the oracle's own. Every other try goes on from the last one instead, and so wanders at random.
    """
    found = find_bound(catalogue.problem(instance.problem), instance, Target(instance, limit), Settings(_SECONDS))
    if found.certificate is None:
        return 0.0, 0
    given = problems.read_instance(instance.model_dump(mode="json"))
    highest = 0.0
    valued = 0
    best: Fields = found.certificate.model_dump(mode="json")
    last = best
    for attempt in range(tries):
        candidate = changed(last if attempt % 2 else best, rng) if attempt else best
        try:
            proved = problems.value(given, problems.read_certificate(given, candidate))
        except problems.Rejected:
            continue
        value = math.inf if proved is None else float(proved)
        valued += 1
        last = candidate if attempt % 2 else last
        if value >= highest:
            highest, best = value, candidate
    return highest, valued
