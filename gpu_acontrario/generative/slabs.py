"""The Poisson equation between rows whose values are known, with no transform along the rows.

Every 16th row is a seam, and so is the last. The rows between two seams are a slab. A sine
transform across it leaves one equation along each row, whose solution is a short filter. So the
time does not depend on the factors of the image's size, and a slab stays in cache.
"""

from typing import NamedTuple

import numpy as np

from gpu_acontrario.backend.kernels import Array, barrier, fma, helper, i64, kernel, lanes, u64
from gpu_acontrario.backend.protocol import Backend

SPAN = 16  # rows from one seam to the next
_PAIRS = SPAN // 2
_PASSES = 4  # of the longest filter. Each triples the reach.
_MARGIN = 96  # columns beside a row: the longest reach, 3**_PASSES - 1, and aligned
_FORGOTTEN = 1e-6  # the weight at which a filter is cut
_TILE = 256  # columns of a sine transform that stay in the first cache
_VECTOR = 32  # loops over scratch run on to a multiple of this, which spares their scalar ends


class Slabs(NamedTuple):
    """Some rows of an equation, from one seam to another."""

    sines: Array  # [span, mode, pair of rows]
    taps: Array  # [span, mode, pass, distance]; zero beyond a mode's last pass
    periodic: int = 0
    end: int = 0  # the row of the last seam, which may be just below the others

    @property
    def n_seams(self) -> int:
        return -(-self.end // SPAN) + 1


def slabs_of(backend: Backend, screening: float, periodic: bool, end: int) -> Slabs:
    return backend.constant(_tables, screening)._replace(periodic=int(periodic), end=end)


def eigenvalues(frequency: np.ndarray) -> np.ndarray:
    """Of minus the second difference, at these cycles a pixel."""
    return (2 * np.sin(np.pi * frequency)) ** 2


def decay_of(eigenvalue: np.ndarray) -> np.ndarray:
    """Give -log(r), where r**abs(x) is how ``eigenvalue - second difference`` spreads a point."""
    return 2 * np.arcsinh(np.sqrt(eigenvalue) / 2)


def _tables(screening: float) -> Slabs:
    span, mode, step = np.ogrid[: SPAN + 1, :SPAN, :_PAIRS]
    span, row = span.clip(1), step + 1
    share = np.sign(span - 2 * row) / 2 + 0.5  # the middle row is its own pair
    sines = share * np.sqrt(2 / span) * np.sin(np.pi * mode * row / span)

    # 1 / (1 - r z) is the product of 1 + q + q**2 over q = (r z)**stride, and likewise leftwards.
    eigenvalue = eigenvalues(np.clip(mode, 1, span) / (2 * span)) + screening
    q = np.exp(-decay_of(eigenvalue) * 3 ** np.arange(_PASSES))
    taps = np.stack([1 + q**2 + q**4, q + q**3, q**2], axis=-1) / (1 + q + q**2)[..., None] ** 2
    taps[:, :, 0] /= eigenvalue
    taps[:, :, 2:] *= q[:, :, 2:, None] > _FORGOTTEN
    return Slabs(sines.astype(np.float32), taps.astype(np.float32))


def onto_seams(backend: Backend, slabs: Slabs, source: Array) -> Array:
    """Give the source on the seams alone that has the same solution there, and outside."""
    sides = backend.xp.empty((2 * slabs.n_seams, *source.shape[1:]), np.float32)
    _launch(backend, slabs, 0, sides, source)
    total = sides[: slabs.n_seams]
    total += sides[slabs.n_seams :]
    return total


def fill(backend: Backend, slabs: Slabs, seams: Array, source: Array) -> Array:
    """Turn a source into its solution, given that on the seams."""
    _launch(backend, slabs, 1, seams, source)
    return source


def _launch(backend: Backend, slabs: Slabs, known: int, seams: Array, source: Array) -> None:
    _, channels, width = source.shape
    padded = -(-width // _VECTOR) * _VECTOR + 2 * _MARGIN + _VECTOR + 16
    backend.launch(
        *(_solve_slab, slabs.n_seams * channels, slabs, known, seams, source),
        scratch=[((SPAN + 1, padded), np.float32), ((2, _PAIRS, _TILE), np.float32)],
    )


@helper
def _padded(count: int) -> int:
    return (count + _VECTOR - 1) & -_VECTOR


@helper
def _transform(sines: Array, span: int, every: int, width: int, rows: Array, folded: Array) -> None:
    """Apply the sine transform, which is its own inverse, across rows 1 to span - 1.

    Only `every` so many rows of the result are written.
    """
    for left in range(_MARGIN, _MARGIN + width, _TILE):
        count = _padded(min(_TILE, _MARGIN + width - left))
        for pair in range(folded.shape[1]):  # a constant would unroll, and be slow to compile
            row = min(pair + 1, span - 1)  # pairs beyond the middle weigh nothing
            upper, lower = rows[row, left:], rows[span - row, left:]
            for x in lanes(count):
                a, b = upper[x], lower[x]
                folded[0, pair, x], folded[1, pair, x] = a - b, a + b
        for mode in range(1, span, every):
            pairs, w, out = folded[mode & 1], sines[mode], rows[mode, left:]
            weights = w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7]  # where `out` cannot alias
            for x in lanes(count):
                total = weights[0] * pairs[0, x]
                for pair in range(1, _PAIRS):
                    total = fma(weights[pair], pairs[pair, x], total)
                out[x] = total


@helper
def _extend(row: Array, width: int, reach: int, periodic: int) -> None:
    """Continue a row into its margins."""
    period = width if periodic else 2 * width
    for i in lanes(reach):
        inward = i64(i) if i64(i) < width else i64(i) % period
        inward = min(inward, 2 * width - 1 - inward)
        first, last = row[u64(_MARGIN + inward)], row[u64(_MARGIN + width - 1 - inward)]
        row[u64(_MARGIN - 1 - i64(i))] = last if periodic else first
        row[u64(_MARGIN + width + i64(i))] = first if periodic else last


@helper
def _filter(taps: Array, mode: int, width: int, periodic: int, rows: Array) -> None:
    """Solve along the row of one mode. The first and last of `rows` are spare."""
    passes, stride = 2, 3
    while passes < _PASSES and taps[passes, 0]:
        passes, stride = passes + 1, 3 * stride
    reach = 3 * stride - 1
    _extend(rows[mode], width, reach, periodic)
    barrier()
    row = rows[mode, _MARGIN - reach :]
    for step in range(passes - 1, -1, -1):
        out = rows[SPAN * (step & 1)] if step else rows[mode, _MARGIN:]
        own, near, far, d = taps[step, 0], taps[step, 1], taps[step, 2], u64(stride)
        for x in lanes(_padded(width + 2 * (stride - 1))):
            centre = x + d + d
            total = fma(far, row[x] + row[centre + d + d], own * row[centre])
            out[x] = fma(near, row[x + d] + row[centre + d], total)
        row, stride = out, stride // 3
        barrier()


@helper
def _copy(row: Array, out: Array, width: int) -> None:
    for x in lanes(width):
        out[x] = row[x]


@helper
def _add(row: Array, out: Array, width: int) -> None:
    for x in lanes(width):
        out[x] += row[x]


@kernel(crew="team")
def _solve_slab(
    item: int, slabs: Slabs, known: int, seams: Array, source: Array, rows: Array, folded: Array
) -> None:
    """Solve below one seam. If the `seams` are `known`, the solution replaces the source.

    Otherwise they count as zero, and receive what the slab below, then above, hands them.
    """
    height, channels, width = source.shape
    seam, channel = item // channels, item % channels
    top = min(seam * SPAN, slabs.end)
    span = min(SPAN, slabs.end - top)
    first, last = rows[1, _MARGIN:], rows[max(span - 1, 1), _MARGIN:]
    for row in range(1, span):
        _copy(source[top + row, channel], rows[row, _MARGIN:], width)
    if span < 2:
        for x in lanes(width):
            first[x] = 0
    else:
        if known:
            _add(seams[seam, channel], first, width)
            _add(seams[seam + 1, channel], last, width)
        barrier()
        for back in range(2):
            every = max(span - 2, 1) if back and not known else 1
            _transform(slabs.sines[span], span, every, width, rows, folded)
            barrier()
            for mode in range(1, 0 if back else span):
                _filter(slabs.taps[span, mode], mode, width, slabs.periodic, rows)
    if known:
        for row in range(min(max(span, 1), height - top)):
            solved = rows[row, _MARGIN:] if row else seams[seam, channel]
            _copy(solved, source[top + row, channel], width)
    else:
        n_seams = len(seams) // 2
        _copy(first, seams[seam, channel], width)
        _copy(last, seams[n_seams + (seam + 1) % n_seams, channel], width)
        if top < height:
            _add(source[top, channel], seams[seam, channel], width)
