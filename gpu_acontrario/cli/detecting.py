"""What the commands of all image detectors share: their options, and their work."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any

import typer

import gpu_acontrario as ac
from gpu_acontrario.cli.cluster import Scheduling
from gpu_acontrario.cli.console import count
from gpu_acontrario.cli.options import Files, Reading, Running, as_flags, call_detector
from gpu_acontrario.cli.plan import Formats, make_plan
from gpu_acontrario.cli.run import Outcome
from gpu_acontrario.cli.scenes import Scene, run_on_scenes
from gpu_acontrario.core.seam import is_chunked
from gpu_acontrario.io.suffixes import COLOR_IMAGES, GEOJSON, RESULTS

_TEXTS = (*RESULTS, GEOJSON)


@dataclass(frozen=True)
class Showing:
    """What goes into the outputs."""

    top: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Keep the N most meaningful detections.")
    ] = None
    background: Annotated[
        bool, typer.Option(help="Show the image behind the detections of a drawing.")
    ] = True


def run_detector(
    name: str,
    settings: Mapping[str, Any],
    files: Files,
    reading: Reading,
    showing: Showing,
    running: Running,
    scheduling: Scheduling | None = None,
) -> None:
    """Apply ``detect_<name>`` with these options to each input, and write the outputs."""
    plan = make_plan(files, Formats(_TEXTS + COLOR_IMAGES, prints=_TEXTS), reading.mask)

    def compute(scene: Scene) -> Outcome:
        from gpu_acontrario.io.detections import encode_detections

        seen = _background(scene, plan.suffixes, showing.background)
        found = call_detector(name, settings, scene.image, scene.reading, running)[: showing.top]

        def encode(suffix: str) -> bytes:
            if suffix in _TEXTS:
                return encode_detections(found, suffix, seen, scene.georeference)
            from gpu_acontrario.io.write import encode_image

            return encode_image(ac.draw_detections(found, seen), suffix, None, scene.georeference)

        one = name[:-3] + "y" if name.endswith("ies") else name[:-1]
        return Outcome(encode, count(1, one) if len(found) == 1 else f"{len(found):,} {name}")

    run_on_scenes(plan, reading, running, scheduling, compute)


def _background(scene: Scene, suffixes: set[str], wanted: bool) -> Any:
    """Give the image for drawings, which are made in memory."""
    from gpu_acontrario.core.image import MAX_PIXELS, as_image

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
