"""Which of a segment and a curve explains the edge that they share.

The segment does, unless it is the chord of an arc: a curve runs along most of it, and bends.
Their NFAs cannot tell: they count different things, and blur makes any chord the more meaningful.
"""

from typing import NamedTuple

import numpy as np

from gpu_acontrario.backend.kernels import Array, atomic_max, helper, i32, kernel, u64
from gpu_acontrario.backend.protocol import Backend
from gpu_acontrario.core.detections import Straight
from gpu_acontrario.curves.chords import Chords
from gpu_acontrario.curves.result import Curves
from gpu_acontrario.segments.candidates import load_rectangle
from gpu_acontrario.segments.ownership import NOBODY, Ownership, share_out
from gpu_acontrario.segments.rectangle import Rectangle, on_field
from gpu_acontrario.segments.result import Segments

_ALONG = 0.7  # the least cosine between two things that run the same way
_MOST = 0.6  # of a segment's length
_LEAST_BEND = 0.25  # pixels between the middle of an arc and its chord
_FLATTEST = 1 / 150  # the same in lengths, which spares a long edge that a lens has bent
_ARC = 0.8  # the least share of a curve's straying that a parabola explains
_ALIKE = 1.5  # in lengths of the longest chord of a curve
_THIN = 4.0  # pixels across a line that has no width of its own
_AFTER_SEGMENTS = 1000.0  # no log10 NFA is as large


class _Verdicts(NamedTuple):
    """Curves are numbered from 1 here, and 0 is none."""

    bent: Array  # for each line
    along: Array  # for each line, a curve that runs along most of it
    longest: Array  # for each curve, the length of its longest bent line


def rank_after_segments(backend: Backend, curves: Curves) -> Array:
    """Give stand-ins for the curves' log10 NFA, in the same order but above any segment's."""
    return backend.xp.argsort(backend.xp.argsort(curves.log10_nfa, kind="stable")) + _AFTER_SEGMENTS


def hosts(backend: Backend, endpoints: Array, ownership: Ownership) -> Array:
    """Give the rectangle that owns the middle of each chord and runs its way, or NOBODY."""
    found = backend.xp.empty(len(endpoints), np.int32)
    backend.launch(_find_hosts, len(found), endpoints, ownership, found)
    return found


@kernel(grain=4096)
def _find_hosts(c: int, endpoints: Array, ownership: Ownership, found: Array) -> None:
    r, (height, width) = on_field(endpoints[c], 0.0, 1.0), ownership.owners.shape
    x, y = r.x + 0.5 * r.length * r.dx, r.y + 0.5 * r.length * r.dy
    owner = ownership.owners[u64(min(int(y + 0.5), height - 1)), u64(min(int(x + 0.5), width - 1))]
    found[c] = NOBODY
    if owner != NOBODY:
        other = ownership.placed[u64(owner)]
        if r.dx * other.dx + r.dy * other.dy > _ALONG:
            found[c] = owner


def width_of(backend: Backend, lines: Straight) -> Array:
    """Give the breadth of the edge that each line stands for."""
    return lines.width if isinstance(lines, Segments) else backend.xp.full(len(lines), _THIN)


def segment_hosts(backend: Backend, lines: Straight, chords: Chords) -> tuple[Array, Array]:
    """Give `hosts` among some lines, which are widened to hold their arcs, and their records."""
    rectangles = lines.endpoints, width_of(backend, lines) + 1, lines.log10_nfa
    ownership = share_out(backend, *rectangles, 1.0, lines.image_shape)
    return hosts(backend, chords.endpoints, ownership), ownership.placed


def are_arcs(backend: Backend, lines: Straight, chords: Chords) -> Array:
    """Tell the lines that are only chords of some curves."""
    xp = backend.xp
    if not len(lines):
        return xp.zeros(0, bool)
    verdicts = _Verdicts(
        *xp.zeros((2, len(lines)), np.int32), xp.zeros(len(chords.first), np.int32)
    )
    found = segment_hosts(backend, lines, chords)
    backend.launch(_judge, len(chords.curve), chords, *found, verdicts)
    bent, along, longest = verdicts
    # Between the chords of a large circle lie others too flat to tell. They follow the majority
    # on their curve, in which much longer lines, such as a stadium's sides, have no part.
    extent = xp.rint(abs(lines.endpoints[:, 2:] - lines.endpoints[:, :2]).max(axis=1))
    voting = extent <= _ALIKE * longest[along]
    votes = xp.bincount(along, voting * extent * (2 * bent - 1))
    return (bent > 0) | (voting & (votes[along] > 0))


@helper
def _bends(chords: Chords, c: int, count: int, axis: Rectangle) -> bool:
    """Whether a parabola explains most of how `count` chords from `c` on leave a line."""
    n, half = count + 1.0, count / 2
    total = energy = slope = bend = 0.0
    x, y = chords.endpoints[c, 0], chords.endpoints[c, 1]
    for j in range(1, count + 1):  # the first corner has no offset
        offset = (chords.endpoints[c, 2] - x) * axis.dy - (chords.endpoints[c, 3] - y) * axis.dx
        t, c = j - half, chords.after[c]
        total, energy = total + offset, energy + offset * offset
        slope, bend = slope + offset * t, bend + offset * (t * t - (n * n - 1) / 12)
    # The polynomials of degree 1 and 2 are orthogonal over the corners, with these squared norms.
    linear = n * (n * n - 1) / 12
    quadratic = linear * (n * n - 4) / 15
    astray = energy - total * total / n - slope * slope / linear
    least = max(_LEAST_BEND, _FLATTEST * axis.length)
    return bend * bend > _ARC * astray * quadratic and abs(bend) * half * half > least * quadratic


@helper
def _runs_along(ends: Array, axis: Rectangle) -> bool:
    r = on_field(ends, 0.0, 1.0)
    x, y = r.x + 0.5 * r.length * r.dx - axis.x, r.y + 0.5 * r.length * r.dy - axis.y
    within = 0 <= x * axis.dx + y * axis.dy <= axis.length
    within &= abs(x * axis.dy - y * axis.dx) <= axis.width / 2 + 0.5
    return within and r.dx * axis.dx + r.dy * axis.dy > _ALONG


@helper
def _follow(chords: Chords, links: Array, c: int, axis: Rectangle) -> tuple[int, int]:
    """Go along a curve while it stays in a rectangle. Give the chord reached, and the steps."""
    origin, steps = c, 0
    while links[c] != c and links[c] != origin and _runs_along(chords.endpoints[links[c]], axis):
        c, steps = links[c], steps + 1
    return c, steps


@kernel(grain=1024)
def _judge(c: int, chords: Chords, found: Array, placed: Array, out: _Verdicts) -> None:
    """Follow a curve through a line, from the chord at which it enters."""
    host = found[c]
    if host == NOBODY or (chords.before[c] != c and found[chords.before[c]] == host):
        return
    axis = load_rectangle(placed[host])
    first, behind = _follow(chords, chords.before, c, axis)
    last, ahead = _follow(chords, chords.after, c, axis)
    start, end, count = chords.endpoints[first], chords.endpoints[last], behind + 1 + ahead
    if (end[2] - start[0]) * axis.dx + (end[3] - start[1]) * axis.dy < _MOST * axis.length:
        return
    atomic_max(out.along, host, chords.curve[c] + 1)
    if _bends(chords, first, count, axis):
        atomic_max(out.bent, host, 1)
        atomic_max(out.longest, chords.curve[c] + 1, i32(axis.length))
