"""Turn each component of fragments into a rectangle, or grow its pixels again if it is not one."""

from typing import NamedTuple

from gpu_acontrario.backend.kernels import Array, atomic_add, helper, kernel, u64
from gpu_acontrario.backend.packs import PACK, prefetch
from gpu_acontrario.core.codes import difference
from gpu_acontrario.segments.candidates import Candidates, propose
from gpu_acontrario.segments.canvas import TAKEN, Canvas, Layout, Pages, is_free, set_marks
from gpu_acontrario.segments.components import Components
from gpu_acontrario.segments.fitting import fit, is_dense
from gpu_acontrario.segments.regions import Rules, cut_and_propose, grow
from gpu_acontrario.segments.seeds import sort_seeds
from gpu_acontrario.segments.tiles import NONE, Fragments

# Components that run together mark their pixels with distinct colours, and so never meet.
BATCH = 65535
SMALL = 2048  # pixels that a thread's own scratch holds, which stays in cache
# A wide smooth slope would be grown whole again for each piece cut from it, in quadratic time.
# Once a component has been grown this many times over, its regions are kept to a bounded size.
_PATIENCE, _PIECE = 6, 16384


class Workspace(NamedTuple):
    """Shared by all components. A large one reserves its `cells_for`."""

    marks: Array  # one for each code
    cells: Array
    reserved: Array  # (1,) int64


class Merging(NamedTuple):
    """All that the kernels below read and write."""

    codes: Array  # flat
    layout: Layout
    peak: Array
    rules: Rules
    fragments: Fragments
    components: Components
    workspace: Workspace
    candidates: Candidates


@helper
def cells_for(size: int) -> int:
    """The room that a component needs for its seeds and its queue."""
    return 2 * size + PACK


@helper
def _list_members(fragments: Fragments, components: Components, root: int, out: Array) -> int:
    """List a component's fragments by seed, as their numbers depend on timing, and count them."""
    count, index = 0, components.first[root]
    while index != NONE:
        out[count] = index
        count, index = count + 1, components.following[index]
    gap = count
    while gap > 1:  # Shell sort
        gap = (gap + 1) // 3
        for i in range(gap, count):
            moving, j = out[i], i
            while (
                j >= gap and fragments.records[out[j - gap]].rank > fragments.records[moving].rank
            ):
                out[j] = out[j - gap]
                j -= gap
            out[j] = moving
    return count


@helper
def _gather(codes: Array, fragments: Fragments, members: Array, pixels: Array) -> tuple[int, int]:
    """Copy the members' pixels. Give their mean angle, and the farthest member's distance to it."""
    reference = fragments.records[members[0]].angle
    size = total = lowest = highest = 0
    for i in range(len(members)):
        record = fragments.records[members[i]]
        for j in range(record.size):
            pixel = fragments.pixels[u64(record.start + j)]
            pixels[u64(size + j)] = pixel
            prefetch(codes, pixel)
        angle = difference(record.angle, reference)
        size, total = size + record.size, total + angle * record.size
        lowest, highest = min(lowest, angle), max(highest, angle)
    mean = int(total / size)
    return reference + mean, max(highest - mean, mean - lowest)


@helper
def _merge(
    item: int, batch_start: int, job: Merging, pages: Pages | None, cells: Array, bin_counts: Array
) -> None:
    codes, layout, peak, rules, fragments, components, workspace, candidates = job
    size = components.size[batch_start + item]
    if size < max(rules.min_size, 1):
        return
    if size > SMALL:
        cells = workspace.cells[atomic_add(workspace.reserved, 0, cells_for(size)) :]
    seeds, queue = cells[:size], cells[size : 2 * size]
    canvas = Canvas(codes, workspace.marks, layout, pages, item + 1, True, 0, 0)

    members = seeds[: _list_members(fragments, components, batch_start + item, seeds)]
    angle, spread = _gather(codes, fragments, members, queue)
    if spread <= rules.tolerance:
        rectangle = fit(canvas, queue)
        if is_dense(size, rectangle, rules.density):
            propose(candidates, canvas, queue[0], rectangle, angle)
            return

    set_marks(canvas, queue, canvas.colour)
    sort_seeds(codes, queue, peak[0], bin_counts, seeds)
    grown = 0
    for i in range(size):
        if is_free(canvas, seeds[i]):
            if grown > _PATIENCE * size:
                rules = Rules(
                    rules.tolerance, rules.min_size, rules.density, rules.first_check, _PIECE
                )
            region = grow(canvas, seeds[i], rules.tolerance, rules, queue)
            grown += region.size
            if region.size >= rules.min_size:
                cut_and_propose(canvas, region, rules, queue, candidates)
    set_marks(canvas, seeds, TAKEN)  # a later batch reuses the colour


@kernel(grain=8)
def merge_components(
    item: int, batch_start: int, job: Merging, cells: Array, bin_counts: Array
) -> None:
    """Handle the component, if any, whose root is fragment ``batch_start + item``."""
    _merge(item, batch_start, job, None, cells, bin_counts)


@kernel(grain=8)
def merge_on_pages(
    item: int, batch_start: int, job: Merging, pages: Pages, cells: Array, bin_counts: Array
) -> None:
    """The same, for codes that are a stack of pages."""
    _merge(item, batch_start, job, pages, cells, bin_counts)
