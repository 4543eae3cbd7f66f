"""How long and how hard the oracles work."""

import os
from dataclasses import dataclass, field

TIME_LIMIT_S = 30.0


def cores() -> int:
    """Those that this process may use. Not every Slurm confines a job to its allocation, so that counts too."""
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    allocated = os.environ.get("SLURM_CPUS_PER_TASK") or os.environ.get("SLURM_CPUS_ON_NODE", "")
    return max(min(usable, int(allocated)), 1) if allocated.isdecimal() else usable


@dataclass(frozen=True)
class Settings:
    """A search stops at a `gap`. If that is None, it is the default, which spares instances that could be proved.

    With `certify`, the certificate is improved for as long as it can be, even once the optimum is known.
    If the search is limited `by_effort`, its `seconds` are those of reported work, and it has one thread.
    """

    seconds: float = TIME_LIMIT_S
    gap: float | None = None
    threads: int = field(default_factory=cores)
    solver: str = "auto"
    certify: bool = False
    scheduler: str | None = None
    seed: int = 0
    by_effort: bool = False

    def __post_init__(self) -> None:
        if self.by_effort:
            object.__setattr__(self, "threads", 1)

    @property
    def effort(self) -> float | None:
        return self.seconds if self.by_effort else None
