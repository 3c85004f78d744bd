"""Numba's pipeline, without the work that kernels do not need."""

import functools
from types import SimpleNamespace
from typing import Any

from numba.core import typed_passes, types, untyped_passes
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

# Kernels have no `with`, closures, array expressions or unrolled tuples, and LLVM inlines.
_IDLE_PASSES = {
    untyped_passes.WithLifting,
    untyped_passes.InlineClosureLikes,
    untyped_passes.MakeFunctionToJitFunction,
    untyped_passes.InlineInlinables,
    untyped_passes.FindLiterallyCalls,
    untyped_passes.LiteralUnroll,
    typed_passes.NopythonRewrites,
    typed_passes.IRLegalization,  # it ends the lives of variables, to count references
}


class _Loop(JITCodeLibrary):
    """The LLVM code of the loop around a kernel, and of its wrapper for Python."""

    def _optimize_functions(self, module: Any) -> None:
        if module.name != "wrapper":  # which is large, and is optimised with the rest anyway
            super()._optimize_functions(module)


class _Inlinable(JITCodeLibrary):
    """LLVM code that never runs on its own.

    Numba would vectorise it and make machine code of it, and do both again in each caller.
    """

    codegen = SimpleNamespace(set_env=lambda name, environment: None)  # it has no memory to set

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        return 0


class _Typing:
    """A typing context that works out only once what each operation gives on given types."""

    def __init__(self, context: Any) -> None:
        self._context = context

    def __getattr__(self, name: str) -> Any:
        return getattr(self._context, name)

    def resolve_function_type(self, function: Any, args: Any, keywords: Any) -> Any:
        if keywords or not isinstance(function, types.Function):
            return self._context.resolve_function_type(function, args, keywords)
        return _signature(self._context, function, tuple(args))


@functools.cache
def _signature(context: Any, function: Any, args: tuple[Any, ...]) -> Any:
    return context.resolve_function_type(function, args, {})


class LoopCompiler(Compiler):
    """Compiles the loop around a kernel to machine code."""

    library: type = _Loop

    def define_pipelines(self) -> list[Any]:
        state = self.state
        state.typingctx = _Typing(state.typingctx)
        state.library = self.library(state.targetctx.codegen(), state.func_id.func_qualname)
        state.library.enable_object_caching()
        [pipeline] = super().define_pipelines()
        pipeline.passes = [step for step in pipeline.passes if step[0] not in _IDLE_PASSES]
        return [pipeline]


class HelperCompiler(LoopCompiler):
    """Compiles a function only as far as inlining it takes."""

    library = _Inlinable
