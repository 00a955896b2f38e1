"""The ways in which this package compiles a function.

None counts references, so compiled code cannot allocate: it fills the caller's buffers.
"""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

from numba import config, njit

from swarmlearn.kernels.runtime.cache import KernelCache
from swarmlearn.kernels.runtime.compiler import KernelCompiler, link
from swarmlearn.utils.interrupts import deferred_interrupt

if config.DISABLE_JIT:
    raise RuntimeError(
        "swarmlearn cannot train while NUMBA_DISABLE_JIT is set: its kernels use SIMD and atomic "
        "instructions that exist only in compiled code. Unset the variable and restart Python."
    )

_Function = TypeVar("_Function", bound=Callable[..., Any])
OPTIONS = {
    "_nrt": False,  # Counting references to arrays costs an atomic operation for each view.
    "error_model": "numpy",  # Dividing by zero gives inf, so no division needs a check.
    "no_cfunc_wrapper": True,  # Nothing calls from C, and the wrapper takes time to compile.
    "fastmath": {"contract"},  # Fused multiply-adds, with NaN and inf kept.
}


def kernel(function: _Function) -> _Function:
    """Compile a function that Python calls. It releases the GIL and is cached on disk."""
    dispatcher = njit(function, nogil=True, pipeline_class=KernelCompiler, **OPTIONS)
    dispatcher._cache = KernelCache(function)
    # Numba imports much of itself when it first compiles, and LLVM's callbacks swallow exceptions.
    dispatcher.compile = deferred_interrupt()(dispatcher.compile)
    return cast("_Function", dispatcher)


def inline(function: _Function) -> _Function:
    """Compile a short function that only compiled code calls, into each of its callers."""
    link(function, lambda *_: function, OPTIONS, inline=True)
    return function


def subroutine(function: _Function) -> _Function:
    """Compile a long function that only compiled code calls. One copy serves all its callers."""
    link(function, lambda *_: function, OPTIONS)
    return function


def method(function: _Function) -> _Function:
    """Make compiled code call the method of this name on the first argument, a NamedTuple."""
    name = function.__name__
    link(function, lambda this, *_: getattr(this.target.instance_class, name), OPTIONS)
    return function


def dual_entry(function: _Function) -> _Function:
    """Compile a function that either Python or a kernel may call, each only when it first does."""
    entry = kernel(function)

    @wraps(function)
    def from_python(*args: Any) -> Any:
        return entry(*args)

    link(from_python, lambda *_: function, OPTIONS)
    return cast("_Function", from_python)


def reassociating(function: _Function) -> _Function:
    """Compile a helper that may add in any order, so that its sums vectorise."""
    link(function, lambda *_: function, OPTIONS | {"fastmath": {"contract", "reassoc"}})
    return function


@reassociating
def dot(a: Any, b: Any) -> float:
    """Multiply and add over the length of ``a``, in whatever order is fastest."""
    total = 0.0
    for j in range(len(a)):
        total += a[j] * b[j]
    return total
