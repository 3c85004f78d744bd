"""What the commands of all image detectors share."""

from collections.abc import Mapping
from typing import Any

import gpu_acontrario as ac
from gpu_acontrario.cli.cluster import Scheduling
from gpu_acontrario.cli.console import count
from gpu_acontrario.cli.options import Files, Reading, Running, call_detector
from gpu_acontrario.cli.plan import Formats, make_plan
from gpu_acontrario.cli.run import Outcome
from gpu_acontrario.cli.scenes import Scene, run_on_scenes
from gpu_acontrario.cli.showing import Showing, background, text_or_drawing
from gpu_acontrario.io.suffixes import COLOR_IMAGES, GEOJSON, RESULTS

_TEXTS = (*RESULTS, GEOJSON)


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

        seen = background(scene, plan.suffixes, showing.background)
        found = call_detector(name, settings, scene.image, scene.reading, running)[: showing.top]

        one = name[:-3] + "y" if name.endswith("ies") else name[:-1]
        return text_or_drawing(
            scene,
            lambda suffix: encode_detections(found, suffix, seen, scene.georeference),
            lambda: ac.draw_detections(found, seen),
            count(1, one) if len(found) == 1 else f"{len(found):,} {name}",
        )

    run_on_scenes(plan, reading, running, scheduling, compute)
