"""Checks on the numbers that several commands take."""

import math

import numpy as np

from wattbound.core.errors import InputError
from wattbound.core.problem import Problem
from wattbound.core.schema import InstanceT, SolutionT
from wattbound.core.settings import Settings, cores

MAX_SECONDS, MAX_THREADS = 10**7, 1024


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


def settings_of(
    time_limit: float,
    gap: float | None,
    threads: int | None,
    scheduler: str | None = None,
    *,
    effort: float | None = None,
    seed: int = 0,
) -> Settings:
    """An `effort` takes the place of the time limit."""
    if not 0 < time_limit <= MAX_SECONDS:
        raise InputError(f"--time-limit must be a positive number of seconds, up to {MAX_SECONDS:,}, not {time_limit}.")
    if effort is not None and not 0 < effort <= MAX_SECONDS:
        raise InputError(f"--effort must be a positive number, up to {MAX_SECONDS:,}, not {effort}.")
    if effort is not None and scheduler is not None:
        raise InputError("--effort counts the work of one core, so --scheduler does not apply. Leave out one of them.")
    if gap is not None and not 0 <= gap < 1:
        raise InputError(f"--gap is a fraction from 0 to below 1, such as 0.01 for 1%, not {gap}.")
    if threads is not None and not (isinstance(threads, int | np.integer) and 1 <= threads <= MAX_THREADS):
        raise InputError(f"--threads must be a whole number from 1 to {MAX_THREADS:,}, not {threads}.")
    return Settings(
        time_limit if effort is None else effort,
        gap,
        int(threads or cores()),
        scheduler=scheduler,
        seed=seed_of(seed),
        by_effort=effort is not None,
    )


def lateness_price_of(problem: Problem[InstanceT, SolutionT], given: float | None) -> float | None:
    if given is not None and problem.oracle.priced is None:
        raise InputError(f"--lateness-price needs deadlines, which {problem.name} does not have. Leave it out.")
    if given is not None and not 0 <= given <= 1e20:
        raise InputError(f"--lateness-price must be from 0 to 10^20, in the objective's unit per second, not {given}.")
    return given


def seed_of(seed: int) -> int:
    if not isinstance(seed, int | np.integer) or seed < 0:
        raise InputError(f"--seed must be a whole number, 0 or more, not {seed}.")
    return int(seed)
