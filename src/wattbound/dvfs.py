"""The public types of `dvfs`."""

from wattbound.heuristics.dvfs.simulator import Action, Place, View
from wattbound.problems.dvfs import Certificate, Instance, Solution, Task

__all__ = ["Action", "Certificate", "Instance", "Place", "Solution", "Task", "View"]
