"""One window of a job log, with every row accounted for."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import Field

from wattbound.core.errors import InputError
from wattbound.core.files import read_text
from wattbound.instances.swf import read_swf

Trace = Annotated[Path | None, Field(description="A job log in SWF, plain or gzipped.")]
Start = Annotated[int | None, Field(ge=0, description="Start of the window, on the log's clock (default: first job).")]
Window = Annotated[int, Field(ge=1, le=10**10, description="Length of the window in seconds.")]
MaxRuntime = Annotated[int | None, Field(ge=1, description="Keep only jobs that ran for at most this many seconds.")]


@dataclass(frozen=True)
class JobWindow:
    """`jobs` has the columns id, submit (seconds into the window), run_time and requested."""

    jobs: pd.DataFrame
    meta: dict[str, Any]
    notes: list[str]


def read_window(trace: Path, start: int | None, window: int, max_runtime: int | None) -> JobWindow:
    text = read_text(trace)
    log, dropped = read_swf(text, str(trace))
    rows = len(log) + dropped.total()

    def drop(jobs: pd.DataFrame, unwanted: pd.Series, reason: str) -> pd.DataFrame:
        if count := int(unwanted.sum()):
            dropped[reason] += count
        return jobs[~unwanted]

    log = drop(log, log.submit < 0, "no submit time")
    if log.empty:
        raise InputError(f"{trace}: holds no job with a submit time. Is it a job log?")
    first, last = int(log.submit.min()), int(log.submit.max())
    start = first if start is None else start
    inside = drop(log, (log.submit < start) | (log.submit >= start + window), "outside the window")
    ran = drop(inside, ~(inside.run_time > 0), "no run time")
    jobs = drop(ran, ran.run_time > (max_runtime or np.inf), "over the maximum run time")
    if jobs.empty:
        raise InputError(
            f"{trace}: no job to keep in [{start}, {start + window}) ({_reasons(dropped)}). The log's jobs were "
            f"submitted from {first} to {last}. Change --start, --window or --max-runtime."
        )
    share = float(jobs.run_time.sum() / ran.run_time.sum())
    notes = [
        f"Kept {len(jobs):,} of {rows:,} rows" + (f"; dropped {_reasons(dropped)}." if dropped else "."),
        f"Each job is one task, whatever its processor count. They are {share:.1%} of the window's run time.",
    ]
    meta = {
        "jobs_sha256": hashlib.sha256(np.sort(log.submit.to_numpy(float)).tobytes()).hexdigest(),
        "start": start,
        "last_submit": last,
        "rows": rows,
        "kept": len(jobs),
        "dropped": dict(dropped),
        "run_time_share": share,
    }
    return JobWindow(_tidy(jobs, start), meta, notes)


def _tidy(jobs: pd.DataFrame, start: int) -> pd.DataFrame:
    """Whole seconds and unique ids, in an order that does not depend on the order of the file's rows."""
    jobs = jobs.assign(digits=jobs.id.str.len()).sort_values(["submit", "digits", "id", "run_time"], ignore_index=True)
    repeat = jobs.groupby("id").cumcount()
    return jobs.drop(columns="digits").assign(
        id="j" + jobs.id.where(repeat == 0, jobs.id + "#" + (repeat + 1).astype(str)),
        submit=(jobs.submit - start).astype(np.int64),
        run_time=np.ceil(jobs.run_time).astype(np.int64),
    )


def _reasons(dropped: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {reason}" for reason, count in dropped.items())
