"""A job log, whatever format it came in."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

# Times are seconds on the log's clock. The sizes are a job's totals, and `joules` what its nodes were measured to use.
_TIMES = ("submit", "start", "end", "run_time", "requested", "deadline")
NUMBERS = (*_TIMES, "nodes", "processors", "gpus", "memory_gb", "joules")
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

    @property
    def cores_per_node(self) -> int | None:
        """As its header implies."""
        if self.nodes and self.processors and self.processors % self.nodes == 0:
            return self.processors // self.nodes
        return None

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
