"""The `curves` option of the functions that make images."""

from typing import Any

import numpy as np

from gpu_acontrario.curves.boundaries import detect_boundaries
from gpu_acontrario.curves.result import Curves

_SHARED = {"epsilon", "mask", "value_range", "device"}
_SPECK = 20.0  # the default `min_length` of boundaries, which that of segments can only raise


def boundaries_for(image: Any, *, min_length: float = 0.0, **detector: Any) -> Curves:
    """Detect boundaries, with those options of `detect_segments` that apply to them."""
    shared = {key: detector[key] for key in detector.keys() & _SHARED}
    return detect_boundaries(image, min_length=max(min_length, _SPECK), **shared)


def curves_for(image: Any, curves: Any, **detector: Any) -> Curves | None:
    """Read the `curves` option of a function that takes an image."""
    if isinstance(curves, bool | np.bool_):
        return boundaries_for(image, **detector) if curves else None
    return curves


def check_curves(curves: Any, shape: tuple[int, int]) -> None:
    """Check that these are no curves at all, or curves of an image of this shape."""
    if curves is None:
        return
    if not isinstance(curves, Curves):
        raise TypeError(
            "curves must come from detect_boundaries, detect_edges or detect_continuations, "
            f"got {type(curves).__name__}."
        )
    if curves.image_shape != shape:
        raise ValueError(
            f"curves were found in an image of shape {curves.image_shape}, and this one has shape "
            f"{shape}. Detect both on the same image."
        )


def refuse_curves(curves: Any) -> None:
    """Refuse any curves for an image that is in chunks."""
    if curves if isinstance(curves, bool | np.bool_) else curves is not None:
        raise ValueError(
            "curves cannot be kept in chunks, as level lines wander over the whole image. "
            "Leave them out, or take the image whole."
        )
