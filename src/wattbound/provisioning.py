"""The public types of `provisioning`."""

from wattbound.heuristics.provisioning.simulator import View
from wattbound.problems.provisioning import Certificate, Instance, Solution

__all__ = ["Certificate", "Instance", "Solution", "View"]
