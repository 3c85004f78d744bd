"""Numba's pipeline, without the work that kernels do not need."""

from types import SimpleNamespace
from typing import Any

from numba.core import typed_passes, untyped_passes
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
}


class LoopCompiler(Compiler):
    """Compiles the loop around a kernel to machine code."""

    def define_pipelines(self) -> list[Any]:
        [pipeline] = super().define_pipelines()
        pipeline.passes = [step for step in pipeline.passes if step[0] not in _IDLE_PASSES]
        return [pipeline]


class HelperCompiler(LoopCompiler):
    """Compiles a function only as far as inlining it takes."""

    def compile_extra(self, function: Any) -> Any:
        self.state.library = _Inlinable(self.state.targetctx.codegen(), function.__qualname__)
        return super().compile_extra(function)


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
