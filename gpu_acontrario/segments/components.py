"""Connected components of the fragments that meet at tile borders, by lock-free union-find."""

from typing import NamedTuple

from gpu_acontrario.backend.kernels import (
    Array,
    atomic_add,
    atomic_min,
    atomic_swap,
    helper,
    kernel,
)
from gpu_acontrario.core.codes import difference
from gpu_acontrario.segments.tiles import NONE, Fragments, Tiling


class Components(NamedTuple):
    """Each is a linked list of fragments, held by its root. All arrays are (fragments,) int32."""

    parent: Array
    first: Array  # NONE except at roots
    following: Array
    size: Array  # in pixels; 0 except at roots


@helper
def root_of(parent: Array, node: int) -> int:
    while parent[node] != node:
        above = parent[node]
        if parent[above] != above:
            atomic_min(parent, node, parent[above])  # keeps the trees shallow
        node = above
    return node


@helper
def _unite(parent: Array, a: int, b: int) -> None:
    while True:
        a, b = root_of(parent, a), root_of(parent, b)
        a, b = max(a, b), min(a, b)
        previous = atomic_min(parent, a, b)
        if previous == a or a == b:
            return
        a = previous  # another thread linked it first: join that too


@helper
def _link_seam(
    near: Array,
    far: Array,
    start: int,
    stop: int,
    records: Array,
    slack: int,
    parent: Array,
) -> None:
    for i in range(start, min(stop, len(near))):
        a = near[i]
        if a == NONE:
            continue
        # The previous pixel of the same fragment has already met all but the last neighbour.
        first = i + 1 if i > start and near[i - 1] == a else max(i - 1, 0)
        for j in range(first, min(i + 2, len(far))):
            b = far[j]
            if b == NONE or (j > first and far[j - 1] == b):
                continue
            if abs(difference(records[a].angle, records[b].angle)) <= slack:
                _unite(parent, a, b)


@kernel(grain=32)
def link_fragments(
    tile: int, tiling: Tiling, fragments: Fragments, slack: int, parent: Array
) -> None:
    """Join fragments of like direction across one tile's right and bottom borders and corners."""
    row, column = tile // tiling.columns, tile % tiling.columns
    if column + 1 < tiling.columns:
        near, far = fragments.in_columns[column, 1], fragments.in_columns[column + 1, 0]
        top = row * tiling.height
        _link_seam(near, far, top, top + tiling.height, fragments.records, slack, parent)
    if row + 1 < tiling.rows:
        near, far = fragments.in_rows[row, 1], fragments.in_rows[row + 1, 0]
        left = column * tiling.width
        _link_seam(near, far, left, left + tiling.width, fragments.records, slack, parent)


@kernel(grain=8192)
def list_components(fragment: int, records: Array, components: Components) -> None:
    root = root_of(components.parent, fragment)
    components.following[fragment] = atomic_swap(components.first, root, fragment)
    atomic_add(components.size, root, records[fragment].size)
