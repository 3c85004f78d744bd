"""The orientation field: the direction and strength of the level line at each pixel."""

import math
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from gpu_acontrario.backend.devices import compute, home
from gpu_acontrario.backend.kernels import Array, Kernel, f32
from gpu_acontrario.backend.packs import PACK
from gpu_acontrario.backend.protocol import Backend, Device
from gpu_acontrario.core import gradient, options
from gpu_acontrario.core.box import Box
from gpu_acontrario.core.codes import HEAVIEST, WEIGHT_PER_LEVEL
from gpu_acontrario.core.image import Image, as_array, as_image, check_size
from gpu_acontrario.core.scaling import Resampler, margin_of, resampler, scaled_shape

TOLERANCE = math.pi / 8


@dataclass(frozen=True, eq=False)
class OrientationField:
    """Level-line directions. The value at (x, y) belongs to the point (x + 1/2, y + 1/2).

    Make one with `orientation_field` or `OrientationField.from_angles`.

    Attributes
    ----------
    angle : float32 array
        Radians in [-pi, pi]: the gradient turned by pi/2 from x towards y. NaN where undefined.
    magnitude : float32 array
        Gradient magnitude in grey levels per pixel, and 0 where undefined.
    image_shape : tuple of int
        (rows, columns) of the image, which the arrays cover at `scale` times its size.
    scale : float
    """

    codes: Array = field(repr=False)  # uint32, see `core.codes`
    peak: Array = field(repr=False)  # (1,) int32: the largest weight
    unit: float = field(repr=False)  # the magnitude of a weight of 1
    image_shape: tuple[int, int]
    scale: float

    @property
    def shape(self) -> tuple[int, int]:
        """(rows, columns) of `angle` and `magnitude`."""
        return self.codes.shape

    @property
    def angle(self) -> Array:
        return self._decode(gradient.decode_angles)

    @property
    def magnitude(self) -> Array:
        return self._decode(gradient.decode_weights, np.float32(self.unit))

    def _decode(self, kernel: Kernel, *args: Any) -> Array:
        backend = home(self.codes)
        out = backend.xp.empty(self.shape, np.float32)
        backend.launch(kernel, self.shape[0], self.codes, *args, out)
        return out

    @classmethod
    def from_angles(
        cls,
        angle: ArrayLike,
        magnitude: ArrayLike = 1.0,
        *,
        image_shape: tuple[int, int] | None = None,
        scale: float = 1.0,
        device: Device | None = None,
    ) -> "OrientationField":
        """Wrap a field of your own, from a network or sampled from a law.

        Parameters
        ----------
        angle : array of shape (h, w)
            Level-line angles in radians: the gradient's angle plus pi/2. NaN is undefined.
        magnitude : float or array of shape (h, w)
            In any unit: it orders the seeds and weights the fit of rectangles. 0 is undefined,
            and nothing else is thresholded. Values are kept in steps of 1/65535 of the largest.
        image_shape, scale
            For a field that is not of its image's size: that image's (rows, columns), and the
            factor from 0.01 to 4 that gives the field's, rounded up.
        device : {"auto", "cpu", "cuda"}, optional
            Where to compute.
        """
        angle, magnitude = as_polar(angle, magnitude, "magnitude")
        scale = check_scale(scale)
        height, width = angle.shape if image_shape is None else map(int, image_shape[:2])
        if scaled_shape((height, width), scale) != angle.shape:
            raise ValueError(
                f"image_shape {(height, width)} at scale {scale} does not give the shape of "
                f"angle, {angle.shape}. Give both options or neither."
            )

        def job(backend: Backend) -> OrientationField:
            xp = backend.xp
            lengths = backend.asarray(magnitude)
            lengths = xp.where(xp.isfinite(lengths), lengths, 0)
            largest = float(lengths.max()) or 1.0
            angles, lengths = polar_on(backend, angle, xp.asarray(lengths / largest))
            codes, peak = xp.empty(angles.shape, np.uint32), xp.full(1, HEAVIEST, np.int32)
            backend.launch(gradient.encode_angles, len(angles), angles, lengths, codes)
            return cls(codes, peak, largest / HEAVIEST, (height, width), scale)

        return compute(job, device, like=angle)


def as_polar(angle: Any, length: Any, name: str) -> tuple[Array, Array]:
    """Check a field of angles, and a length for all of them or for each. Masked values are NaN."""
    angle, length = (
        a.astype(np.float64).filled(np.nan) if np.ma.is_masked(a) else a for a in (angle, length)
    )
    angle, length = as_array(angle, "angle"), as_array(length, name)
    if angle.ndim != 2:
        raise ValueError(f"angle must have shape (h, w), got {angle.shape}.")
    check_size("angle", *angle.shape)
    some = abs(angle[:: len(angle) // 64 + 1, :: angle.shape[1] // 64 + 1].astype(np.float64))
    if ((some > 8 * math.pi) & (some < math.inf)).any():
        raise ValueError(
            "angle must be in radians, within four turns of 0. Convert degrees with np.radians; "
            "for an image, take orientation_field(image)."
        )
    if length.shape not in ((), angle.shape):
        raise ValueError(f"{name} must be a number or of shape {angle.shape}, got {length.shape}.")
    if (length < 0).any():
        raise ValueError(f"{name} must not be negative.")
    return angle, length


def polar_on(
    backend: Backend, angle: Array, length: Array, dtype: DTypeLike = np.float32
) -> tuple[Array, Array]:
    """Bring the result of `as_polar` to a device, as two full arrays."""
    xp = backend.xp
    angle, length = (
        xp.ascontiguousarray(xp.broadcast_to(backend.asarray(a), angle.shape), dtype=dtype)
        for a in (angle, length)
    )
    return angle, length


class FieldOptions(NamedTuple):
    """Checked options of steps 1 and 2 of LSD."""

    scale: float
    sigma_scale: float
    threshold: float


def check_scale(scale: float) -> float:
    return options.number("scale", scale, 0.01, 4)


def check_tolerance(tolerance: float) -> float:
    return options.number("tolerance (in radians)", tolerance, 0.01, math.pi / 2)


def field_options(
    image: Image, scale: float, sigma_scale: float, quantization: float, tolerance: float
) -> FieldOptions:
    settings = check_field_options(scale, sigma_scale, quantization, tolerance)
    check_field_size(image, settings.scale)
    return settings


def check_field_size(image: Image, scale: float) -> None:
    check_size(f"the image at scale {scale}", *scaled_shape(image.shape, scale))


def check_field_options(
    scale: float, sigma_scale: float, quantization: float, tolerance: float
) -> FieldOptions:
    scale, error = check_scale(scale), options.number("quantization", quantization, 0, 255)
    sigma_scale = options.number("sigma_scale", sigma_scale, 0.1, 10)
    return FieldOptions(scale, sigma_scale, error / math.sin(check_tolerance(tolerance)))


def measure_field(backend: Backend, image: Array, settings: FieldOptions) -> OrientationField:
    """Compute the field of what `Image.grey` gave, and leave it on the device."""
    boxes = Box.whole(image.shape), Box.whole(scaled_shape(image.shape, settings.scale))
    filters = resampler(backend, image.shape, settings.scale, settings.sigma_scale, *boxes)
    codes, peak = measure_codes(backend, image, filters, settings.threshold)
    return OrientationField(codes, peak, 1 / WEIGHT_PER_LEVEL, image.shape, settings.scale)


def measure_codes(
    backend: Backend,
    image: Array,
    filters: Resampler,
    threshold: float,
    wanted: Array | Literal["all", "peak"] = "all",
) -> tuple[Array, Array]:
    """Give the codes of the resampled image, undefined on its last row and column, and the peak.

    `wanted` may list boxes, as rows of top, bottom, left, right. Other codes may be anything.
    """
    height, width = len(filters.row_centres), filters.width
    codes, peak = backend.xp.empty((height, width), np.uint32), backend.xp.zeros(1, np.int32)
    if isinstance(wanted, str):
        kernel = gradient.level_lines if wanted == "all" else gradient.peak_only
        count, items = -(-height // backend.band_rows), backend.band_rows
    else:
        kernel, count, items = gradient.level_lines_in_boxes, len(wanted), wanted
    least = f32(max(threshold * WEIGHT_PER_LEVEL, 1))
    backend.launch(
        *(kernel, count, items, gradient.Measuring(image, filters, least, codes, peak)),
        scratch=[
            (image.shape[1] + 2 * margin_of(filters), np.float32),
            ((2, width + 2 * PACK), np.float32),
        ],
    )
    return codes, peak


def orientation_field(
    image: ArrayLike,
    *,
    mask: ArrayLike | None = None,
    value_range: tuple[float, float] | None = None,
    scale: float = 1.0,
    sigma_scale: float = 0.6,
    quantization: float = 2.0,
    tolerance: float = TOLERANCE,
    device: Device | None = None,
) -> OrientationField:
    """Measure the level-line angle and the gradient magnitude on each 2 x 2 block.

    Parameters
    ----------
    image, mask, value_range, sigma_scale, device
        As in `detect_segments`.
    scale : float
        Size of the field relative to the image. 1 neither resamples nor smooths;
        `detect_segments` works at 0.8.
    quantization, tolerance : float
        The field is undefined where the magnitude is at most ``quantization / sin(tolerance)``,
        as it is on the last row and column and beside no-data.

    Returns
    -------
    OrientationField
        Its arrays live where `image` does. Angles are kept to 1/65536 of a turn, and magnitudes
        to 1/128 of a grey level, up to 512.

    Examples
    --------
    >>> step = np.array([[0, 100], [0, 100]], np.uint8)
    >>> field = orientation_field(step)
    >>> print(round(np.degrees(field.angle[0, 0])), field.magnitude[0, 0])
    90 100.0
    """
    checked = as_image(image, mask, value_range)
    settings = field_options(checked, scale, sigma_scale, quantization, tolerance)
    return compute(
        lambda backend: measure_field(backend, checked.grey(backend), settings),
        device,
        like=checked.pixels,
    )
