"""What can be counted of the CUDA path without a GPU. It needs the wheels of .ci/requirements.txt.

python bench/cuda_kernels.py                    # the costs of each call, and the hot kernels
python bench/cuda_kernels.py generate           # the line behind each cost of one call
"""

import re
import sys
from collections import Counter
from pathlib import Path

from common import show

from gpu_acontrario.backend import cuda_compiler, devices

sys.path.append(str(Path(__file__).parents[1] / "tests"))
import cuda_stand_in
from cuda_calls import CALLS, events_of
from cuda_stand_in import costs, driver, elf

SIZES = 2, 4
HOT = "detect_segments", "generate"
_FLOAT64 = re.compile(r"(?m)^\s*(?:@\S+\s+)?(?!ld\.|st\.|mov\.|selp\.)[a-z][\w.]*\.f64\b")
_LOCAL_ARRAY = re.compile(r"__local_depot\d+\[(\d+)\]")


def show_calls() -> None:
    rows = []
    for name in CALLS:
        small, large = (costs.total(events_of(name, size)) for size in SIZES)
        rows.append(
            [
                name,
                *(f"{a}" if a == b else f"{a} to {b}" for a, b in zip(small, large, strict=True)),
            ]
        )
    show(
        "For each call, on inputs that are on the GPU, and on inputs of twice the size",
        ["Call", "Our kernels", "CuPy operations", "Waits", "Transfers"],
        rows,
    )


def show_kernels() -> None:
    driver.sources.clear()
    for name in HOT:
        events_of(name, SIZES[0])
    rows = []
    for cubin, (kernel, types, architecture) in driver.sources.items():
        code = cuda_compiler.intermediate(kernel, types, architecture)
        ptx = cuda_compiler.link(code, architecture, "ptx").decode()
        instructions, registers, local = elf.resources(cubin)
        spilled = max(0, local - sum(map(int, _LOCAL_ARRAY.findall(ptx))))
        counts = instructions, registers, local, spilled, len(_FLOAT64.findall(ptx))
        module = kernel.body.__module__.partition(".")[2]
        rows.append([f"{module}.{kernel.name}", kernel.crew, *map(str, counts)])
    show(
        f"The kernels of {' and '.join(HOT)}, for sm_90. Float64 counts arithmetic in the PTX",
        ["Kernel", "Crew", "Instructions", "Registers", "Local bytes", "Spilled", "Float64"],
        rows,
    )


def show_places(name: str) -> None:
    counts = Counter(events_of(name, SIZES[0]))
    rows = ([event.place, event.kind, event.name, str(n)] for event, n in counts.items())
    show(f"{name}, in order", ["Line", "Kind", "What", "Times"], rows)


if __name__ == "__main__":
    with cuda_stand_in.installed():
        devices.gpu()  # the self-test runs once, and is no part of any call
        for name in sys.argv[1:]:
            show_places(name)
        if not sys.argv[1:]:
            show_kernels()  # first, while no kernel is loaded
            show_calls()
