"""The libraries that come with the extra `dask`."""

from importlib import import_module
from typing import Any

_LARGE_GRAPH = "distributed.admin.large-graph-warning-threshold"


def dask_extra(module: str, purpose: str) -> Any:
    """Import a module, or say what to install for this purpose."""
    try:
        return import_module(module)
    except ImportError as error:
        raise ImportError(
            f"{purpose} needs the extra dask: pip install 'gpu-acontrario[dask]'."
        ) from error


def allowing_large_graphs() -> Any:
    """Segments travel in the graph. Scattered instead, they would be lost with a dying worker."""
    import dask

    # Undoing a setting that was new would also delete the defaults that `distributed` loads.
    return dask.config.set({_LARGE_GRAPH: "1 TB"} if dask.config.get(_LARGE_GRAPH, None) else {})
