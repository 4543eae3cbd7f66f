"""The public types of `placement`."""

from wattbound.problems.placement import Certificate, Instance, Solution

__all__ = ["Certificate", "Instance", "Solution"]
