"""A job log, whatever format it came in."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

# Times are seconds on the log's clock. `nodes` is a count, and `joules` what the job's nodes were measured to use.
NUMBERS = ("submit", "start", "end", "run_time", "requested", "deadline", "nodes", "processors", "joules")
TEXTS = ("id", "node_list", "partition", "cluster", "state")


@dataclass(frozen=True)
class JobLog:
    """`jobs` has a row for each run of a job, indexed by its line. What the log does not say is NaN or empty.

    `dropped` counts the lines that hold no job. `epoch` is the Unix time at which the log's clock reads 0, if known.
    `unzoned` says that its dates name no time zone. `processors` is the cluster's size, if the log states it.
    """

    origin: str
    kind: str
    jobs: pd.DataFrame
    dropped: Counter[str] = field(default_factory=Counter)
    epoch: float | None = None
    unzoned: bool = False
    processors: int | None = None


def job_table(known: pd.DataFrame) -> pd.DataFrame:
    """These columns, and the others of a `JobLog` blank."""
    blank = dict.fromkeys(NUMBERS, np.nan) | dict.fromkeys(TEXTS, "")
    full = known.assign(**{name: value for name, value in blank.items() if name not in known})
    return full.astype(dict.fromkeys(NUMBERS, float) | dict.fromkeys(TEXTS, str))[list(blank)]
