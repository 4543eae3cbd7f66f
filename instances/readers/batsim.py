"""Batsim's workloads, whose jobs have `delay` profiles."""

from collections import Counter
from pathlib import Path
from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import ConfigDict, Field

from wattbound.core.compression import format_of
from wattbound.core.errors import InputError
from wattbound.core.files import read_json
from wattbound.core.schema import MAX_TICK, Machines, Real, Record
from wattbound.instances.readers.job_log import JobLog, job_table

_Seconds = Annotated[Real, Field(ge=0, le=MAX_TICK)]


class _Open(Record):
    model_config = ConfigDict(extra="ignore")


class _Job(_Open):
    id: str | int
    subtime: _Seconds
    walltime: Annotated[Real, Field(le=MAX_TICK)] = -1
    res: Machines
    profile: str | int


class _Profile(_Open):
    type: str
    delay: _Seconds | None = None


class _Workload(_Open):
    nb_res: Machines | None = None
    jobs: list[_Job]
    profiles: dict[str, _Profile]


def is_workload(path: Path) -> bool:
    return format_of(path) == ".json"


def read_workload(path: Path) -> JobLog:
    """Batsim kills a job at its walltime, so that is the most that one runs."""
    workload = _Workload.parse(read_json(path), str(path))
    rows = []
    for index, job in enumerate(workload.jobs):
        profile = workload.profiles.get(str(job.profile))
        if profile is None or profile.delay is None or profile.type.lower() not in ("delay", "delayprofile"):
            found = "is not among the profiles" if profile is None else f'has the type "{profile.type:.40}"'
            raise InputError(
                f'{path}: jobs[{index}]: its profile "{job.profile!s:.60}" {found}. Only profiles of the type "delay", '
                "with a delay, have a known run time."
            )
        requested = job.walltime if job.walltime > 0 else np.nan
        rows.append((str(job.id), job.subtime, np.fmin(profile.delay, requested), requested, job.res))
    table = pd.DataFrame(rows, columns=["id", "submit", "run_time", "requested", "nodes"])
    return JobLog(str(path), "Batsim", job_table(table), Counter(), nodes=workload.nb_res)
