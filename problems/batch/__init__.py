"""A real cluster: parallel jobs on partitions of nodes, under tariffs and a power cap."""

from wattbound.problems.batch.conditions import conditions
from wattbound.problems.batch.evaluator import evaluate, match, with_slacks
from wattbound.problems.batch.hardware import Level, Partition, Tariff
from wattbound.problems.batch.least_work import floor
from wattbound.problems.batch.model import Certificate, Instance, Job, Solution
from wattbound.problems.batch.modes import Modes, mode_table
from wattbound.problems.batch.schedules import Plan, Schedule, assemble, schedule_of
from wattbound.problems.batch.tables import NEVER, Jobs, Resources, job_table, resource_table

__all__ = [
    "NEVER",
    "Certificate",
    "Instance",
    "Job",
    "Jobs",
    "Level",
    "Modes",
    "Partition",
    "Plan",
    "Resources",
    "Schedule",
    "Solution",
    "Tariff",
    "assemble",
    "conditions",
    "evaluate",
    "floor",
    "job_table",
    "match",
    "mode_table",
    "resource_table",
    "schedule_of",
    "with_slacks",
]
