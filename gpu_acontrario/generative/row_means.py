"""The mean of each row of a solution without screening, in float64.

Nothing damps these means, so whatever a slab loses to rounding would bend the whole image, by the
square of its height.
"""

from gpu_acontrario.backend.kernels import Array, f64, kernel, u64
from gpu_acontrario.backend.packs import PACK, cast, load, repeat, sum_of
from gpu_acontrario.backend.protocol import Backend
from gpu_acontrario.generative.slabs import SPAN


def set_row_means(backend: Backend, periodic: bool, source: Array, spectrum: Array) -> None:
    """Write the first column of the seams' spectrum, for a solution of mean zero."""
    height, channels, _ = source.shape
    sums = backend.xp.empty((height, channels))
    backend.launch(_sum_rows, height * channels, source, sums)
    flow = _centred(sums).cumsum(axis=0)  # from each row to the next
    flow = _centred(flow) if periodic else 2 * flow  # a cosine transform doubles a row's sum
    solved = _centred(flow - flow.cumsum(axis=0))
    spectrum[:-1, :, 0], spectrum[-1, :, 0] = solved[:-1:SPAN], solved[-1]


def _centred(values: Array) -> Array:
    return values - values.sum(axis=0) / len(values)


@kernel(grain=256)
def _sum_rows(item: int, source: Array, sums: Array) -> None:
    _, channels, width = source.shape
    y, channel = u64(item // channels), u64(item % channels)
    row, packed, totals = source[y, channel], width & -PACK, repeat(0.0)
    for x in range(0, packed, PACK):
        totals = totals + cast(load(row, x), f64)
    total = sum_of(totals)
    for x in range(packed, width):
        total += row[u64(x)]
    sums[y, channel] = total
