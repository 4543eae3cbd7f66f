"""The public types of `batch`."""

from wattbound.heuristics.batch.policy import Action, Host, Job, Run, Start, View
from wattbound.problems.batch import Certificate, Instance, Solution

__all__ = ["Action", "Certificate", "Host", "Instance", "Job", "Run", "Solution", "Start", "View"]
