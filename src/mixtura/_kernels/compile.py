"""How every kernel is compiled."""

import logging
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])

# No parallel=True: it does not survive forks or several calling threads.
# No blanket fastmath: it makes isnan false for NaN.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile on first call, without the GIL, and cache where a cache can be written."""
    try:
        return cast(Function, numba.njit(cache=True, **_OPTIONS)(function))
    except RuntimeError:  # no writable cache directory
        return cast(Function, numba.njit(**_OPTIONS)(function))


def piece(function: Function) -> Function:
    """A part of a kernel, inlined into its callers and never called from Python."""
    options: dict[str, Any] = _OPTIONS | {"forceinline": True, "no_cpython_wrapper": True}
    return cast(Function, numba.njit(**options)(function))


def borrowing(compiled: Function) -> Function:
    """Compile without counting references to arrays, which then cannot be allocated or returned.

    The counts are atomic: on a node of a few rows they would cost more than the search does.
    """
    compiled.targetoptions["_nrt"] = False  # type: ignore[attr-defined]
    return compiled


class _Notice(event.Listener):
    """Explains the pause, once, when one of our kernels is not in the cache."""

    given = False

    def on_start(self, event: Any) -> None:
        if not self.given and event.data["dispatcher"].__module__.startswith("mixtura."):
            self.given = True
            logging.getLogger("mixtura").warning(
                "mixtura is compiling kernels for this machine. Later runs use the cache."
            )

    def on_end(self, event: Any) -> None:
        pass


event.register("numba:compile", _Notice())
