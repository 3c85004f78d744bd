"""Redraw each kind of figure in Desolneux, "When the a contrario approach becomes generative".

It also draws the groupings. Needs Matplotlib. Without images it uses the bundled photograph.
"""

import argparse
from collections.abc import Iterator, Sequence
from importlib.resources import files
from pathlib import Path

import grouping_figures
import image_figures
import point_figures
from matplotlib.figure import Figure

import gpu_acontrario as ac

CAMERA = Path(str(files(ac) / "cli" / "data" / "camera.png"))


def figures(images: Sequence[Path], seed: int) -> Iterator[tuple[str, Figure]]:
    """Give each figure, with a name for its file."""
    yield from point_figures.figures(seed)
    yield from grouping_figures.figures(seed)
    for number, path in enumerate(images, 1):
        image = ac.read_image(path)
        for name, figure in image_figures.figures(image, seed):
            yield f"{number}-{path.stem}-{name}", figure
        yield f"{number}-{path.stem}-parallels", grouping_figures.parallels(image)


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", nargs="*", type=Path, default=[CAMERA])
    parser.add_argument("-o", "--output", type=Path, default=Path("gallery"), help="a folder")
    parser.add_argument("--format", choices=["png", "jpg", "pdf", "svg"], default="png")
    parser.add_argument("--dpi", type=int, default=130)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args(arguments)

    try:
        options.output.mkdir(parents=True, exist_ok=True)
        for name, figure in figures(options.images, options.seed):
            path = options.output / f"{name}.{options.format}"
            figure.savefig(path, dpi=options.dpi)
            print(path)
    except (OSError, ValueError) as error:
        parser.exit(1, f"Error: {error}\n")


if __name__ == "__main__":
    main()
