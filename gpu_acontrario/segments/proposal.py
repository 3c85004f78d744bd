"""Steps 3 to 7 of LSD: grow in tiles, link the fragments, merge."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gpu_acontrario.backend.kernels import Array
from gpu_acontrario.backend.packs import PACK, count_packs
from gpu_acontrario.backend.protocol import Backend
from gpu_acontrario.core.box import Box
from gpu_acontrario.core.codes import RADIANS_PER_STEP
from gpu_acontrario.core.field import OrientationField
from gpu_acontrario.segments.candidates import CANDIDATE, Candidates
from gpu_acontrario.segments.canvas import Layout, Pages, layout, marks_size
from gpu_acontrario.segments.components import Components, link_fragments, list_components
from gpu_acontrario.segments.merge import (
    BATCH,
    SMALL,
    Merging,
    Workspace,
    cells_for,
    merge_components,
    merge_on_pages,
)
from gpu_acontrario.segments.part import Part, whole
from gpu_acontrario.segments.regions import Rules
from gpu_acontrario.segments.seeds import RIM, probe_reach, probe_steps
from gpu_acontrario.segments.tiles import FRAGMENT, NONE, Fragments, Tiling, grow_tiles, tiling_of

_LINK_SLACK = 32 / 22.5  # two pieces of one region may differ by more than the tolerance
_NEVER = 2**62
_FIRST_CHECK = 64


class GrowthOptions(NamedTuple):
    """Checked options of steps 3 to 7."""

    tolerance: float
    density: float
    bins: int
    tile: int | None


class Growth(NamedTuple):
    """The steps, with what they take from the whole field."""

    backend: Backend
    settings: GrowthOptions
    min_size: int
    peak: Array

    @property
    def rules(self) -> Rules:
        steps = round(self.settings.tolerance / RADIANS_PER_STEP)
        return Rules(steps, self.min_size, self.settings.density, _NEVER, _NEVER)

    def collect[T](self, pixels: int, propose: Callable[[Candidates], T]) -> tuple[Array, int, T]:
        """Give the records that `propose` appends, in any order, their number, and its value."""
        backend, capacity = self.backend, _expected_candidates(pixels, self.min_size)
        while True:
            records, counter = backend.records(capacity, CANDIDATE), backend.xp.zeros(1, np.int64)
            value = propose(Candidates(records, counter))
            count = int(counter[0])  # waits for the device
            if count <= capacity:
                return records, count, value
            capacity = count  # the first pass has counted them for the second

    def tiling(self, part: Part, box: Box) -> Tiling:
        """Tile a box that starts on the whole field's grid of tiles."""
        height, width = (min(size, self.settings.tile or size) for size in part.field_shape)
        return tiling_of(box, (height, width))

    def grow(self, part: Part, tiling: Tiling, candidates: Candidates) -> Fragments:
        """Grow regions in each tile. `part` must reach `RIM` pixels beyond them."""
        backend, xp, (height, width) = self.backend, self.backend.xp, tiling.box.shape
        # Each fragment has a pixel beside a seam. What stays unused of this room is never touched.
        alone = (tiling.height, tiling.width) == part.field_shape
        beside_seams = 0 if alone else 2 * (tiling.rows * width + tiling.columns * height)
        fragments = Fragments(
            records=backend.records(beside_seams, FRAGMENT),
            pixels=xp.empty(0 if alone else height * width, np.uint32),
            counts=xp.zeros(2, np.int32),
            in_columns=xp.full((tiling.columns, 2, height), NONE, np.int32),
            in_rows=xp.full((tiling.rows, 2, width), NONE, np.int32),
        )
        padded = layout(backend, PACK * count_packs(tiling.width + 2 * RIM), -RIM, -RIM)
        cells = marks_size(tiling.height + 2 * RIM, padded.stride)
        if cells >= 2**31:
            raise ValueError("one tile cannot hold so long and thin an image: give a smaller tile.")
        reach = probe_reach(self.min_size, self.settings.tolerance) if self.settings.tile else 0
        probes = backend.constant(probe_steps, padded.stride, reach)
        types = np.uint32, np.uint16, np.uint32, np.uint32
        backend.launch(
            grow_tiles,
            tiling.rows * tiling.columns,
            *(part, self.peak, tiling, padded, probes, self.rules, fragments, candidates),
            scratch=[*((cells, dtype) for dtype in types), (self.settings.bins, np.int32)],
        )
        return fragments

    def link(self, tiling: Tiling, fragments: Fragments, parent: Array) -> None:
        """Join, in a forest of fragments, those that meet at the tiles' borders."""
        slack, tiles = round(_LINK_SLACK * self.rules.tolerance), tiling.rows * tiling.columns
        self.backend.launch(link_fragments, tiles, tiling, fragments, slack, parent)

    def components(self, fragments: Fragments, parent: Array) -> Components:
        xp, count = self.backend.xp, len(parent)
        components = Components(
            parent=parent,
            first=xp.full(count, NONE, np.int32),
            following=xp.empty(count, np.int32),
            size=xp.zeros(count, np.int32),
        )
        self.backend.launch(list_components, count, fragments.records, components)
        return components

    def merge(
        self,
        codes: Array,
        where: Layout,
        fragments: Fragments,
        components: Components,
        pixels: int,
        candidates: Candidates,
        pages: Pages | None = None,
    ) -> None:
        """Propose the rectangles of components that have this many pixels in all."""
        xp, count = self.backend.xp, len(components.size)
        workspace = Workspace(
            marks=xp.zeros(marks_size(*codes.shape), np.uint16),
            cells=xp.empty(cells_for(pixels) + PACK * (pixels // SMALL), np.uint32),
            reserved=xp.zeros(1, np.int64),
        )
        rules = self.rules._replace(first_check=_FIRST_CHECK)
        job = Merging(
            codes.ravel(), where, self.peak, rules, fragments, components, workspace, candidates
        )
        kernel, more = (merge_components, ()) if pages is None else (merge_on_pages, (pages,))
        for start in range(0, count, BATCH):
            self.backend.launch(
                kernel,
                min(BATCH, count - start),
                *(start, job, *more),
                scratch=[(cells_for(SMALL), np.uint32), (self.settings.bins, np.int32)],
            )


def propose_rectangles(
    backend: Backend, field: OrientationField, settings: GrowthOptions, min_size: int
) -> tuple[Array, int]:
    """Give a whole field's candidate records in no particular order, and how many there are."""
    growth, part = Growth(backend, settings, min_size, field.peak), whole(field.codes)
    tiling = growth.tiling(part, part.box)

    def propose(candidates: Candidates) -> None:
        fragments = growth.grow(part, tiling, candidates)
        count, pixels = fragments.counts.tolist()  # waits for the device
        if count:
            parent = backend.xp.arange(count, dtype=np.int32)
            growth.link(tiling, fragments, parent)
            components, where = (
                growth.components(fragments, parent),
                layout(backend, field.shape[1]),
            )
            growth.merge(field.codes, where, fragments, components, pixels, candidates)

    return growth.collect(field.codes.size, propose)[:2]


def _expected_candidates(pixels: int, min_size: int) -> int:
    """Only regions that were cut are smaller than `min_size`, so this is rarely passed."""
    return pixels // max(min_size, 2)
