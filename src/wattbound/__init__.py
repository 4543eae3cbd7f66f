"""How far is an energy-aware data-centre scheduler from the best possible, provably?"""

from importlib import import_module
from typing import TYPE_CHECKING

from wattbound.core.errors import BoundError, InputError, InvalidAnswer

_MODULES = ("batch", "dispatch", "dvfs", "figures", "placement", "priority", "provisioning", "two_stage", "workflow")

if TYPE_CHECKING:
    from wattbound import batch, dispatch, dvfs, figures, placement, priority, provisioning, two_stage, workflow
    from wattbound.api import (
        Bound,
        Bounded,
        Comparison,
        GapRow,
        Outcome,
        Worst,
        agent,
        audit,
        bound,
        check,
        comparisons,
        environment,
        export,
        fetch,
        formulate,
        front,
        gap,
        generate,
        library,
        load,
        methods,
        online,
        report,
        run,
        save,
        study,
        train,
        worst,
    )
else:

    def __getattr__(name: str) -> object:
        # The API loads on first use, so that `wattbound --help` need not wait for NumPy. Type checkers do not see
        # this function, and so reject a name that does not exist.
        if name in _MODULES:
            return import_module(f"wattbound.{name}")
        if name in __all__:
            return getattr(import_module("wattbound.api"), name)
        raise AttributeError(f"module 'wattbound' has no attribute {name!r}")


__all__ = [
    "Bound",
    "BoundError",
    "Bounded",
    "Comparison",
    "GapRow",
    "InputError",
    "InvalidAnswer",
    "Outcome",
    "Worst",
    "agent",
    "audit",
    "batch",
    "bound",
    "check",
    "comparisons",
    "dispatch",
    "dvfs",
    "environment",
    "export",
    "fetch",
    "figures",
    "formulate",
    "front",
    "gap",
    "generate",
    "library",
    "load",
    "methods",
    "online",
    "placement",
    "priority",
    "provisioning",
    "report",
    "run",
    "save",
    "study",
    "train",
    "two_stage",
    "workflow",
    "worst",
]
