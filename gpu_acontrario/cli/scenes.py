"""Bring each input image to a command: whole, or in chunks with a cluster to take them."""

import contextlib
import dataclasses
import functools
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import gpu_acontrario as ac
from gpu_acontrario.cli import cluster
from gpu_acontrario.cli.cluster import Scheduling
from gpu_acontrario.cli.console import UsageError, cause
from gpu_acontrario.cli.options import Reading, Running
from gpu_acontrario.cli.pictures import without_idle_color
from gpu_acontrario.cli.plan import Plan
from gpu_acontrario.cli.run import Outcome, run
from gpu_acontrario.core.seam import is_chunked
from gpu_acontrario.io.extras import dask_extra
from gpu_acontrario.io.suffixes import GEOJSON, RESULTS, TIFFS, ZARR


class Scene(NamedTuple):
    """An input image, which may be a Dask array, and what goes with it."""

    image: Any
    reading: Reading  # whose mask is in chunks if the image is
    georeference: "ac.Georeference | None"  # if there is one and an output can hold it


class _InChunks(Reading):
    @functools.cached_property
    def usable(self) -> Any:
        import dask.array as da

        try:
            return None if self.mask is None else da.ma.filled(ac.open_image(self.mask), 0) != 0
        except (OSError, ValueError) as error:
            raise UsageError(f"--mask: {cause(error)}") from error


def run_on_scenes(
    plan: Plan,
    reading: Reading,
    running: Running,
    scheduling: Scheduling | None,
    compute: Callable[[Scene], Outcome],
    *,
    color: bool = False,
    note: str = "",
) -> None:
    """As `run`, for images. Without `scheduling`, the command can only take them whole."""
    address = scheduling and scheduling.scheduler
    if address:
        dask_extra("distributed", "--scheduler")
    if address and address != cluster.LOCAL:
        running = dataclasses.replace(running, device="cpu")  # the GPUs may all be elsewhere
    in_chunks = _InChunks(**{f.name: getattr(reading, f.name) for f in dataclasses.fields(reading)})

    def read(path: Path) -> Scene:
        place = _georeference(path, reading.page, plan.suffixes)
        if address or (scheduling and _is_large(path, reading.page)):
            in_color = color and _may_have_color(path, reading.page)
            image = ac.open_image(path, color=in_color, page=reading.page)
            _check_outputs(path, image.shape, plan.suffixes)
            return Scene(image, in_chunks, place)
        image = ac.read_image(path, color=color, page=reading.page)
        return Scene(without_idle_color(image), reading, place)

    with contextlib.ExitStack() as stack:

        @functools.cache
        def connect() -> None:
            stack.enter_context(cluster.connected(address or cluster.LOCAL, running))

        def on_cluster_if_need_be(scene: Scene) -> Outcome:
            if is_chunked(scene.image):
                connect()
                scene = scene._replace(image=without_idle_color(scene.image))
                return compute(scene)._replace(is_lazy=True)
            return compute(scene)

        run(plan, running, read, on_cluster_if_need_be, note=note)


def _is_large(path: Path, page: int | None) -> bool:
    from gpu_acontrario.io.lazy import can_open
    from gpu_acontrario.io.read import open_stored

    if not can_open(path):
        return False
    with open_stored(str(path), page) as stored:
        return cluster.needs_cluster(math.prod(stored.shape))


def _may_have_color(path: Path, page: int | None) -> bool:
    """Spare a grey file the pass that finds its three channels equal."""
    from gpu_acontrario.io.lazy import CORNER, can_open
    from gpu_acontrario.io.read import open_stored

    if not can_open(path):
        return True
    with open_stored(str(path), page) as stored:
        return stored.read(CORNER).samples.shape[2] > 2


def _check_outputs(path: Path, shape: tuple[int, ...], suffixes: set[str]) -> None:
    """Refuse, before the work, the formats that are made in memory."""
    from gpu_acontrario.io.raster import MAX_PIXELS

    whole = suffixes - {*RESULTS, GEOJSON, *TIFFS, ZARR}
    if whole and shape[0] * shape[1] > MAX_PIXELS:
        raise ValueError(
            f"{str(path)!r} has over 2^30 pixels, too many for {min(whole)}. "
            "Write images as .tif or .zarr, and segments as a table."
        )


def _georeference(path: Path, page: int | None, suffixes: set[str]) -> "ac.Georeference | None":
    if suffixes.isdisjoint([GEOJSON, *TIFFS, ZARR]):
        return None
    place = ac.read_georeference(path, page=page)
    if GEOJSON in suffixes:
        if place is None:
            raise ValueError(
                f"{str(path)!r} has no georeference: GeoJSON needs a GeoTIFF. "
                "Write .json or .csv, which are in pixels."
            )
        place.to_map([0, 0])  # refuses unusable control points before the work
    return place
