"""The one way in which hot loops are compiled. It uses numba's private names, so pyproject.toml caps its version."""

import hashlib
import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from importlib import import_module
from typing import Any, TypeVar

import numba
import numpy as np
from numba.core.caching import FunctionCache
from numba.core.dispatcher import Dispatcher
from numba.core.registry import cpu_target
from numpy.typing import DTypeLike, NDArray

# Numba would otherwise set itself up in the first call of a kernel, and that would count as a method's own time.
cpu_target.target_context.refresh()

_cached_only = ContextVar("cached_only", default=False)
F = TypeVar("F", bound=Callable[..., Any])
# An array of a dtype from `fields`, and one item of it. A kernel reads `row.name`, and NumPy `rows["name"]`.
Rows = NDArray[np.void]
Row = Any


def fields(*whole_numbers: str, **others: DTypeLike) -> np.dtype[np.void]:
    """A structured dtype, which gives names to a table's columns at no cost in a kernel."""
    return np.dtype([*((name, np.int64) for name in whole_numbers), *others.items()], align=True)


def kernel(function: F) -> F:
    """Compile with numba, cached on disk and free of the interpreter lock.

    A kernel of another file must be imported by its name, so that the cache notices when that file changes.
    """
    return _compiled(function)


def leaf(function: F) -> F:
    """A kernel that neither makes nor returns an array, and so can skip the cost of counting references to them."""
    return _compiled(function, _nrt=False)


def inner(function: F) -> F:
    """A leaf that only other kernels call. Much of the time to compile one would go to its entry from Python."""
    return _dispatcher(function, no_cpython_wrapper=True, _nrt=False)


class NotCached(Exception):
    """A kernel would have to be compiled."""


@contextmanager
def cached_only() -> Iterator[None]:
    """In this thread, raise `NotCached` rather than compile."""
    if not can_cache():
        raise NotCached
    token = _cached_only.set(True)
    try:
        yield
    finally:
        _cached_only.reset(token)


@cache
def can_cache() -> bool:
    with suppress(RuntimeError):
        return _Cache(kernel) is not None
    return False


def _dispatcher(function: Callable[..., Any], **options: bool) -> Any:
    """Numba would compile a kernel again for each constant that another passes to it, such as a count of 0."""
    compiled = numba.njit(no_cfunc_wrapper=True, error_model="numpy", **options)(function)
    template_for = compiled.get_call_template
    compiled.get_call_template = lambda kinds, named: template_for(tuple(map(numba.types.unliteral, kinds)), named)
    return compiled


def _compiled(function: F, **options: bool) -> F:
    compiled = _dispatcher(function, nogil=True, **options)
    # With no folder to write to, the kernel is compiled afresh in each process.
    with suppress(RuntimeError):
        compiled._cache = _Cache(function)
    return compiled


class _Cache(FunctionCache):
    """A cache only saves time, so a damaged entry is compiled again, and one that cannot be written is left out."""

    def load_overload(self, *key: object) -> object:
        try:
            loaded = super().load_overload(*key)
        except Exception:
            with suppress(OSError):
                self.flush()
            loaded = None
        if loaded is None and _cached_only.get():
            raise NotCached
        return loaded

    def save_overload(self, *entry: object) -> None:
        with suppress(Exception):
            super().save_overload(*entry)

    def _index_key(self, *key: object) -> object:
        return *super()._index_key(*key), _digest_of_imports(self._py_func.__module__)


@cache
def _digest_of_imports(module: str) -> str:
    """Of the other files whose kernels this one imports. Numba itself looks only at a kernel's own file."""
    others = {
        value.py_func.__module__ for value in vars(import_module(module)).values() if isinstance(value, Dispatcher)
    }
    texts = (inspect.getsource(import_module(other)) + _digest_of_imports(other) for other in sorted(others - {module}))
    return hashlib.sha256("".join(texts).encode()).hexdigest()
