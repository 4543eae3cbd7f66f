"""The public types of `workflow`."""

from wattbound.problems.workflow import Certificate, Instance, Solution

__all__ = ["Certificate", "Instance", "Solution"]
