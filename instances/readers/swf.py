"""The Standard Workload Format of the Parallel Workloads Archive."""

import io
import re
from collections import Counter

import numpy as np
import pandas as pd

from wattbound.core.errors import InputError
from wattbound.core.schema import MAX_TICK
from wattbound.instances.readers.dates import UNIX_TIMES
from wattbound.instances.readers.job_log import JobLog, job_table
from wattbound.instances.readers.rows import require_line_limits

_FIELDS = 18
# The fields that are read, counted from 0.
_USED = {"submit": 1, "wait": 2, "run_time": 3, "allocated": 4, "asked": 7, "requested": 8, "status": 10}
# A job that was checkpointed or swapped out has a summary row, and a row with one of these statuses for each part.
_PARTIAL = (2, 3, 4)
_ROW = re.compile(r"^[ \t]*\d+(?:[ \t]+[-\d.]+){5}", re.MULTILINE)


def is_swf(text: str) -> bool:
    return _ROW.search(text[: 10**6]) is not None and not re.search(r"^-+( +-+)+ *\r?$", text[: 10**4], re.MULTILINE)


def read_swf(text: str, origin: str) -> JobLog:
    require_line_limits(text, origin)
    lines = list[int]()
    ids = list[str]()
    values = list[list[float]]()
    dropped: Counter[str] = Counter()
    for number, line in enumerate(io.StringIO(text, None), start=1):
        fields = line.split(";", 1)[0].split(None, _FIELDS)
        if not fields:
            continue
        if not ids and not fields[0].isdigit():
            dropped["heading"] += 1
            continue
        if len(fields) < _FIELDS:
            raise InputError(
                f"{origin}: line {number} has {len(fields)} fields, but a job in SWF has {_FIELDS}. "
                "Complete the line, or start it with ; to make it a comment."
            )
        lines.append(number)
        ids.append(fields[0])
        values.append([_number(fields, index, origin, number) for index in _USED.values()])
    rows = pd.DataFrame(np.array(values).reshape(-1, len(_USED)), lines, list(_USED))
    # −1 stands for a value that is not known.
    rows = _without_parts(rows.where(rows >= 0).assign(id=pd.Series(ids, lines, str)), dropped)
    start = rows.submit + rows.wait
    processors = rows.allocated.where(rows.allocated > 0, rows.asked)
    jobs = job_table(rows.assign(start=start, end=start + rows.run_time, processors=processors))
    epoch = 0 if UNIX_TIMES[0] < jobs.submit.min() < UNIX_TIMES[1] else _header(text, "UnixStartTime")
    return JobLog(
        origin, "SWF", jobs, dropped, epoch, nodes=_header(text, "MaxNodes"), processors=_header(text, "MaxProcs")
    )


def _without_parts(rows: pd.DataFrame, dropped: Counter[str]) -> pd.DataFrame:
    """Drop the parts of jobs. Where the summary is missing, the first part stands for it, with the sum of run times."""
    part = rows.status.isin(_PARTIAL)
    orphans = rows[part & ~rows.id.isin(rows.id[~part])]
    summaries = orphans.assign(run_time=orphans.groupby("id").run_time.transform("sum")).drop_duplicates("id")
    if count := int(part.sum()) - len(summaries):
        dropped["part of another row's job"] += count
    return pd.concat([rows[~part], summaries]).sort_index()


def _header(text: str, key: str) -> int | None:
    found = re.search(rf"^\s*;\s*{key}\s*:\s*(\d{{1,12}})\b", text[: 10**5], re.MULTILINE | re.IGNORECASE)
    return int(found[1]) if found else None


def _number(fields: list[str], index: int, origin: str, line: int) -> float:
    try:
        if abs(value := float(fields[index])) <= MAX_TICK:
            return value
    except ValueError:
        pass
    raise InputError(
        f'{origin}: line {line}, field {index + 1}: "{fields[index]:.40}" is not a number. Write -1 if it is unknown.'
    )
