"""The public types of `placement`."""

from wattbound.problems.placement import Instance, Solution

__all__ = ["Instance", "Solution"]
