"""Calling a function with options that a user typed. Its signature says which exist, and which values are valid."""

import inspect
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from pydantic import ConfigDict, ValidationError, create_model

from wattbound.core.errors import InputError, unknown
from wattbound.core.schema import explain


def parameters(function: Callable[..., object]) -> dict[str, inspect.Parameter]:
    """A function's options: its keyword-only parameters, less those that a `partial` has fixed."""
    fixed = function.keywords if isinstance(function, partial) else {}
    found = inspect.signature(function, eval_str=True).parameters
    return {name: p for name, p in found.items() if p.kind is p.KEYWORD_ONLY and name not in fixed}


def validated(function: Callable[..., object], options: Mapping[str, object], origin: str) -> dict[str, Any]:
    """Every option of `function`, with the given values checked and converted, and defaults for the rest."""
    known = parameters(function)
    given = {name.replace("-", "_"): value for name, value in options.items()}
    for name in given.keys() - known.keys():
        raise unknown(f"{origin} option", name, known) if known else InputError(f"{origin} takes no options.")
    fields: dict[str, Any] = {
        name: (Any if p.annotation is p.empty else p.annotation, ... if p.default is p.empty else p.default)
        for name, p in known.items()
    }
    schema = create_model("Options", __config__=ConfigDict(allow_inf_nan=False), **fields)
    try:
        return dict(schema(**given))
    except ValidationError as error:
        raise InputError(f"{origin}: option {explain(error)}") from None
