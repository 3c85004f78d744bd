"""``acontrario quantize``."""

from typing import TYPE_CHECKING, Annotated, Literal

import typer

import gpu_acontrario as ac
from gpu_acontrario.cli.console import count
from gpu_acontrario.cli.options import Files, Reading, Running, as_flags
from gpu_acontrario.cli.pictures import Depth, picture, plan_pictures
from gpu_acontrario.cli.run import Outcome, run

if TYPE_CHECKING:
    import numpy as np


def quantize(
    files: Files,
    reading: Reading,
    running: Running,
    method: Annotated[
        Literal["auto", "valleys", "modes", "maximal"],
        typer.Option(help="Where to cut the grey levels. auto keeps the picture recognisable."),
    ] = "auto",
    epsilon: Annotated[float, typer.Option(help="A smaller one gives fewer tones.")] = 1.0,
    depth: Depth = None,
) -> None:
    """Reduce images to a few grey tones, which their histograms choose.

    `acontrario quantize photo.jpg -o poster.png`
    """
    plan = plan_pictures(files, depth, reading.mask)

    def compute(image: "np.ndarray") -> Outcome:
        import numpy as np

        with as_flags(["epsilon", "value_range"]):
            new = ac.quantize(
                image,
                method=method,
                epsilon=epsilon,
                mask=reading.usable,
                value_range=reading.value_range,
                device=running.device,
            )
        tones = np.unique(new)
        summary = count(np.isfinite(tones).sum(), "tone")

        def encode(suffix: str) -> bytes:
            holds_nan = suffix in (".tif", ".tiff") and depth in (None, 32)
            shown = new if holds_nan or np.isfinite(tones).all() else np.nan_to_num(new)
            return picture(shown, depth, summary).encode(suffix)

        return picture(new, depth, summary)._replace(encode=encode)

    run(plan, running, reading.read, compute)
