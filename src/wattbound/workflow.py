"""The public types of `workflow`."""

from wattbound.heuristics.workflow.simulator import Action, Input, Place, Ready, View
from wattbound.problems.workflow import Certificate, Instance, Solution

__all__ = ["Action", "Certificate", "Input", "Instance", "Place", "Ready", "Solution", "View"]
