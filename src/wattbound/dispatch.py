"""The public types of `dispatch`."""

from wattbound.problems.dispatch import Instance, Solution

__all__ = ["Instance", "Solution"]
