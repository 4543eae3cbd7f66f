"""The public types of `dispatch`."""

from wattbound.heuristics.dispatch import Action, View
from wattbound.problems.dispatch import Certificate, Instance, Solution

__all__ = ["Action", "Certificate", "Instance", "Solution", "View"]
