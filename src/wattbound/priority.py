"""The public types of `priority`."""

from wattbound.problems.priority import Certificate, Instance, Solution

__all__ = ["Certificate", "Instance", "Solution"]
