"""A codec for straight structure: a sketch, quantised."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gpu_acontrario.backend.devices import compute, cpu, move
from gpu_acontrario.backend.kernels import Array
from gpu_acontrario.backend.protocol import Backend, Device
from gpu_acontrario.core import options
from gpu_acontrario.core.image import MAX_PIXELS, as_image
from gpu_acontrario.core.seam import chunked
from gpu_acontrario.generative import container
from gpu_acontrario.generative.container import SEGMENT_COLUMNS, Header, damaged
from gpu_acontrario.generative.declutter import render_sketch
from gpu_acontrario.generative.quantisers import (
    quantise_levels,
    quantise_segments,
    restore_levels,
    restore_segments,
)
from gpu_acontrario.generative.sketch import Sketch, first_pieces, sketch_of
from gpu_acontrario.segments.detect import plan_detection
from gpu_acontrario.segments.result import Segments

# The share of the segments' length that is kept, then the fields of a `Header` from `cell` on.
_QUALITIES = {
    1: (0.5, 64, 8, 12, 16, 32, 16),
    2: (0.65, 48, 6, 10, 14, 28, 14),
    3: (0.8, 32, 5, 8, 12, 24, 12),
    4: (0.9, 24, 4, 6, 10, 20, 12),
    5: (1, 24, 4, 5, 8, 16, 10),
    6: (1, 16, 3, 4, 6, 12, 8),
    7: (1, 16, 2, 3, 4, 8, 6),
    8: (1, 12, 2, 2, 3, 6, 4),
    9: (1, 8, 1, 1, 2, 4, 3),
}
MAX_DECODED = 2**27
_MOST_INK = 16  # times the image's area: bounds the time that a file can ask for


def encode(
    image: ArrayLike, *, quality: int = 5, device: Device | None = None, **detector: Any
) -> bytes:
    """Compress an image to its segments, their contrasts and its coarse tones.

    This keeps the lines that a detector finds in far fewer bytes than an image codec does. It keeps
    nothing else: `decode` gives an image like that of `declutter`.

    Parameters
    ----------
    image : array of shape (h, w) or (h, w, channels)
        As for `declutter`. A colour image stays in colour. A Dask array is read in blocks, but
        like any other may have at most 2**30 pixels.
    quality : int
        From 1, the smallest, to 9, the most faithful. Below 5 the least meaningful segments go.
    device : {"auto", "cpu", "cuda"}, optional
        Where to compute. The bytes do not depend on it.
    **detector
        Options of `detect_segments`.

    Returns
    -------
    bytes
        The content of an ``.acs`` file.

    Examples
    --------
    >>> square = np.pad(np.full((64, 64), 255, np.uint8), 32)
    >>> data = encode(square)
    >>> len(data) < 200, decode(data).shape
    (True, (128, 128))
    """
    share, *steps = _QUALITIES[options.integer("quality", quality, 1, 9)]
    detection = plan_detection(image, **detector)
    given = image, detector.get("mask"), detector.get("value_range")
    picture = chunked("source").as_source(*given) if detection.in_blocks else as_image(*given)
    height, width = picture.shape
    if height * width > MAX_PIXELS:
        raise ValueError(
            f"image has shape {picture.shape}, and a sketch holds at most 2**30 pixels. "
            "Pass a slice of it."
        )
    header = Header(height, width, 0, 0, 0, *steps)  # the counts come from the sketch

    def whole(backend: Backend) -> tuple[list[np.ndarray], Sketch]:
        columns, rectangles = _quantised(move(detection.run(backend), cpu()), share, header)
        endpoints, widths = map(backend.asarray, rectangles)
        return columns, move(sketch_of(backend, picture, endpoints, widths, header.cell), cpu())

    if detection.in_blocks:
        columns, rectangles = _quantised(move(detection.in_blocks(device), cpu()), share, header)
        work = header.cell, device, detector.get("memory")
        sketch = chunked("sketch").sketch_in_blocks(picture, *rectangles, *work)
    else:
        columns, sketch = compute(whole, device, like=None)
    channels, n_pieces = sketch.contrast.shape
    header = header._replace(n_segments=len(sketch.width), n_pieces=n_pieces, channels=channels)
    if _too_much_ink(sketch) or not header.is_valid:
        raise ValueError("the segments are too crowded to be encoded. Use the default options.")
    return container.pack(header, [*columns, *quantise_levels(header, sketch)])


def _quantised(
    found: Segments, share: float, header: Header
) -> tuple[list[np.ndarray], tuple[np.ndarray, np.ndarray]]:
    """Give the columns of the segments that are kept, and the rectangles that they decode to."""
    found = found[found.length.cumsum() - found.length <= share * found.length.sum()]
    columns = quantise_segments(header, found.endpoints, found.width)
    return columns, restore_segments(header, columns)


def decode(data: bytes, *, max_pixels: int = MAX_DECODED, device: Device | None = None) -> Array:
    """Rebuild an image from what `encode` gave.

    Parameters
    ----------
    data : bytes
    max_pixels : int
        Larger images are refused, as a file of a few kilobytes can describe a gigapixel.
    device : {"auto", "cpu", "cuda"}, optional
        Where to compute. Results agree to within 1e-4.

    Returns
    -------
    float32 NumPy array of shape (h, w), or (h, w, 3) for a colour image
        In [0, 1].

    Raises
    ------
    ValueError
        If the data is truncated, altered, of a newer version or over the size limit.
    """
    if not isinstance(data, bytes | bytearray | memoryview):
        raise TypeError(
            f"data must be bytes, got {type(data).__name__}. Read a file with Path.read_bytes."
        )
    return draw_sketch(read_sketch(bytes(data), max_pixels), device)


def draw_sketch(sketch: Sketch, device: Device | None) -> Array:
    """Give the image of a sketch that is on the host."""
    return compute(lambda backend: render_sketch(backend, move(sketch, backend)), device, like=None)


def read_sketch(data: bytes, max_pixels: int = MAX_DECODED) -> Sketch:
    """Check the bytes of a file, and give what they hold."""
    header, lists = container.unpack(data, options.integer("max_pixels", max_pixels, 1, 2**62))
    columns, values = lists[:SEGMENT_COLUMNS], lists[SEGMENT_COLUMNS:]
    endpoints, width = restore_segments(header, columns)
    contrast, tones = restore_levels(header, values)
    sketch = Sketch(header[:2], endpoints, width, contrast, header.cell, tones)
    if _too_much_ink(sketch) or first_pieces(cpu(), endpoints)[-1] != header.n_pieces:
        raise damaged("its segments do not fit its header")
    return sketch


def _too_much_ink(sketch: Sketch) -> bool:
    length = abs(sketch.endpoints[:, 2:] - sketch.endpoints[:, :2]).max(axis=1)
    ink = ((length + sketch.width + 8) * (sketch.width + 4)).sum()
    return bool(ink > _MOST_INK * (math.prod(sketch.shape) + 1024))
