"""``acontrario declutter``."""

from typing import TYPE_CHECKING, Annotated

import typer

import gpu_acontrario as ac
from gpu_acontrario.cli.options import Detector, Files, Reading, Running
from gpu_acontrario.cli.pictures import Depth, Grey, picture, plan_pictures, read_in_color, size_of
from gpu_acontrario.cli.run import Outcome, run

if TYPE_CHECKING:
    import numpy as np


def declutter(
    files: Files,
    reading: Reading,
    detector: Detector,
    running: Running,
    curves: Annotated[
        bool, typer.Option("--curves", help="Keep smooth boundaries too: round things stay round.")
    ] = False,
    cell: Annotated[int, typer.Option(help="Side of the squares whose mean tone is kept.")] = 16,
    grey: Grey = False,
    depth: Depth = None,
) -> None:
    """Keep the straight structure and the broad tones of images, and drop their texture.

    `acontrario declutter photo.jpg -o clean.png`
    """
    plan = plan_pictures(files, depth, reading.mask)

    def compute(image: "np.ndarray") -> Outcome:
        new = detector.apply(ac.declutter, image, reading, running, curves=curves, cell=cell)
        return picture(new, depth, size_of(new))

    run(plan, running, lambda path: read_in_color(path, reading.page, grey), compute)
