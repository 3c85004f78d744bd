"""Images for tests."""

import functools
from importlib.resources import files

import numpy as np
from scipy.special import erf

import gpu_acontrario as ac

# For tifffile's `extratags`: pixels of 2 m, from (500,000, 4,000,000) in EPSG:32618.
GEO_TAGS = [
    (33550, "d", 3, [2, 2, 0]),
    (33922, "d", 6, [0, 0, 0, 5e5, 4e6, 0]),
    (34735, "H", 8, [1, 1, 0, 1, 3072, 0, 1, 32618]),
]


@functools.cache
def camera():
    image = ac.read_image(str(files("gpu_acontrario.cli") / "data" / "camera.png"))
    image.flags.writeable = False
    return image


def square():
    return np.pad(np.full((64, 64), 255, np.uint8), 32)


def edge(shape, through, degrees, blur=0.5, noise=0.0):
    """A straight edge between grey levels 60 and 200."""
    y, x = np.indices(shape)
    angle = np.radians(degrees)
    distance = (x - through[0]) * np.sin(angle) - (y - through[1]) * np.cos(angle)
    image = 130 + 70 * erf(distance / (blur * np.sqrt(2)))
    return to_bytes(image + np.random.default_rng(0).normal(0, noise, shape))


def scene(height=130, width=170):
    """Noisy half-planes and rings: edges that cross tiles, and curves that must be cut."""
    rng = np.random.default_rng(0)
    y, x = np.mgrid[:height, :width]
    image = rng.normal(110, 3, (height, width))
    for angle, share in rng.random((8, 2)):
        side = (x - share * width) * np.cos(7 * angle) + (y - height / 2) * np.sin(7 * angle)
        image += 14 * np.tanh(side)
    for radius in (20, 50):
        image += 25 * np.tanh(np.hypot(x - width / 2, y - height / 2) - radius)
    return image.clip(0, 255).astype(np.uint8)


def white_noise(shape, seed):
    return to_bytes(np.random.default_rng(seed).normal(128, 30, shape))


def to_bytes(levels):
    return np.clip(levels, 0, 255).round().astype(np.uint8)
