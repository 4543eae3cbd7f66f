"""How far is an energy-aware data-centre scheduler from the best possible, provably?"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from wattbound.core.errors import BoundError, InputError, InvalidAnswer

if TYPE_CHECKING:
    from wattbound.api import (
        bound,
        check,
        environment,
        export,
        formulate,
        front,
        gap,
        generate,
        load,
        methods,
        run,
        save,
        train,
    )

__all__ = [
    "BoundError",
    "InputError",
    "InvalidAnswer",
    "bound",
    "check",
    "environment",
    "export",
    "formulate",
    "front",
    "gap",
    "generate",
    "load",
    "methods",
    "run",
    "save",
    "train",
]


def __getattr__(name: str) -> Any:
    # The API loads on first use, so that `wattbound --help` need not wait for NumPy.
    if name in __all__:
        return getattr(import_module("wattbound.api"), name)
    raise AttributeError(f"module 'wattbound' has no attribute {name!r}")
