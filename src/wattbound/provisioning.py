"""The public types of `provisioning`."""

from wattbound.heuristics.provisioning.simulator import Action, View
from wattbound.problems.provisioning import Certificate, Instance, Solution

__all__ = ["Action", "Certificate", "Instance", "Solution", "View"]
