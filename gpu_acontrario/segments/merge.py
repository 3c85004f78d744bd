"""Turn each component of fragments into a rectangle, or grow its pixels again if it is not one."""

from typing import NamedTuple

from gpu_acontrario.backend.kernels import Array, atomic_add, f32, helper, kernel, u64
from gpu_acontrario.segments.candidates import Candidates, propose
from gpu_acontrario.segments.canvas import FOREIGN, TAKEN, Canvas, is_free, set_marks
from gpu_acontrario.segments.components import Components, agree
from gpu_acontrario.segments.regions import Rules, fit, grow, is_dense, refine
from gpu_acontrario.segments.seeds import sort_seeds
from gpu_acontrario.segments.tiles import NONE, Fragments

# Components that run together mark their pixels with distinct colours, and so never meet.
BATCH = FOREIGN - 1


class Workspace(NamedTuple):
    """Shared by all components. Each reserves as many cells as it has pixels."""

    marks: Array  # of the whole field
    queue: Array
    seeds: Array
    bins: Array
    reserved: Array  # (1,) int32


@helper
def _seed_of(fragments: Fragments, index: int) -> int:
    return fragments.pixels[fragments.records[index].start]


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
            while j >= gap and _seed_of(fragments, out[j - gap]) > _seed_of(fragments, moving):
                out[j] = out[j - gap]
                j -= gap
            out[j] = moving
    return count


@helper
def _gather(fragments: Fragments, members: Array, pixels: Array) -> tuple[float, float]:
    """Copy the members' pixels, and sum their directions."""
    size, dx, dy = 0, f32(0), f32(0)
    for i in range(len(members)):
        record = fragments.records[members[i]]
        for j in range(record.size):
            pixels[u64(size + j)] = fragments.pixels[u64(record.start + j)]
        size, dx, dy = size + record.size, dx + record.dx, dy + record.dy
    return dx, dy


@helper
def _all_agree(fragments: Fragments, members: Array, dx: float, dy: float, rules: Rules) -> bool:
    for i in range(len(members)):
        record = fragments.records[members[i]]
        if not agree(dx, dy, record.dx, record.dy, rules.cos, rules.sin):
            return False
    return True


@kernel(grain=32)
def merge_components(
    item: int,
    batch_start: int,
    vectors: Array,
    stride: int,
    peak: Array,
    rules: Rules,
    fragments: Fragments,
    components: Components,
    workspace: Workspace,
    candidates: Candidates,
    bin_counts: Array,
) -> None:
    """Handle the component, if any, whose root is fragment ``batch_start + item``."""
    size = components.size[batch_start + item]
    if size < max(rules.min_size, 1):
        return
    start = atomic_add(workspace.reserved, 0, size)
    queue, seeds = workspace.queue[start : start + size], workspace.seeds[start : start + size]
    canvas = Canvas(vectors, workspace.marks, item + 1, stride, 1 / stride, 0, 0)

    members = seeds[: _list_members(fragments, components, batch_start + item, seeds)]
    dx, dy = _gather(fragments, members, queue)
    if _all_agree(fragments, members, dx, dy, rules):
        rectangle = fit(canvas, queue, dx, dy)
        if is_dense(size, rectangle, rules.density):
            propose(candidates, canvas, queue[0], rectangle)
            return

    set_marks(canvas, queue, canvas.colour)
    sort_seeds(vectors, queue, peak[0], bin_counts, workspace.bins[start:], seeds)
    for i in range(size):
        if not is_free(canvas, seeds[i]):
            continue
        region = grow(canvas, seeds[i], rules.cos, rules.sin, rules, queue)
        if region.size >= rules.min_size:
            found, rectangle = refine(canvas, region, rules, queue)
            if found:
                propose(candidates, canvas, seeds[i], rectangle)
    set_marks(canvas, seeds, TAKEN)  # a later batch reuses the colour
