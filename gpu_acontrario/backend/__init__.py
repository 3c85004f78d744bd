"""Kernel decorators, the choice of device, and the CUDA backend."""
