"""How kernels are compiled. Never with fast-math, which would change labels."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.extending import register_jitable

from label_pipeline.core.kernel_cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True}
_BARE_OPTIONS = {**_OPTIONS, "_nrt": False}


def kernel(function: Function) -> Function:
    """Compile on first call, cache on disk, and release the GIL."""
    return _cached(function, {**_OPTIONS, "nogil": True})


def bare_kernel(function: Function) -> Function:
    """A kernel that allocates nothing. It loads sooner, and a slice costs no reference count."""
    return _cached(function, {**_BARE_OPTIONS, "nogil": True})


def locked_kernel(function: Function) -> Function:
    """A bare kernel that keeps the GIL, because it touches Python objects."""
    return _cached(function, _BARE_OPTIONS)


def subroutine(function: Function) -> Function:
    """A function for kernels to call, which allocates nothing and is cached as a part of each."""
    return cast(Function, register_jitable(**_BARE_OPTIONS)(function))


def _cached(function: Function, options: dict[str, object]) -> Function:
    dispatcher = numba.njit(**options)(function)
    dispatcher._cache = KernelCache(function, options)
    return cast(Function, dispatcher)
