"""The public types of `placement`."""

from wattbound.heuristics.placement import Action, View
from wattbound.problems.placement import Certificate, Instance, Solution

__all__ = ["Action", "Certificate", "Instance", "Solution", "View"]
