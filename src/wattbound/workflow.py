"""The public types of `workflow`."""

from wattbound.problems.workflow import Instance, Solution

__all__ = ["Instance", "Solution"]
