"""Draw what each image detector finds in one photograph, by default the bundled one."""

import argparse
from collections.abc import Sequence
from importlib.resources import files

import numpy as np

import gpu_acontrario as ac
from gpu_acontrario.plot.panels import Panel, side_by_side

ROWS = ("segments", "alignments", "squares"), ("boundaries", "edges", "continuations")


def panel(name: str, image: np.ndarray) -> Panel:
    options = {"local": True} if name == "boundaries" else {}
    found = getattr(ac, f"detect_{name}")(image, **options)
    note = f"{len(found):,} found" + (", with local=True" if options else "")
    return Panel(ac.draw_detections(found, image), f"detect_{name}", note)


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("image", nargs="?", default=str(files(ac) / "cli" / "data" / "camera.png"))
    parser.add_argument("-o", "--output", default="detectors.png")
    options = parser.parse_args(arguments)

    image = ac.read_image(options.image)
    rows = [side_by_side(*(panel(name, image) for name in row)) for row in ROWS]
    ac.write_image(options.output, np.vstack(rows))


if __name__ == "__main__":
    main()
