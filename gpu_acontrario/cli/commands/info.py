"""``acontrario info``."""

import os
import platform

import gpu_acontrario as ac
from gpu_acontrario.cli.console import one_line


def info() -> None:
    """Show the devices, why a GPU is not used, the threads and the cache folder."""
    import numba
    import numpy

    from gpu_acontrario.backend import cache
    from gpu_acontrario.backend.devices import cpu, gpu

    found = gpu()
    setting = os.environ.get("ACONTRARIO_DEVICE") or "auto"
    automatic = "cuda" if found.backend else "cpu"
    facts = {
        "version": ac.__version__,
        "python": f"{platform.python_version()} on {platform.system()} {platform.machine()}",
        "libraries": f"NumPy {numpy.__version__}, Numba {numba.__version__}",
        "device": automatic if setting == "auto" else f"{setting} (set by ACONTRARIO_DEVICE)",
        "gpu": found.description if found.backend else f"not used: {found.description}",
        "threads": cpu().threads,
        "cache": cache.folder(),
    }
    for name, value in facts.items():
        print(one_line(f"{name:<11}{value}"))
