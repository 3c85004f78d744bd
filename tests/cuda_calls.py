"""The public calls whose costs on a GPU are counted, each on inputs that are already there."""

import numpy as np
from cuda_stand_in import costs
from point_sets import UNIT, with_clusters
from scenes import scene

import gpu_acontrario as ac
from gpu_acontrario.backend.devices import gpu, move


def _image(size):
    return [scene(65 * size, 85 * size)]


def _colour(size):
    return [np.dstack(3 * _image(size)) / np.float32(255)]


def _segments(size):
    return [ac.detect_segments(*_image(size), device="cpu")]


def _angles(size):
    return [np.radians(*_image(size), dtype=np.float32)]


def _points(size):
    return [with_clusters(50 * size)]


# Each has the function, what gives its inputs for a size of 1 or more, and its options.
CALLS = {
    "orientation_field": (ac.orientation_field, _image, {"scale": 0.8}),
    "detect_segments": (ac.detect_segments, _image, {}),
    "detect_segments, float RGB": (ac.detect_segments, _colour, {}),
    "detect_segments, multiscale": (ac.detect_segments, _image, {"multiscale": True}),
    "reconstruct": (ac.reconstruct, _angles, {}),
    "generate": (ac.generate, _image, {"rng": 0}),
    "declutter": (ac.declutter, _image, {}),
    "detect_vanishing_points": (ac.detect_vanishing_points, _segments, {}),
    "detect_alignments": (ac.detect_alignments, _image, {}),
    "detect_squares": (ac.detect_squares, _image, {}),
    "detect_boundaries": (ac.detect_boundaries, _image, {}),
    "detect_edges": (ac.detect_edges, _image, {}),
    "detect_continuations": (ac.detect_continuations, _image, {}),
    "quantize": (ac.quantize, _image, {}),
    "detect_clusters": (ac.detect_clusters, _points, {"domain": UNIT}),
    "detect_point_alignments": (ac.detect_point_alignments, _points, {"domain": UNIT}),
}


def events_of(name, size):
    """Make a call on the stand-in, which must be installed, and list what it asked for."""
    function, inputs, options = CALLS[name]
    args = [move(value, gpu().backend) for value in inputs(size)]
    with costs.recording() as events:
        function(*args, device="cuda", **options)
    return events
