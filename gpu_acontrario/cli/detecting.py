"""What the commands of all image detectors share: their options, and their work."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

import typer

import gpu_acontrario as ac
from gpu_acontrario.cli.console import count
from gpu_acontrario.cli.options import Files, Reading, Running, call_detector
from gpu_acontrario.cli.plan import Formats, make_plan
from gpu_acontrario.cli.run import Outcome, run
from gpu_acontrario.io.suffixes import COLOR_IMAGES, RESULTS

if TYPE_CHECKING:
    import numpy as np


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
) -> None:
    """Apply ``detect_<name>`` with these options to each input, and write the outputs."""
    plan = make_plan(files, Formats(RESULTS + COLOR_IMAGES, prints=RESULTS), reading.mask)

    def compute(image: "np.ndarray") -> Outcome:
        from gpu_acontrario.core.image import as_image
        from gpu_acontrario.io.detections import encode_detections

        found = call_detector(name, settings, image, reading, running)[: showing.top]
        seen: Any = None
        if showing.background:
            seen = as_image(image, reading.usable, reading.value_range)

        def encode(suffix: str) -> bytes:
            if suffix in RESULTS:
                return encode_detections(found, suffix, seen)
            from gpu_acontrario.io.write import encode_image

            return encode_image(ac.draw_detections(found, seen), suffix)

        one = name[:-3] + "y" if name.endswith("ies") else name[:-1]
        return Outcome(encode, count(1, one) if len(found) == 1 else f"{len(found):,} {name}")

    run(plan, running, reading.read, compute)
