"""The one way in which hot loops are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar

import numba
from numba.core.registry import cpu_target

# Numba would otherwise set itself up in the first call of a kernel, and that would count as a method's own time.
cpu_target.target_context.refresh()

F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F) -> F:
    """Compile with numba, cached on disk and free of the interpreter lock.

    A kernel calls only kernels of its own file: the cache does not notice when another file changes.
    """
    return numba.njit(cache=True, nogil=True, error_model="numpy")(function)


def leaf(function: F) -> F:
    """A kernel that neither makes nor returns an array, and so can skip the cost of counting references to them."""
    return numba.njit(cache=True, nogil=True, error_model="numpy", _nrt=False)(function)
