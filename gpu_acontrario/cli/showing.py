"""What goes into the tables and drawings of detections in an image."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any

import typer

from gpu_acontrario.cli.options import as_flags
from gpu_acontrario.cli.run import Outcome
from gpu_acontrario.cli.scenes import Scene
from gpu_acontrario.core.options import MAX_PIXELS
from gpu_acontrario.core.seam import is_chunked
from gpu_acontrario.io.suffixes import COLOR_IMAGES


@dataclass(frozen=True)
class Showing:
    """What goes into the outputs."""

    top: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Keep the N most meaningful detections.")
    ] = None
    background: Annotated[
        bool, typer.Option(help="Show the image behind the detections of a drawing.")
    ] = True


def background(scene: Scene, suffixes: set[str], wanted: bool) -> Any:
    """Give the image for drawings, which are made in memory."""
    from gpu_acontrario.core.image import as_image

    image, mask = scene.image, scene.reading.usable
    pictures = not suffixes.isdisjoint(COLOR_IMAGES)
    shown = wanted and (pictures or ".svg" in suffixes)
    if is_chunked(image) and (pictures or shown):
        if image.size > MAX_PIXELS:
            raise ValueError(
                "The image has over 2^30 pixels, too many to draw. "
                "Write a table, or .svg with --no-background."
            )
        if shown:
            import dask

            image, mask = dask.compute(image, mask)
    with as_flags(["value_range"]):
        return as_image(image, mask, scene.reading.value_range) if shown else None


def text_or_drawing(
    scene: Scene, as_text: Callable[[str], bytes], draw: Callable[[], Any], summary: str
) -> Outcome:
    """Offer detections as a picture that keeps the scene's place on the map, or else as text."""

    def encode(suffix: str) -> bytes:
        if suffix not in COLOR_IMAGES:
            return as_text(suffix)
        from gpu_acontrario.io.write import encode_image

        return encode_image(draw(), suffix, None, scene.georeference)

    return Outcome(encode, summary)
