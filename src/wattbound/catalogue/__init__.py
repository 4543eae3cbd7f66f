"""The problems, by name. Each entry is imported when it is first asked for."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from wattbound.core.errors import unknown

if TYPE_CHECKING:
    from wattbound.core.problem import Problem

NAMES = ("dvfs", "provisioning", "dispatch", "placement", "two-stage", "workflow", "priority")


def problem(name: str) -> "Problem[Any, Any]":
    if name not in NAMES:
        raise unknown("problem", str(name), NAMES)
    return import_module(f"{__name__}.{name.replace('-', '_')}").PROBLEM


def problems() -> "dict[str, Problem[Any, Any]]":
    return {name: problem(name) for name in NAMES}
