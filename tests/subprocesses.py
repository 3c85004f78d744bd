"""Run a few lines of Python in a new process, with a small picture to detect on."""

import os
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

import gpu_acontrario

# Both the tests and their subprocesses run this.
PRELUDE = """
import numpy as np
import gpu_acontrario as ac

def picture(side=200):
    y, x = np.mgrid[:side, :side]
    waves = np.sin(x / 9 + y / 23) + np.sin(np.hypot(x, y) / 7)
    return (127 + 60 * np.tanh(3 * waves) + (x * y * 7919 % 11)).astype(np.uint8)

def detect(image, **options):
    segments = ac.detect_segments(image, **options)
    assert len(segments) > 0
    return [a.tolist() for a in vars(segments).values() if hasattr(a, "dtype")]
"""
exec(PRELUDE, prelude := {})
picture, detect = prelude["picture"], prelude["detect"]


def start(code, folder=None, **variables):
    variables = {"ACONTRARIO_DEVICE": "cpu", "ACONTRARIO_THREADS": "3", **variables}
    variables["PYTHONPATH"] = Path(gpu_acontrario.__file__).parents[1]  # the copy under test
    environment = {k: str(v) for k, v in {**os.environ, **variables}.items() if v is not None}
    return subprocess.Popen(
        [sys.executable, "-B", "-c", PRELUDE + dedent(code)],
        cwd=folder,
        env=environment,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def finish(process):
    """Give the words that a process printed. It must end well, with no warning."""
    try:
        output, errors = process.communicate(timeout=600)  # only a hang takes this long
    finally:
        process.kill()
    assert (process.returncode, errors) == (0, "")
    return output.split()


def run(code, folder=None, **variables):
    return finish(start(code, folder, **variables))
