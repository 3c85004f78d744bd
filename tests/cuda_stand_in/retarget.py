"""Compile for this CPU the IR that numba-cuda hands to NVIDIA's compiler."""

import ctypes
import hashlib
import re
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import llvmlite.binding as llvm

from gpu_acontrario.backend import cache, cuda_compiler

BARRIER, ATOMIC = 1, 2  # why a thread pauses
PAUSE = ctypes.CFUNCTYPE(None, ctypes.c_int32)
_REGISTERS = "tid", "ntid", "ctaid", "nctaid"

# libdevice's functions become the C library's, most of them under the same name.
_RENAMED = {"isnand": "isnan", "isinfd": "isinf", "isfinited": "finite", "signbitd": "__signbit"}
_C_LIBRARY = ctypes.CDLL(None)


class Registers(ctypes.Structure):
    """What the running thread reads of the machine."""

    _fields_ = (*((name, ctypes.c_int32) for name in _REGISTERS), ("pause", PAUSE))


class Program(NamedTuple):
    run_thread: Any  # takes the packed parameters
    registers: Registers
    engine: Any  # owns the code


def program(cubin, kernel, types, architecture):
    """Give the CPU's version of a cubin."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    machine = llvm.Target.from_default_triple().create_target_machine(opt=1, jit=True)
    digest = hashlib.sha256(cubin + Path(__file__).read_bytes()).hexdigest()
    key = repr((digest, kernel.fingerprint, machine.triple))
    with mock.patch.object(cache.compile_log, "disabled", True):
        code = cache.load("stand_in", key)
    if code is None:
        code = machine.emit_object(_module(_nvvm_ir(kernel, types, architecture), machine))
        cache.store("stand_in", key, code)
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    run_thread = ctypes.CFUNCTYPE(None, ctypes.c_char_p)(engine.get_function_address("run_thread"))
    registers = Registers.from_address(engine.get_global_value_address("registers"))
    return Program(run_thread, registers, engine)


def _nvvm_ir(kernel, types, architecture):
    with mock.patch("numba.cuda.cudadrv.nvvm.compile_ir") as compile_ir:
        cuda_compiler.intermediate(kernel, types, architecture)
    return compile_ir.call_args.args[0]


def _module(sources, machine):
    module = llvm.parse_assembly(_machine_ir())
    for source in sources:
        module.link_in(llvm.parse_assembly(_portable(source)))
    (entry,) = (f for f in module.functions if "run_items" in f.name)
    module.link_in(llvm.parse_assembly(_unpacker_ir(entry)))
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    for function in module.functions:
        if not function.is_declaration:
            function.linkage = "external" if function.name == "run_thread" else "internal"
        elif not (function.name.startswith("llvm.") or hasattr(_C_LIBRARY, function.name)):
            raise NotImplementedError(f"the stand-in lacks {function.name}")  # LLVM would abort
    passes = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(speed_level=1))
    passes.getModulePassManager().run(module, passes)
    return module


def _portable(source):
    source = re.sub(r"(?m)^(target |!nvvm|@\"llvm\.used\").*", "", source)
    source = source.replace("llvm.nvvm.", "gpu.")
    source = re.sub(r"__nv_(\w+)", lambda name: _RENAMED.get(name[1], name[1]), source)
    source, atomics = re.subn(r"(?m)^(?=.* = atomicrmw )", "call void @gpu.atomic()\n", source)
    return source + "\ndeclare void @gpu.atomic()" * bool(atomics)


def _machine_ir():
    """The special registers of a one-dimensional grid, and the points where threads take turns."""
    layout = "{i32, i32, i32, i32, ptr}"
    lines = [f"@registers = global {layout} zeroinitializer"]
    for index, name in enumerate(_REGISTERS):
        lines += [
            f"define i32 @gpu.read.ptx.sreg.{name}.x() {{",
            f"%value = load i32, ptr getelementptr({layout}, ptr @registers, i32 0, i32 {index})",
            "ret i32 %value }",
            *(
                f"define i32 @gpu.read.ptx.sreg.{name}.{axis}() {{ ret i32 {int(name[0] == 'n')} }}"
                for axis in "yz"
            ),
        ]
    for name, reason in ("barrier0", BARRIER), ("atomic", ATOMIC):
        lines += [
            f"define void @gpu.{name}() {{",
            f"%pause = load ptr, ptr getelementptr({layout}, ptr @registers, i32 0, i32 4)",
            f"call void %pause(i32 {reason})",
            "ret void }",
        ]
    return "\n".join(lines)


def _unpacker_ir(entry):
    """`run_thread` calls the kernel with parameters that lie in memory as they do on a GPU."""
    types = [str(argument.type) for argument in entry.arguments]
    listed = ", ".join(types)
    values = ", ".join(f"{kind} %p{i}" for i, kind in enumerate(types))
    return "\n".join(
        [
            f'declare void @"{entry.name}"({listed})',
            "define void @run_thread(ptr %parameters) {",
            f"%all = load {{{listed}}}, ptr %parameters",
            *(f"%p{i} = extractvalue {{{listed}}} %all, {i}" for i in range(len(types))),
            f'call void @"{entry.name}"({values})',
            "ret void }",
        ]
    )
