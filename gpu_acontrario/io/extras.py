"""The libraries that come with the extra `dask`."""

from importlib import import_module
from typing import Any


def dask_extra(module: str, purpose: str) -> Any:
    """Import a module, or say what to install for this purpose."""
    try:
        return import_module(module)
    except ImportError as error:
        raise ImportError(
            f"{purpose} needs the extra dask: pip install 'gpu-acontrario[dask]'."
        ) from error
