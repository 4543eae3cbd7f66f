"""The public types of `dvfs`."""

from wattbound.heuristics.dvfs.simulator import Action, View
from wattbound.problems.dvfs import Certificate, Instance, Solution

__all__ = ["Action", "Certificate", "Instance", "Solution", "View"]
