"""The public types of `two-stage`."""

from wattbound.heuristics.two_stage import Action, View
from wattbound.problems.two_stage import Certificate, Instance, Solution

__all__ = ["Action", "Certificate", "Instance", "Solution", "View"]
