"""The public types of `two-stage`."""

from wattbound.problems.two_stage import Certificate, Instance, Solution

__all__ = ["Certificate", "Instance", "Solution"]
