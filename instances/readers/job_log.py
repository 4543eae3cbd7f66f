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
    `unzoned` says that its dates name no time zone. `nodes` and `processors` are the size in its header.
    """

    origin: str
    kind: str
    jobs: pd.DataFrame
    dropped: Counter[str] = field(default_factory=Counter)
    epoch: float | None = None
    unzoned: bool = False
    nodes: int | None = None
    processors: int | None = None

    def node_size(self, given: int | None) -> int | None:
        """The processors of one node: those that the user gave, or else those that the header implies."""
        if given is None and self.nodes and self.processors and self.processors % self.nodes == 0:
            return self.processors // self.nodes
        return given

    def cluster_size(self, cores_per_node: int | None) -> int | None:
        """In nodes, by the header. Some headers count each processor as a node, so the user's figure comes first."""
        if self.processors and cores_per_node:
            return -(-self.processors // cores_per_node)
        return self.nodes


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
        if cores_per_node is None:
            raise InputError(
                f"{origin}: counts processors, and does not say how many a node has. Give --cores-per-node, or "
                "--cores-per-node 1 if each is a machine of its own."
            )
        if cores_per_node > 1:
            notes.append(f"Each job takes whole nodes of {cores_per_node} processors, and shares none.")
    width = width.fillna(by_processors)
    if width.isna().all():
        raise InputError(f"{origin}: does not say how many nodes its jobs held. Add a column of nodes or processors.")
    if width.max() > MAX_MACHINES:
        raise InputError(
            f"{origin}: has a job on more than the limit of {MAX_MACHINES:,} nodes. Give --cores-per-node."
        )
    return width
