"""Images for tests."""

import functools
from importlib.resources import files

import numpy as np
from scipy.special import erf

import gpu_acontrario as ac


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


def white_noise(shape, seed):
    return to_bytes(np.random.default_rng(seed).normal(128, 30, shape))


def to_bytes(levels):
    return np.clip(levels, 0, 255).round().astype(np.uint8)
