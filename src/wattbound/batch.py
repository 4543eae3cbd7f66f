"""The public types of `batch`."""

from wattbound.heuristics.batch.simulator import Action, Job, Run, Start, View
from wattbound.problems.batch import Certificate, Instance, Solution

__all__ = ["Action", "Certificate", "Instance", "Job", "Run", "Solution", "Start", "View"]
