"""The public types of `two-stage`."""

from wattbound.problems.two_stage import Instance, Solution

__all__ = ["Instance", "Solution"]
