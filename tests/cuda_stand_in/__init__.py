"""A stand-in for CuPy and a GPU, so that the CUDA backend can be tested without one.

Arrays are NumPy's, behind CuPy's rules. A launch builds the real sm_90 cubin, then runs the IR
that the cubin was made from on the CPU. It cannot see NVIDIA's optimiser and maths library, races
between plain loads and stores in different blocks, streams, or CuPy's own kernels.
"""

import contextlib
import sys

import pytest

from cuda_stand_in import arrays, driver, modules
from gpu_acontrario.backend import cuda, cuda_compiler, devices

__all__ = ["installed"]


@contextlib.contextmanager
def installed():
    """Make `import cupy` give the stand-in."""
    with pytest.MonkeyPatch.context() as patch:
        for name, module in modules.FAKES.items():
            patch.setitem(sys.modules, name, module)
        patch.setattr(cuda_compiler, "cubin", driver.remember_source)
        patch.setattr(cuda, "TEAM_SIZE", 8)  # quicker, and no result may depend on it
        devices.gpu.cache_clear()
        try:
            yield
        finally:
            devices.gpu.cache_clear()
            arrays.transfers.clear()
