"""What users ask of each job: how long they say that it takes, and how long it may wait."""

import math
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from wattbound.core.errors import InputError
from wattbound.core.schema import Floats
from wattbound.instances.cluster.notes import counted
from wattbound.instances.readers.units import seconds_in

Estimates = Literal["log", "exact", "drawn"]
# In the model of estimates: the share of jobs that use up their request, and what the shortest jobs' are multiplied by.
_EXACT_SHARE = 0.1
_SHORT_S, _SHORT_FACTOR = 90, 10


class SlackClass(NamedTuple):
    """Jobs that run for at most `longest_s`, and are in no earlier class, may wait for `slack_s`."""

    slack_s: float
    longest_s: float


def slack_classes(option: str | float) -> list[SlackClass]:
    """From a text such as 12h, or 6h:2h,24h."""
    classes = []
    for entry in str(option).split(","):
        slack, colon, longest = entry.partition(":")
        longest_s = seconds_in(longest, "--slack") if colon else math.inf
        classes.append(SlackClass(seconds_in(slack, "--slack"), longest_s))
    if classes[-1].longest_s < math.inf or any(a.longest_s >= b.longest_s for a, b in pairwise(classes)):
        raise InputError(
            f'--slack: in "{option!s:.60}", the run times must rise, and only the last slack has none. For example, '
            "6h:2h,24h gives 6 h to jobs of up to 2 h, and 24 h to the others."
        )
    return classes


def slacks(jobs: pd.DataFrame, classes: list[SlackClass], notes: list[str]) -> pd.Series:
    """In seconds. A job with a deadline has the time until then that it does not need for running."""
    slack_s, longest_s = np.array(classes).T
    by_deadline = (jobs.deadline - jobs.submit.clip(lower=0) - jobs.run_time).clip(lower=0)
    if count := int(by_deadline.notna().sum()):
        notes.append(f"The slack of {counted(count, 'job')} comes from the log's deadlines.")
    return by_deadline.fillna(pd.Series(slack_s[np.searchsorted(longest_s, jobs.run_time)], jobs.index))


def requests(jobs: pd.DataFrame, kind: Estimates | None, rng: np.random.Generator, notes: list[str]) -> pd.Series:
    """In seconds. Unless the `kind` says otherwise, they are the log's, and drawn for jobs that have none."""
    if kind == "exact":
        return jobs.run_time
    logged = jobs.requested.where((jobs.requested > 0) & (kind != "drawn"))
    if kind == "log" and len(jobs) and logged.isna().all():
        raise InputError("--estimates log: the log has no requested times. Give --estimates drawn, or exact.")
    if count := int(logged.isna().sum()):
        whose = "all jobs" if count == len(jobs) else f"{count:,} of the {len(jobs):,} jobs that were read"
        notes.append(
            f"The requested times of {whose} are drawn from a model of users' estimates. For the true run times, give "
            "--estimates exact."
        )
    return logged.fillna(pd.Series(_drawn(jobs.run_time.to_numpy(), rng), jobs.index))


def _drawn(run_time: Floats, rng: np.random.Generator) -> Floats:
    """After Mu'alem and Feitelson (IEEE TPDS, 2001): the share of its request that a job uses is uniform.

    A tenth of the jobs use all of it, and the shortest ask for ten times more. No request exceeds the longest run time,
    which stands for the site's limit. Unlike theirs, no job is cut off, as the run times are the log's.
    """
    used = 1 - rng.random(len(run_time))
    request = run_time / used * np.where(run_time < _SHORT_S, _SHORT_FACTOR, 1)
    is_exact = rng.random(len(run_time)) < _EXACT_SHARE
    return np.where(is_exact, run_time, np.minimum(request, run_time.max(initial=0)))
