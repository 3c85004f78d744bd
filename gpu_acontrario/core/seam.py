"""The declared seam through which lower floors hand a large image up to `chunked`."""

import sys
from importlib import import_module
from types import ModuleType
from typing import Any


def dask_array(value: Any) -> Any:
    """Give the Dask array that `value` is or, like an xarray, wraps. Otherwise None."""
    module = sys.modules.get("dask.array")  # whoever holds one has imported it
    if not hasattr(value, "__dask_graph__") or module is None:
        return None
    array = getattr(value, "data", value)
    return array if isinstance(array, module.Array) else None


def is_chunked(*values: Any) -> bool:
    """Whether any of these, such as an image and its mask, is a Dask array."""
    return any(dask_array(value) is not None for value in values)


def chunked(module: str) -> ModuleType:
    """Import a module of `chunked`."""
    return import_module(f"gpu_acontrario.chunked.{module}")
