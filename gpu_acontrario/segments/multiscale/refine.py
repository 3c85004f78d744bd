"""Carry segments down one level, where the pieces that run along them place them better.

A coarse segment guides the fine pieces that run along it. It descends if one rectangle through
them is more meaningful than they are together. It stays in their place if they are few, or if it
is the more meaningful. Otherwise it splits: they stand, and it keeps only what they leave free.
"""

import math
from typing import NamedTuple

import numpy as np

from gpu_acontrario.backend.kernels import Array, atomic_max, helper, kernel, larger, smaller
from gpu_acontrario.segments.multiscale.geometry import (
    Moments,
    add,
    fitted,
    goes_with,
    no_moments,
    rectangle_of,
    scatter,
    seen_from,
    shared_stretch,
    write_stretch,
)
from gpu_acontrario.segments.multiscale.grid import (
    CELL,
    Grid,
    cells_near,
    grid_of,
    holds,
    positions_in,
    segment_at,
)
from gpu_acontrario.segments.multiscale.pieces import (
    Pieces,
    Stage,
    are_lines,
    lengths,
    scored,
    select,
    stack,
)
from gpu_acontrario.segments.rectangle import Rectangle, row_range

_LEAST_COVER = 0.5  # pieces that cover less of their guide cannot place it
_ABREAST = 1.25  # pieces that cover more are parallel edges, which the guide had blurred into one
_GUIDE_WEIGHT = 0.1  # in the fit, where no piece runs along it
_STRAIGHT = 0.4  # pixels: the RMS distance to a line of pieces that surely are one edge
_LENIENCY = 0.85  # the share of their joint significance that their rectangle then needs
_CRUMB = 2.5  # times the goal: a weaker piece beside a soft edge is noise on its slope

_ORPHAN = -1
_ROW = 2**32 - 1  # the bits of a claim that name a guide
_SPLITS, _STAYS, _DESCENDS = 0, 1, 2  # what becomes of a guide

type _Stretch = tuple[float, float]  # from where to where along a guide


class _Families(NamedTuple):
    """The pieces that run along each guide, and the one rectangle that would replace them."""

    parent: Array  # of each piece: the length of its longest guide, above that guide's row
    cover: Array  # the length of a guide's pieces, as a share of its own
    to_beat: Array  # their joint log10 tail
    endpoints: Array
    width: Array
    fate: Array


def refine(stage: Stage, guides: Pieces, fine: Pieces) -> tuple[Pieces, Pieces]:
    """Give the guides that split, and the others with the fine pieces that are left.

    All are placed on the stage's level.
    """
    backend, xp, m = stage.backend, stage.backend.xp, len(guides.width)
    if not m:
        return guides, fine
    grid = grid_of(backend, fine.endpoints, lengths(backend, fine), stage.pixels.shape)
    parent, kept = xp.full(len(fine.width), _ORPHAN, np.int64), xp.empty(len(fine.width), bool)
    families = _Families(
        parent, xp.empty(m), xp.empty(m), xp.empty((m, 4)), xp.empty(m), xp.empty(m, np.int32)
    )
    backend.launch(_gather, m, guides, fine, grid, families)
    whole, lines = scored(stage, families.endpoints, families.width), are_lines(backend, guides)
    backend.launch(_decide, m, guides, lines, whole, stage.goal, families)
    backend.launch(_spare, len(kept), fine, guides, whole, families, stage.goal, kept)
    standing = xp.concatenate([kept, families.fate == _DESCENDS, families.fate == _STAYS])
    split = select(guides, lines & (families.fate == _SPLITS))
    return split, select(stack(backend, fine, whole, guides), standing)


@kernel(grain=128)
def _gather(i: int, guides: Pieces, fine: Pieces, grid: Grid, families: _Families) -> None:
    guide = rectangle_of(guides, i)
    moments, covered, best, jointly = no_moments(), 0.0, 0.0, 0.0
    free = 0.0, guide.length
    cells = cells_near(guide, (CELL + guide.width) / 2)
    top, bottom = row_range(cells, grid.rows)
    for row in range(top, bottom):
        start, stop = positions_in(grid, cells, row)
        for position in range(start, stop):
            j = segment_at(grid, position)
            if not goes_with(guide, fine.endpoints[j]):
                continue
            r = rectangle_of(fine, j)
            low, high = shared_stretch(guide, r)
            if high > low and holds(grid, position, (low + high) / 2 / r.length):
                covered += high - low
                if 2 * (high - low) > r.length:
                    atomic_max(families.parent, j, int(guide.length) << 32 | i)
                    tail = fine.log10_tail[j]
                    moments, best = add(moments, guide, r, -tail), smaller(best, tail)
                    jointly += tail + math.sqrt(-tail)  # each was cut where the noise favoured it
                else:
                    free = _left_by(seen_from(guide, r), free)
    if moments.mass > 0 and scatter(moments) < _STRAIGHT * _STRAIGHT:
        jointly = larger(jointly, -_LENIENCY * moments.mass)
    families.cover[i], families.to_beat[i] = covered / guide.length, smaller(best, jointly)
    r = _through(moments, guide, free, families.cover[i]) if moments.mass > 0 else guide
    write_stretch(r, 0.0, r.length, families.endpoints[i])
    families.width[i] = r.width


@helper
def _left_by(neighbour: Rectangle, free: _Stretch) -> _Stretch:
    """Give up the end of a guide that another edge holds, as the next side of a curve does."""
    if neighbour.x < 0:
        return larger(free[0], neighbour.x + neighbour.length * neighbour.dx), free[1]
    return free[0], smaller(free[1], neighbour.x)


@helper
def _through(pieces: Moments, guide: Rectangle, free: _Stretch, cover: float) -> Rectangle:
    """The rectangle that has the line and width of the pieces, and takes in what is free."""
    (low, high), width = free, pieces.width / pieces.mass
    x, y = guide.x + low * guide.dx, guide.y + low * guide.dy
    axis = Rectangle(x, y, guide.dx, guide.dy, high - low, width)
    mass = _GUIDE_WEIGHT * larger(1 - cover, 0.0) * pieces.mass
    return fitted(add(pieces, guide, axis, mass), guide)


@kernel(grain=8192)
def _decide(
    i: int, guides: Pieces, lines: Array, whole: Pieces, goal: float, families: _Families
) -> None:
    cover, to_beat, tail = families.cover[i], families.to_beat[i], whole.log10_tail[i]
    # A guide that needed a finer tolerance is a narrow slice of its edge, and may lie beside it.
    alike = guides.precision[i] == whole.precision[i]
    clearer = alike and cover < _ABREAST and guides.log10_tail[i] < smaller(tail, to_beat)
    if cover < _LEAST_COVER or clearer:
        families.fate[i] = _STAYS if lines[i] else _SPLITS
    else:
        families.fate[i] = _DESCENDS if to_beat < 0 and tail < smaller(to_beat, goal) else _SPLITS


@kernel(grain=4096)
def _spare(
    j: int,
    fine: Pieces,
    guides: Pieces,
    whole: Pieces,
    families: _Families,
    goal: float,
    kept: Array,
) -> None:
    """Tell whether a piece is an edge of its own, whatever became of its guide."""
    i, solid = families.parent[j] & _ROW, fine.log10_tail[j] < _CRUMB * goal
    if families.parent[j] == _ORPHAN or families.fate[i] == _SPLITS:
        kept[j] = True
    elif families.fate[i] == _STAYS:  # a much coarser guide is wide enough to hold other edges
        kept[j] = solid and guides.level[i] > fine.level[j] + 1
    else:
        low, high = shared_stretch(rectangle_of(whole, i), rectangle_of(fine, j))
        kept[j] = solid and high <= low
