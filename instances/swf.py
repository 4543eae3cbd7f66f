"""The Standard Workload Format of the Parallel Workloads Archive."""

import io
import math
from collections import Counter

import pandas as pd

from wattbound.core.errors import InputError
from wattbound.core.schema import MAX_TICK
from wattbound.instances.table import require_line_limits

_FIELDS = 18
_SUBMIT, _RUN_TIME, _REQUESTED = 1, 3, 8


def read_swf(text: str, origin: str) -> tuple[pd.DataFrame, Counter[str]]:
    """Each row's id, submit time, run time and requested time, and the count of lines that hold no job."""
    require_line_limits(text, origin)
    rows: list[tuple[str, float, float, float]] = []
    dropped: Counter[str] = Counter()
    for number, line in enumerate(io.StringIO(text, None), start=1):
        fields = line.split(";", 1)[0].split()
        if not fields:
            continue
        if not rows and not fields[0].isdigit():
            dropped["heading"] += 1
            continue
        if len(fields) < _FIELDS:
            raise InputError(
                f"{origin}: line {number} has {len(fields)} fields, but a job in SWF has {_FIELDS}. "
                "Complete the line, or start it with ; to make it a comment."
            )
        submit, run_time, requested = (_seconds(fields, k, origin, number) for k in (_SUBMIT, _RUN_TIME, _REQUESTED))
        rows.append((fields[0], submit, run_time, requested))
    return pd.DataFrame(rows, columns=["id", "submit", "run_time", "requested"]).assign(
        slack=math.nan, nodes=""
    ), dropped


def _seconds(fields: list[str], index: int, origin: str, number: int) -> float:
    try:
        if abs(value := float(fields[index])) <= MAX_TICK:
            return value
    except ValueError:
        pass
    raise InputError(
        f'{origin}: line {number}, field {index + 1}: "{fields[index]:.40}" is not a number of seconds. '
        "Write -1 where it is unknown."
    )
