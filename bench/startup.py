"""Whole processes on small inputs, over the time that Python takes to import Numba and OpenCV.

python bench/startup.py [first] [warm] [others]    # all three by default
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from common import ROUNDS, data, show

FLOOR = "-c", "import numba, cv2"
COMMAND = "-m", "gpu_acontrario"
# An installed package has its bytecode, so the runs that warm up must be able to write it.
ENVIRONMENT = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}


def seconds(arguments: tuple, folder: str, **variables: str) -> float:
    start = time.perf_counter()
    subprocess.run(
        [sys.executable, *map(str, arguments)],
        cwd=folder,
        env=ENVIRONMENT | variables,
        check=True,
        capture_output=True,
    )
    return time.perf_counter() - start


def warm(arguments: tuple, folder: str, rounds: int) -> list[str]:
    """Give the median time and ratio. The floor runs in turn, as machines change speed."""
    seconds(arguments, folder)
    pairs = [(seconds(arguments, folder), seconds(FLOOR, folder)) for _ in range(rounds)]
    return figures(pairs)


def first(arguments: tuple, folder: str) -> list[str]:
    """As `warm`, with no compiled kernel."""
    floors = [seconds(FLOOR, folder) for _ in range(3)]
    with tempfile.TemporaryDirectory() as cache:
        whole = seconds(arguments, folder, ACONTRARIO_CACHE=cache)
    floors += [seconds(FLOOR, folder) for _ in range(3)]
    return figures([(whole, floor) for floor in floors])


def figures(pairs: list[tuple[float, float]]) -> list[str]:
    whole = statistics.median(ours for ours, _ in pairs)
    ratio = statistics.median(ours / floor for ours, floor in pairs)
    return [f"{whole:.2f}", f"{ratio:.1f}"]


def others(photograph: Path, folder: str) -> dict[str, tuple]:
    points = np.random.default_rng(0).random((200, 2))
    np.savetxt(Path(folder, "points.csv"), points, delimiter=",", header="x,y", comments="")
    call = f"ac.detect_segments(ac.read_image({str(photograph)!r}))"
    square = "--domain", 0, 0, 1, 1
    options = {
        "--version": (),
        "--help": (),
        "info": (),
        "demo": (),
        **dict.fromkeys(["generate", "declutter", "quantize"], (photograph, "-o", "new.png")),
        "encode": (photograph, "-o", "new.acs"),
        "decode": ("new.acs", "-o", "new.png"),
        **dict.fromkeys(
            ["alignments", "boundaries", "edges", "continuations", "squares", "vanishing-points"],
            (photograph,),
        ),
        "modes": ("points.csv", "--column", "x"),
        **dict.fromkeys(["clusters", "point-alignments"], ("points.csv", *square)),
    }
    return {
        "import gpu_acontrario": ("-c", "import gpu_acontrario"),
        "that, and detect_segments": ("-c", f"import gpu_acontrario as ac; {call}"),
        "segments --device cpu": (*COMMAND, "segments", photograph, "--device", "cpu"),
        **{name: (*COMMAND, name, *more) for name, more in options.items()},
    }


def main(parts: list[str]) -> None:
    photograph = min(data("york").resolve().glob("*.jpg"))
    segments = *COMMAND, "segments", photograph
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        if "warm" in parts:
            rows.append(["segments", *warm(segments, folder, ROUNDS), "<= 3"])
        if "first" in parts:
            rows.append(["segments, compiling", *first(segments, folder), "<= 40"])
        if "others" in parts:
            for name, arguments in others(photograph, folder).items():
                rows.append([name, *warm(arguments, folder, 3), ""])
    show(f"Start-up, over `{FLOOR[1]}`", ["Process", "Seconds", "Ratio", "Target"], rows)


if __name__ == "__main__":
    main(sys.argv[1:] or ["warm", "first", "others"])
