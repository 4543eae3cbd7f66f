"""The problems, by name. Each entry is imported when it is first asked for."""

from importlib import import_module
from typing import TYPE_CHECKING

from wattbound.core.errors import unknown

if TYPE_CHECKING:
    from wattbound.core.problem import AnyProblem

NAMES = ("batch", "dvfs", "provisioning", "dispatch", "placement", "two-stage", "workflow", "priority")


def problem(name: str) -> "AnyProblem":
    if name not in NAMES:
        raise unknown("problem", str(name), NAMES)
    entry: AnyProblem = import_module(f"{__name__}.{name.replace('-', '_')}").PROBLEM
    return entry
