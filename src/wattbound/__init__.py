"""How far is an energy-aware data-centre scheduler from the best possible, provably?"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from wattbound.core.errors import BoundError, InputError, InvalidAnswer

if TYPE_CHECKING:
    from wattbound.api import (
        bound,
        check,
        comparisons,
        environment,
        export,
        formulate,
        front,
        gap,
        generate,
        library,
        load,
        methods,
        report,
        run,
        save,
        study,
        train,
    )
    from wattbound.bench import figures

__all__ = [
    "BoundError",
    "InputError",
    "InvalidAnswer",
    "bound",
    "check",
    "comparisons",
    "environment",
    "export",
    "figures",
    "formulate",
    "front",
    "gap",
    "generate",
    "library",
    "load",
    "methods",
    "report",
    "run",
    "save",
    "study",
    "train",
]


def __getattr__(name: str) -> Any:
    # The API loads on first use, so that `wattbound --help` need not wait for NumPy.
    if name == "figures":
        return import_module("wattbound.bench.figures")
    if name in __all__:
        return getattr(import_module("wattbound.api"), name)
    raise AttributeError(f"module 'wattbound' has no attribute {name!r}")
