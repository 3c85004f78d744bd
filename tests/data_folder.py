"""Locate sample data that is kept outside the repository."""

import os
from pathlib import Path

import pytest


def data_path(relative: str) -> Path:
    """Return a path under ``ACONTRARIO_DATA``, or skip the test if that is unset."""
    folder = os.environ.get("ACONTRARIO_DATA")
    if not folder:
        pytest.skip(f"needs the sample data '{relative}': set ACONTRARIO_DATA to its folder")
    return Path(folder) / relative
