"""A job log, whatever format it came in."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from wattbound.core.errors import InputError
from wattbound.core.schema import MAX_MACHINES
from wattbound.instances.readers.host_lists import node_names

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


def widths(jobs: pd.DataFrame, origin: str, cores_per_node: int | None, notes: list[str]) -> pd.Series:
    """Each job's whole nodes: its count of nodes, or else its processors, or else the length of its host list."""
    width = jobs.nodes.where(jobs.nodes > 0)
    by_processors = np.ceil(jobs.processors.where(jobs.processors > 0) / (cores_per_node or 1))
    listed = jobs.node_list[width.isna() & (jobs.node_list != "")]
    width = width.fillna(listed.map({text: len(node_names(text)) or np.nan for text in listed.unique()}).astype(float))
    if (width.isna() & by_processors.notna()).any():
        notes.append(
            f"Each job takes whole nodes of {cores_per_node} processors, and shares none."
            if cores_per_node
            else "The log counts processors, and each is taken as a node. If it is not, give --cores-per-node."
        )
    width = width.fillna(by_processors)
    if width.isna().all():
        raise InputError(f"{origin}: does not say how many nodes its jobs held. Add a column of nodes or processors.")
    if width.max() > MAX_MACHINES:
        raise InputError(
            f"{origin}: has a job on more than the limit of {MAX_MACHINES:,} nodes. Give --cores-per-node."
        )
    return width
