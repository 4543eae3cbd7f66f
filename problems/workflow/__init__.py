"""Workflows on hosts that a fat tree joins, with host and switch energy counted together."""

from wattbound.problems.workflow.evaluator import evaluate, floor, match, work_watt_ticks
from wattbound.problems.workflow.model import MAX_INSTANCES, Certificate, Host, Instance, Solution, Task, parents_first

__all__ = [
    "MAX_INSTANCES",
    "Certificate",
    "Host",
    "Instance",
    "Solution",
    "Task",
    "evaluate",
    "floor",
    "match",
    "parents_first",
    "work_watt_ticks",
]
