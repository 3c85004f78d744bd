"""``acontrario encode`` and ``acontrario decode``."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import gpu_acontrario as ac
from gpu_acontrario.cli.console import count
from gpu_acontrario.cli.options import Detector, Files, Reading, Running
from gpu_acontrario.cli.pictures import Depth, Grey, picture, plan_pictures, read_in_color, size_of
from gpu_acontrario.cli.plan import Formats, make_plan
from gpu_acontrario.cli.run import Outcome, run

if TYPE_CHECKING:
    import numpy as np

SKETCHES = (".acs",)


def encode(
    files: Files,
    reading: Reading,
    detector: Detector,
    running: Running,
    quality: Annotated[int, typer.Option(help="From 1, the smallest file, to 9.")] = 5,
    grey: Grey = False,
) -> None:
    """Compress images to their segments and broad tones. All else is lost.

    `acontrario encode photo.jpg -o photo.acs`
    """
    plan = make_plan(files, Formats(SKETCHES), reading.mask)

    def compute(image: "np.ndarray") -> Outcome:
        data = detector.apply(ac.encode, image, reading, running, quality=quality)
        return Outcome(lambda suffix: data, count(len(data), "byte"))

    run(plan, running, lambda path: read_in_color(path, reading.page, grey), compute)


def decode(files: Files, running: Running, depth: Depth = None) -> None:
    """Rebuild images from the files of `encode`.

    `acontrario decode photo.acs -o decoded.png`
    """
    plan = plan_pictures(files, depth, reads=SKETCHES)

    def read(path: Path) -> bytes:
        from gpu_acontrario.generative.codec import read_sketch

        data = path.read_bytes()
        try:
            read_sketch(data)
        except ValueError as error:
            raise ValueError(f"Cannot read {str(path)!r}: {error}") from error
        return data

    def compute(data: bytes) -> Outcome:
        image = ac.decode(data, device=running.device)
        return picture(image, depth, size_of(image))

    run(plan, running, read, compute)
