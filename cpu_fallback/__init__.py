"""The CPU backend: compiles kernel bodies with Numba and runs them on threads."""

from cpu_fallback.backend import CpuBackend
from cpu_fallback.threads import available_cores

__all__ = ["CpuBackend", "available_cores"]
