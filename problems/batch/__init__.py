"""A real cluster: parallel jobs on partitions of nodes, under a tariff and a power cap."""

from wattbound.problems.batch.evaluator import evaluate, match
from wattbound.problems.batch.least_work import floor
from wattbound.problems.batch.model import Certificate, Instance, Job, Partition, Solution, Tariff
from wattbound.problems.batch.tables import NEVER, Jobs, Modes, Plan, assemble, job_table, mode_table, prices

__all__ = [
    "NEVER",
    "Certificate",
    "Instance",
    "Job",
    "Jobs",
    "Modes",
    "Partition",
    "Plan",
    "Solution",
    "Tariff",
    "assemble",
    "evaluate",
    "floor",
    "job_table",
    "match",
    "mode_table",
    "prices",
]
