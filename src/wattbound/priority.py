"""The public types of `priority`."""

from wattbound.problems.priority import Instance, Solution

__all__ = ["Instance", "Solution"]
