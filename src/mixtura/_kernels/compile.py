"""How every kernel is compiled. Numba's private names stand only here."""

import gc
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any, TypeVar, cast

import numba
from numba.core import event, types
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.compiler_lock import global_compiler_lock
from numba.core.typed_passes import InlineOverloads, NopythonRewrites
from numba.core.untyped_passes import InlineClosureLikes

from mixtura._kernels.cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., Any])

# No parallel=True: it does not survive forks or several calling threads.
# No blanket fastmath: it makes isnan false for NaN.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile on first call, without the GIL, and cache where a cache can be written.

    Kernels that one factory makes from different pieces each need their own ``__qualname__``.
    """
    return cast(Function, _cached(function, _Compiler))


def compact(function: Function) -> Function:
    """A kernel whose loops are short. LLVM neither unrolls nor vectorises them, which would take
    it several times as long."""
    return cast(Function, _cached(function, _CompactCompiler))


def piece(function: Function) -> Function:
    """A part of a kernel, inlined into its callers and never called from Python. It borrows."""
    return borrowing(allocating(function))


def allocating(function: Function) -> Function:
    """A piece that makes arrays."""
    compiled = _compiled(
        function, _PieceCompiler, forceinline=True, no_cpython_wrapper=True, _nrt=True
    )
    # Or it would be compiled again for each constant argument. LLVM folds those once it is inlined.
    typed = compiled.get_call_template
    compiled.get_call_template = lambda args, kws: typed(tuple(map(types.unliteral, args)), kws)
    return cast(Function, compiled)


def borrowing(compiled: Function) -> Function:
    """Compile without counting references to arrays, which then cannot be allocated or returned.

    The counts are atomic: in an inner loop they would cost more than the arithmetic does.
    """
    compiled.targetoptions["_nrt"] = False  # type: ignore[attr-defined]
    return compiled


class _Compiler(Compiler):
    """Without the passes for inner functions and array expressions, which kernels do not have."""

    def define_pipelines(self) -> Any:
        [pipeline] = super().define_pipelines()
        idle = InlineClosureLikes, InlineOverloads, NopythonRewrites
        pipeline.passes = [each for each in pipeline.passes if each[0] not in idle]
        return [pipeline]


class _Unfinished(JITCodeLibrary):
    """Code that is optimised and made into machine code only as a part of its callers."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    @property
    def codegen(self) -> Any:
        return SimpleNamespace(set_env=lambda *_: None)  # there is no machine code to tell


class _PieceCompiler(_Compiler):
    def define_pipelines(self) -> Any:
        state = self.state
        state.library = _Unfinished(state.targetctx.codegen(), state.func_id.func_qualname)
        return super().define_pipelines()


class _Compact(JITCodeLibrary):
    def add_ir_module(self, module: Any) -> None:
        for function in module.functions:
            if not function.is_declaration:
                function.attributes.add("optsize")
                function.attributes.add("minsize")
        super().add_ir_module(module)


class _CompactCompiler(_Compiler):
    def define_pipelines(self) -> Any:
        state = self.state
        state.library = _Compact(state.targetctx.codegen(), state.func_id.func_qualname)
        state.library.enable_object_caching()
        return super().define_pipelines()


def _cached(function: Callable[..., Any], compiler: type[Compiler]) -> Any:
    compiled = _compiled(function, compiler)
    compiled._cache = KernelCache(function)
    return compiled


def _compiled(function: Callable[..., Any], compiler: type[Compiler], **more: Any) -> Any:
    with _compiling():
        compiled: Any = numba.njit(pipeline_class=compiler, **_OPTIONS, **more)(function)
    compiled.compile = _compiling()(compiled.compile)
    return compiled


@contextmanager
def _compiling() -> Iterator[None]:
    """Vectors exist only in machine code, so NUMBA_DISABLE_JIT is for the user's own functions.

    The garbage collector waits: it would search numba's growing graphs again and again.
    """
    config: Any = numba.config
    with global_compiler_lock:
        disabled, config.DISABLE_JIT = config.DISABLE_JIT, False
        collects = gc.isenabled()
        gc.disable()
        try:
            yield
        finally:
            config.DISABLE_JIT = disabled
            if collects:
                gc.enable()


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
