"""What the commands that write a new image share."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any

import typer

import gpu_acontrario as ac
from gpu_acontrario.cli.console import UsageError
from gpu_acontrario.cli.options import Files
from gpu_acontrario.cli.plan import Formats, Plan, make_plan
from gpu_acontrario.cli.run import Outcome
from gpu_acontrario.core.seam import is_chunked
from gpu_acontrario.io.suffixes import READ_IMAGES, WRITTEN_IMAGES

if TYPE_CHECKING:
    from pathlib import Path

    import numpy as np

Depth = Annotated[
    int | None,
    typer.Option(
        metavar="8|16|32", help="Bits a sample. By default 8, or 32 (float) in TIFF and Zarr."
    ),
]
Grey = Annotated[bool, typer.Option("--grey", "--gray", help="Leave the colours out.")]


def plan_pictures(
    files: Files, depth: int | None, mask: str | None = None, reads: Sequence[str] = READ_IMAGES
) -> Plan:
    """Plan image outputs, and refuse a depth that their format lacks."""
    from gpu_acontrario.io.write import check_image_path

    writes = list(dict.fromkeys([".tif" if depth == 32 else ".png", *WRITTEN_IMAGES]))
    plan = make_plan(files, Formats(writes, reads=reads), mask)
    try:
        for target in plan.tasks[0].targets:
            check_image_path(target, depth)
    except ValueError as error:
        raise UsageError(str(error)) from error
    return plan


def read_in_color(path: "Path", page: int | None, grey: bool) -> "np.ndarray":
    """Decode an input."""
    return without_idle_color(ac.read_image(path, color=not grey, page=page))


def without_idle_color(image: Any) -> Any:
    """An image whose three channels are equal is a grey picture."""
    if image.ndim == 2:
        return image
    glimpse = image.blocks[0, 0] if is_chunked(image) else image[::64]
    if any((part[:, :, 1:] != part[:, :, :1]).any() for part in (glimpse, image)):
        return image
    return image[:, :, 0]


def picture(
    image: Any,
    depth: int | None,
    summary: str,
    report: str | None = None,
    georeference: "ac.Georeference | None" = None,
) -> Outcome:
    """Offer an image, which may be a Dask array, in whichever format is asked for."""
    from gpu_acontrario.io.write import encode_image, write_images

    return Outcome(
        lambda suffix: encode_image(image, suffix, depth, georeference),
        summary,
        report,
        lambda paths: write_images(paths, image, depth, georeference),
    )


def size_of(image: "np.ndarray") -> str:
    return f"{image.shape[1]} x {image.shape[0]} pixels"
