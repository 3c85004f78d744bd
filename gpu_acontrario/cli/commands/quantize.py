"""``acontrario quantize``."""

from typing import Annotated, Literal

import typer

import gpu_acontrario as ac
from gpu_acontrario.cli.console import count
from gpu_acontrario.cli.options import Files, Reading, Running, as_flags
from gpu_acontrario.cli.pictures import Depth, picture, plan_pictures
from gpu_acontrario.cli.run import Outcome
from gpu_acontrario.cli.scenes import Scene, run_on_scenes
from gpu_acontrario.io.suffixes import TIFFS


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

    def compute(scene: Scene) -> Outcome:
        import numpy as np

        with as_flags(["epsilon", "value_range"]):
            new = ac.quantize(
                scene.image,
                method=method,
                epsilon=epsilon,
                mask=reading.usable,
                value_range=reading.value_range,
                device=running.device,
            )
        known = np.isfinite(np.unique(new))
        summary = count(known.sum(), "tone")
        filled = new if known.all() else np.nan_to_num(new)  # only float files hold no-data
        plain = picture(filled, depth, summary, georeference=scene.georeference)
        if depth not in (None, 32):
            return plain
        floats = picture(new, depth, summary, georeference=scene.georeference)
        return floats._replace(encode=lambda s: (floats if s in TIFFS else plain).encode(s))

    run_on_scenes(plan, reading, running, None, compute)
