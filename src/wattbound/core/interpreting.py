"""Running kernels as plain Python, where that is quicker than to compile them. The results are the same."""

import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib import import_module
from types import FunctionType
from typing import Any, ParamSpec, TypeVar

from numba.core.dispatcher import Dispatcher

from wattbound.core.kernel import NotCached, cached_only

P = ParamSpec("P")
T = TypeVar("T")
# Once a process has spent so long on plain kernels, it compiles them, as it is likely to go on.
_MOST_SECONDS = 3.0
# The kernels that were not in the cache, and the seconds for which each has run as plain Python.
_spent: dict[object, float] = {}


def call_without_compiling(kernel: Callable[P, T], *arguments: P.args, **named: P.kwargs) -> T:
    """For a short call. A kernel that is neither compiled nor cached runs as plain Python, for the first seconds."""
    if not isinstance(kernel, Dispatcher) or kernel.overloads or sum(_spent.values()) > _MOST_SECONDS:
        return kernel(*arguments, **named)
    if kernel not in _spent:
        with suppress(NotCached), cached_only():
            return kernel(*arguments, **named)
    started = time.perf_counter()
    result = plain(kernel)(*arguments, **named)
    _spent[kernel] = _spent.get(kernel, 0.0) + time.perf_counter() - started
    return result


@cache
def plain(kernel: Any) -> Callable[..., Any]:
    """A kernel's Python function, which calls other kernels' Python functions in turn."""
    return _plain_names(kernel.py_func.__module__)[kernel.py_func.__name__]


@cache
def _plain_names(module: str) -> dict[str, Any]:
    names = dict(vars(import_module(module)))
    for name, value in names.items():
        if isinstance(value, Dispatcher) and value.py_func.__module__ == module:
            names[name] = FunctionType(value.py_func.__code__, names, name, value.py_func.__defaults__)
        elif isinstance(value, Dispatcher):
            names[name] = plain(value)
    return names
