"""How every kernel is compiled."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event
from numba.core.caching import FunctionCache
from numba.core.runtime.nrt import rtsys
from numpy.typing import ArrayLike, DTypeLike, NDArray

from scopescore import work
from scopescore.data import arrays

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(*, allocates: bool = True, inner: bool = False, **options: Any) -> Callable[[Function], Function]:
    """Compile a function as a serial kernel that releases the GIL, for `work.parallel` to run.

    numba's cache notices changes to a kernel's own file only. After changing a file that kernels of another
    file draw on, delete the `.nbi` files in `__pycache__`.

    Args:
        allocates: False for a kernel that makes and returns no array. It is spared reference counting.
        inner: for a helper that only kernels call and that makes no array. It is inlined.
    """
    options["no_cfunc_wrapper"] = True
    if inner:
        options |= {"forceinline": True, "no_cpython_wrapper": True}
    if inner or not allocates:
        options["_nrt"] = False

    def decorate(function: Function) -> Function:
        compiled = numba.njit(nogil=True, error_model="numpy", **options)(function)
        if not inner:
            # Without a writable folder for the cache, each process compiles for itself.
            with suppress(RuntimeError):
                compiled._cache = (FunctionCache if allocates else _BareCache)(function)  # type: ignore[no-untyped-call]
        return cast(Function, compiled)

    return decorate


class _BareCache(FunctionCache):
    """Loads plain loops without first importing all that numba can compile, SciPy included."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)  # type: ignore[no-untyped-call]


def read_only(values: ArrayLike, dtype: DTypeLike | None = None) -> NDArray[Any]:
    """A contiguous, aligned, read-only view, so that arrays of any origin share one compiled kernel."""
    return arrays.read_only(np.require(values, dtype, ["C", "A", "E"]))


class _Announcer(event.Listener):
    """Explains the pause of a first run."""

    def on_start(self, compilation: Any) -> None:
        if str(compilation.data["dispatcher"].py_func.__module__).startswith("scopescore"):
            work.progress("compiling kernels, on first use only")

    def on_end(self, compilation: Any) -> None:
        pass


event.register("numba:compile", _Announcer())
