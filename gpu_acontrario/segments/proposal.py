"""Steps 3 to 7 of LSD on a whole field: grow in tiles, link the fragments, merge."""

from typing import NamedTuple

import numpy as np

from gpu_acontrario.backend.kernels import Array
from gpu_acontrario.backend.protocol import Backend
from gpu_acontrario.core.codes import RADIANS_PER_STEP
from gpu_acontrario.core.field import OrientationField
from gpu_acontrario.segments.candidates import CANDIDATE, Candidates
from gpu_acontrario.segments.canvas import layout, marks_size
from gpu_acontrario.segments.components import Components, link_fragments, list_components
from gpu_acontrario.segments.merge import BATCH, SMALL, Workspace, merge_components
from gpu_acontrario.segments.regions import Rules
from gpu_acontrario.segments.tiles import FRAGMENT, NONE, Fragments, Tiling, grow_tiles

_LINK_SLACK = 32 / 22.5  # two pieces of one region may differ by more than the tolerance
_NEVER = 2**62
_FIRST_CHECK = 256


class GrowthOptions(NamedTuple):
    """Checked options of steps 3 to 7."""

    tolerance: float
    density: float
    bins: int
    tile: int | None


def propose_rectangles(
    backend: Backend, field: OrientationField, settings: GrowthOptions, min_size: int
) -> tuple[Array, int]:
    """Give candidate records in no particular order, and how many there are."""
    rules = Rules(
        round(settings.tolerance / RADIANS_PER_STEP), min_size, settings.density, _NEVER, _NEVER
    )
    height, width = field.shape
    tile_height, tile_width = (min(size, settings.tile or size) for size in field.shape)
    tiling = Tiling(tile_height, tile_width, -(-height // tile_height), -(-width // tile_width))
    capacity = _expected_candidates(height * width, min_size)
    while True:
        candidates = Candidates(backend.records(capacity, CANDIDATE), backend.xp.zeros(1, np.int64))
        fragments = _grow(backend, field, tiling, rules, settings, candidates)
        _merge(backend, field, tiling, rules, settings, fragments, candidates)
        count = int(candidates.count[0])  # waits for the device
        if count <= capacity:
            return candidates.records, count
        capacity = count  # the first pass has counted them for the second


def _expected_candidates(pixels: int, min_size: int) -> int:
    """Only regions that were cut are smaller than `min_size`, so this is rarely passed."""
    return pixels // max(min_size, 2)


def _grow(
    backend: Backend,
    field: OrientationField,
    tiling: Tiling,
    rules: Rules,
    settings: GrowthOptions,
    candidates: Candidates,
) -> Fragments:
    xp, (height, width) = backend.xp, field.shape
    # Each fragment has a pixel beside a seam. What stays unused of this room is never touched.
    beside_seams = 2 * ((tiling.rows - 1) * width + (tiling.columns - 1) * height)
    fragments = Fragments(
        records=backend.records(beside_seams, FRAGMENT),
        pixels=xp.empty(height * width if beside_seams else 0, np.uint32),
        counts=xp.zeros(2, np.int32),
        in_columns=xp.full((tiling.columns, 2, height), NONE, np.int32),
        in_rows=xp.full((tiling.rows, 2, width), NONE, np.int32),
    )
    padded = layout(backend, tiling.width + 2)
    cells = marks_size(tiling.height, padded.stride)
    types = np.uint32, np.uint16, np.uint32, np.uint32
    backend.launch(
        grow_tiles,
        tiling.rows * tiling.columns,
        *(field.codes, field.peak, tiling, padded, rules, fragments, candidates),
        scratch=[*((cells, dtype) for dtype in types), (settings.bins, np.int32)],
    )
    return fragments


def _merge(
    backend: Backend,
    field: OrientationField,
    tiling: Tiling,
    rules: Rules,
    settings: GrowthOptions,
    fragments: Fragments,
    candidates: Candidates,
) -> None:
    xp = backend.xp
    count, pixels = fragments.counts.tolist()  # waits for the device
    if count == 0:
        return
    components = Components(
        parent=xp.arange(count, dtype=np.int32),
        first=xp.full(count, NONE, np.int32),
        following=xp.empty(count, np.int32),
        size=xp.zeros(count, np.int32),
    )
    slack = round(_LINK_SLACK * rules.tolerance)
    tiles = tiling.rows * tiling.columns
    backend.launch(link_fragments, tiles, tiling, fragments, slack, components.parent)
    backend.launch(list_components, count, fragments.records, components)

    workspace = Workspace(
        marks=xp.zeros(marks_size(*field.shape), np.uint16),
        cells=xp.empty(2 * pixels, np.uint32),
        reserved=xp.zeros(1, np.int64),
    )
    rules, whole = rules._replace(first_check=_FIRST_CHECK), layout(backend, field.shape[1])
    for start in range(0, count, BATCH):
        backend.launch(
            merge_components,
            min(BATCH, count - start),
            *(start, field.codes.ravel(), whole, field.peak, rules),
            *(fragments, components, workspace, candidates),
            scratch=[(2 * SMALL, np.uint32), (settings.bins, np.int32)],
        )
