"""Frequency scaling and server on/off, with deadlines."""

from wattbound.problems.dvfs.evaluator import evaluate, floor, least_total, match
from wattbound.problems.dvfs.model import (
    Certificate,
    Instance,
    Solution,
    SpellPrices,
    Task,
    Tasks,
    assemble,
    task_arrays,
)

__all__ = [
    "Certificate",
    "Instance",
    "Solution",
    "SpellPrices",
    "Task",
    "Tasks",
    "assemble",
    "evaluate",
    "floor",
    "least_total",
    "match",
    "task_arrays",
]
