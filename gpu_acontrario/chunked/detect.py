"""`detect_segments` for an image that is taken a block at a time."""

import dataclasses
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from gpu_acontrario.backend.devices import cpu, device_of, home, move
from gpu_acontrario.backend.protocol import Backend, Device
from gpu_acontrario.chunked.fields import HALO
from gpu_acontrario.chunked.level import BlockLevel
from gpu_acontrario.chunked.source import as_source
from gpu_acontrario.core.field import FieldOptions
from gpu_acontrario.core.seam import is_chunked
from gpu_acontrario.segments.detect import Detection
from gpu_acontrario.segments.level import Level
from gpu_acontrario.segments.memory import bytes_per_pixel
from gpu_acontrario.segments.proposal import GrowthOptions
from gpu_acontrario.segments.result import Segments

_SMALLEST, _LARGEST = 64, 16384  # sides of a block that is sized by memory
_MERGING_BYTES = 64  # for each pixel of a component
_COMPONENTS = 2**22, 2**26  # pixels that any worker can merge, and that pages can surely number


def plan_blocks(
    image: Any,
    mask: Any,
    value_range: Any,
    settings: FieldOptions,
    growth: GrowthOptions,
    detect: Callable[[Backend, Level], Segments],
    memory: float | None,
) -> Detection:
    """Plan to run `detect` on the host, and its work on pixels in tasks of about `memory` bytes.

    Without `memory`, the chunks set the size.
    """
    if growth.tile is None or growth.tile > _LARGEST:
        raise ValueError(
            f"tile must be at most {_LARGEST} for an image that is taken in blocks, got "
            f"{growth.tile}. To take it whole, load it and leave out memory."
        )
    source = as_source(image, mask, value_range)
    shrink = min(settings.scale, 1)
    if memory is None:
        largest = max(int(math.prod(source.block) * shrink**2), _COMPONENTS[0])
    else:
        area = memory / bytes_per_pixel(source.pixels, shrink)
        side = min(max(int(math.sqrt(area) - 2 * HALO / shrink), _SMALLEST), _LARGEST)
        source = dataclasses.replace(source, block=(side, side))
        largest = min(int(memory) // _MERGING_BYTES, _COMPONENTS[1])
    like = np.empty(0) if is_chunked(source.pixels) else source.pixels

    def in_blocks(device: Device | None) -> Segments:
        level = BlockLevel(source.surveyed(), settings, growth, device, largest)
        return move(detect(cpu(), level), home(like))

    return Detection(lambda backend: move(in_blocks(device_of(backend)), backend), like, in_blocks)
