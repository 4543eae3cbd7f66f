"""The public types of `priority`."""

from wattbound.heuristics.priority.simulator import Action, Place, View
from wattbound.problems.priority import Certificate, Instance, Solution, Task

__all__ = ["Action", "Certificate", "Instance", "Place", "Solution", "Task", "View"]
