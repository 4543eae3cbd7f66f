"""Checks on the numbers that several commands take."""

import math

import numpy as np

from wattbound.core.errors import InputError
from wattbound.core.problem import Problem
from wattbound.core.schema import InstanceT, SolutionT

MAX_SECONDS = 10**7


def service_limit_of(problem: Problem[InstanceT, SolutionT], given: float | None) -> float:
    """Service is always whole, so the limit is a whole number or infinity."""
    if given is None:
        return problem.measures.default_service_limit
    if not given >= 0:
        raise InputError(f"--service-limit must be 0 or more, not {given}.")
    if given == math.inf:
        return given
    if problem.measures.is_count and given % 1:
        raise InputError(
            f"--service-limit counts {problem.measures.service}, so it must be a whole number, not {given}. "
            "It is not a share."
        )
    return math.floor(given)


def seconds_of(time_limit: float) -> float:
    if not 0 < time_limit <= MAX_SECONDS:
        raise InputError(f"--time-limit must be a positive number of seconds, up to {MAX_SECONDS:,}, not {time_limit}.")
    return time_limit


def seed_of(seed: int) -> int:
    if not isinstance(seed, int | np.integer) or seed < 0:
        raise InputError(f"--seed must be a whole number, 0 or more, not {seed}.")
    return int(seed)
