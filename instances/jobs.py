"""One window of a job log, in any format, with every row accounted for."""

import hashlib
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import Field

from wattbound.core.errors import InputError
from wattbound.core.files import read_trace
from wattbound.core.schema import MAX_TICK
from wattbound.instances.accounting import ADVICE, read_accounting
from wattbound.instances.moments import moment, shown
from wattbound.instances.swf import read_swf

Trace = Annotated[Path | None, Field(description="A job log: SWF, Slurm's sacct output or CSV, plain or gzipped.")]
Start = Annotated[
    str | float | None,
    Field(description="The window's start: seconds on the log's clock, or a date (default: first job)."),
]
Window = Annotated[int, Field(ge=1, le=10**10, description="Length of the window in seconds.")]
MaxRuntime = Annotated[int | None, Field(ge=1, description="Keep only jobs that ran for at most this many seconds.")]
Columns = Annotated[str | None, Field(description="The fields of a log with no header, as for sacct --format.")]

_SWF_ROW = re.compile(r"^[ \t]*\d+(?:[ \t]+[-\d.]+){5}", re.MULTILINE)


@dataclass(frozen=True)
class JobWindow:
    """`jobs` has the columns id, submit (seconds into the window), run_time, requested, slack and nodes.

    `slack` is the time from submission to the deadline, where the log has one.
    """

    jobs: pd.DataFrame
    meta: dict[str, Any]
    notes: list[str]


def read_window(
    trace: Path,
    start: str | float | None,
    window: int,
    max_runtime: int | None,
    columns: str | None = None,
    *,
    as_run: bool = False,
) -> JobWindow:
    """With `as_run`, a job's start takes the place of its submit time."""
    text = read_trace(trace)
    if columns or not _SWF_ROW.search(text[: 10**6]):
        log, dropped = read_accounting(text, str(trace), columns, as_run=as_run)
    elif as_run:
        raise InputError(f"{trace}: SWF does not name nodes, which --as-run needs. {ADVICE}")
    else:
        log, dropped = read_swf(text, str(trace))
    rows = len(log) + dropped.total()

    def drop(jobs: pd.DataFrame, unwanted: pd.Series, reason: str) -> pd.DataFrame:
        if count := int(unwanted.sum()):
            dropped[reason] += count
        return jobs[~unwanted]

    log = drop(log, ~(log.submit >= 0), "never started" if as_run else "no submit time")
    if log.empty:
        raise InputError(f"{trace}: holds no job with a {'start' if as_run else 'submit'} time. Is it a job log?")
    if log[["submit", "run_time", "slack"]].max().max() > MAX_TICK:
        raise InputError(f"{trace}: has a time over the limit of {MAX_TICK:,} s. Are its times in seconds?")
    first, last = int(log.submit.min()), int(log.submit.max())
    begin = first if start is None else int(moment(start))
    inside = drop(log, (log.submit < begin) | (log.submit >= begin + window), "outside the window")
    ran = drop(inside, ~(inside.run_time > 0), "no run time")
    ran = drop(ran, ran.nodes.isin(["", "None assigned"]) & as_run, "no nodes")
    jobs = drop(ran, ran.run_time > (max_runtime or np.inf), "over the maximum run time")
    if jobs.empty:
        raise InputError(
            f"{trace}: no job to keep in [{begin}, {begin + window}) ({_reasons(dropped)}). The log's jobs were "
            f"submitted from {shown(first)} to {shown(last)}. Change --start, --window or --max-runtime."
        )
    share = float(jobs.run_time.sum() / ran.run_time.sum())
    notes = [f"Kept {len(jobs):,} of {rows:,} rows" + (f"; dropped {_reasons(dropped)}." if dropped else ".")]
    if not as_run:
        notes.append(
            f"Each job is one task, whatever its processor count. They are {share:.1%} of the window's run time."
        )
    meta = {"jobs_sha256": hashlib.sha256(np.sort(log.submit.to_numpy(float)).tobytes()).hexdigest()}
    counts = {"rows": rows, "kept": len(jobs), "dropped": dict(dropped), "run_time_share": share}
    return JobWindow(_tidy(jobs, begin), {**meta, "start": begin, "last_submit": last, **counts}, notes)


def _tidy(jobs: pd.DataFrame, start: int) -> pd.DataFrame:
    """Whole seconds and unique ids, in an order that does not depend on the order of the file's rows."""
    jobs = jobs.assign(digits=jobs.id.str.len()).sort_values(["submit", "digits", "id", "run_time"], ignore_index=True)
    ids = jobs.id.mask(jobs.id.str.isdigit(), "j" + jobs.id)
    repeat = ids.groupby(ids).cumcount()
    return jobs.drop(columns="digits").assign(
        id=ids.where(repeat == 0, ids + "#" + (repeat + 1).astype(str)),
        submit=(jobs.submit - start).astype(np.int64),
        run_time=np.ceil(jobs.run_time).astype(np.int64),
    )


def _reasons(dropped: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {reason}" for reason, count in dropped.items())
