"""The public types of `dispatch`."""

from wattbound.problems.dispatch import Certificate, Instance, Solution

__all__ = ["Certificate", "Instance", "Solution"]
