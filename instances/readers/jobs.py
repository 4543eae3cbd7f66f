"""One window of a job log, in any format, with every row accounted for."""

import hashlib
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
from pydantic import Field

from wattbound.core.errors import InputError
from wattbound.core.schema import MAX_TICK
from wattbound.instances import public
from wattbound.instances.readers.accounting import ADVICE, read_accounting
from wattbound.instances.readers.dates import UTC, moment, shown
from wattbound.instances.readers.job_log import JobLog
from wattbound.instances.readers.pbs import is_pbs, read_pbs
from wattbound.instances.readers.sheets import read_trace
from wattbound.instances.readers.swf import is_swf, read_swf

Trace = Annotated[
    Path | None, Field(description="A job log: SWF, Slurm's sacct output, a PBS accounting log or a table.")
]
Start = Annotated[
    str | float | None,
    Field(description="The window's start: seconds on the log's clock, or a date (default: first job)."),
]
Window = Annotated[int, Field(ge=1, le=10**10, description="Length of the window in seconds.")]
MaxRuntime = Annotated[int | None, Field(ge=1, description="Keep only jobs that ran for at most this many seconds.")]
Columns = Annotated[str | None, Field(description="The fields of a log with no header, or pairs THEIR_NAME=OUR_NAME.")]


@dataclass(frozen=True)
class JobWindow:
    """`jobs` has the columns id, submit (seconds into the window), run_time, requested and slack.

    `slack` is the time from submission to the deadline, where the log has one.
    """

    jobs: pd.DataFrame
    meta: dict[str, Any]
    notes: list[str]


def read_job_log(trace: Path, columns: str | None = None, zone: ZoneInfo = UTC) -> JobLog:
    """The format shows in the first lines."""
    sheet = read_trace(trace)
    text = sheet.text
    origin = str(trace)
    columns = columns or public.columns_of(trace)
    if not columns and is_pbs(text):
        log = read_pbs(sheet.whole_text(), origin)
    elif not columns and is_swf(text):
        log = read_swf(sheet.whole_text(), origin)
    else:
        log = read_accounting(sheet, origin, columns, zone)
    if log.jobs[["submit", "start", "end", "run_time", "deadline"]].abs().max().max() > MAX_TICK:
        raise InputError(
            f"{trace}: has a time over the limit of {MAX_TICK:,} s. If its times are not in seconds, give "
            'their unit, as in --columns "duration=runtime (ms)".'
        )
    return log


def require_columns(log: JobLog, *names: str) -> None:
    if log.jobs.empty:
        raise InputError(f"{log.origin}: holds no job. Is it a job log?")
    for name in names:
        if log.jobs[name].isna().all():
            raise InputError(f"{log.origin}: has no {name.replace('_', ' ')} column, or it is empty. {ADVICE}")


def read_window(
    trace: Path, start: str | float | None, window: int, max_runtime: int | None, columns: str | None = None
) -> JobWindow:
    whole = read_job_log(trace, columns)
    require_columns(whole, "submit", "run_time")
    log = whole.jobs.assign(slack=whole.jobs.deadline - whole.jobs.submit)
    dropped = Counter(whole.dropped)
    rows, epoch = len(log) + dropped.total(), whole.epoch or 0

    def drop(jobs: pd.DataFrame, unwanted: pd.Series, reason: str) -> pd.DataFrame:
        if count := int(unwanted.sum()):
            dropped[reason] += count
        return jobs[~unwanted]

    log = drop(log, ~(log.submit >= 0), "no submit time")
    if log.empty:
        raise InputError(f"{trace}: holds no job with a submit time. Is it a job log?")
    first, last = int(log.submit.min()), int(log.submit.max())
    begin = first if start is None else int(moment(start, epoch=epoch))
    inside = drop(log, (log.submit < begin) | (log.submit >= begin + window), "outside the window")
    ran = drop(inside, ~(inside.run_time > 0), "no run time")
    jobs = drop(ran, ran.run_time > (max_runtime or np.inf), "over the maximum run time")
    if jobs.empty:
        raise InputError(
            f"{trace}: no job to keep in [{begin}, {begin + window}) ({reasons(dropped)}). The log's jobs were "
            f"submitted from {shown(first, epoch)} to {shown(last, epoch)}. Change --start, --window or --max-runtime."
        )
    share = float(jobs.run_time.sum() / ran.run_time.sum())
    notes = [f"Kept {len(jobs):,} of {rows:,} rows" + (f"; dropped {reasons(dropped)}." if dropped else ".")]
    notes.append(f"Each job is one task, whatever its processor count. They are {share:.1%} of the window's run time.")
    meta = {"jobs_sha256": hashlib.sha256(np.sort(log.submit.to_numpy(float)).tobytes()).hexdigest()}
    counts = {"rows": rows, "kept": len(jobs), "dropped": dict(dropped), "run_time_share": share}
    return JobWindow(_tidy(jobs, begin), {**meta, "start": begin, "last_submit": last, **counts}, notes)


def _tidy(jobs: pd.DataFrame, start: int) -> pd.DataFrame:
    """Whole seconds and unique ids, in an order that does not depend on the order of the file's rows."""
    jobs = jobs.assign(digits=jobs.id.str.len()).sort_values(["submit", "digits", "id", "run_time"], ignore_index=True)
    return jobs[["id", "submit", "run_time", "requested", "slack"]].assign(
        id=unique_ids(jobs.id),
        submit=(jobs.submit - start).astype(np.int64),
        run_time=np.ceil(jobs.run_time).astype(np.int64),
    )


def unique_ids(ids: pd.Series) -> pd.Series:
    """A number gets a letter before it, so that a spreadsheet keeps it as text, and a repeat gets a suffix."""
    ids = ids.mask(ids.str.isdigit(), "j" + ids)
    while (repeat := ids.groupby(ids).cumcount()).any():
        ids = ids.where(repeat == 0, ids + "#" + (repeat + 1).astype(str))
    return ids


def reasons(dropped: dict[str, int]) -> str:
    return ", ".join(f"{reason} ({count:,})" for reason, count in dropped.items())
