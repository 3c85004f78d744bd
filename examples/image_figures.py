"""The figures on an image: orientation fields, reconstructions, and detection on them."""

import itertools
from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure

import gpu_acontrario as ac

KINDS = "P0", "Q0"
AMPLITUDES = {"random": "random", "constant": "constant", "segments": "100 in the rectangles"}

type Pictures = dict[tuple[str, str], np.ndarray]  # by law and amplitude


def figures(image: np.ndarray, seed: int) -> Iterator[tuple[str, Figure]]:
    """Give each figure with its name."""
    segments = ac.detect_segments(image)
    yield "fields", fields(image, segments, seed)
    pictures = {
        (kind, amplitude): reconstruct(ac.orientation_law(segments, kind), amplitude, seed)
        for kind, amplitude in itertools.product(KINDS, AMPLITUDES)
    }
    yield "reconstructions", reconstructions(pictures, image.shape)
    yield "detections", detections(pictures, segments)


def reconstruct(law: ac.OrientationLaw, amplitude: str, seed: int) -> np.ndarray:
    """Follow the paper, then stretch to 8 bits: the detector's threshold is in grey levels."""
    angle, length = law.sample(rng=seed), law.amplitude(amplitude, rng=seed)
    u = ac.reconstruct(angle, length, boundary="periodic", operator="spectral")
    return np.rint(255 * (u - u.min()) / (np.ptp(u) or 1)).astype(np.uint8)


def fields(image: np.ndarray, segments: ac.Segments, seed: int) -> Figure:
    """The image, its field and its rectangles, above fields drawn from three laws."""
    figure, (photograph, observed, rectangles, *sampled) = _sheet(image.shape)
    photograph.imshow(image, "gray")
    photograph.set_title("Image")
    _angles(observed, ac.orientation_field(image).angle, "Its orientations, where defined")
    rectangles.imshow(image, "gray", alpha=0.35)
    shapes = PolyCollection(list(_corners(segments)), color="crimson", linewidth=0.3)
    rectangles.add_collection(shapes, autolim=False)
    rectangles.set_title(f"{len(segments)} rectangles")
    for ax, kind in zip(sampled, ["P0", "Q0", "Q"], strict=True):
        _angles(ax, ac.orientation_law(segments, kind).sample(rng=seed), f"A field from {kind}")
    return figure


def reconstructions(pictures: Pictures, shape: tuple[int, ...]) -> Figure:
    """A row for each law and a column for each amplitude."""
    figure, axes = _sheet(shape)
    for ax, ((kind, amplitude), picture) in zip(axes, pictures.items(), strict=True):
        ax.imshow(picture, "gray")
        ax.set_title(f"{kind}, amplitude {AMPLITUDES[amplitude]}")
    return figure


def detections(pictures: Pictures, original: ac.Segments) -> Figure:
    """The segments of each reconstruction, and how much of the original ones they cover."""
    figure, axes = _sheet(original.image_shape)
    for ax, ((kind, amplitude), picture) in zip(axes, pictures.items(), strict=True):
        found = ac.detect_segments(picture)
        ac.plot_segments(found, ax=ax, image=picture)
        recall = ac.compare_segments(found, original).recall
        ax.set_title(f"{kind}, {amplitude}: {len(found)} found, recall {recall:.2f}")
    return figure


def _sheet(shape: tuple[int, ...]) -> tuple[Figure, list[Axes]]:
    """Make two rows of three panels, each shaped like the image."""
    height = 4 * np.clip(shape[0] / shape[1], 0.25, 2) + 0.3
    figure = Figure((12, 2 * height), layout="constrained")
    return figure, list(figure.subplots(2, 3, subplot_kw={"xticks": [], "yticks": []}).flat)


def _angles(ax: Axes, angle: np.ndarray, title: str) -> None:
    # Angles wrap around, so average their colours and not their values.
    ax.imshow(angle, "hsv", vmin=-np.pi, vmax=np.pi, interpolation_stage="rgba")
    ax.set_title(title)


def _corners(segments: ac.Segments) -> np.ndarray:
    start, end = segments.endpoints[:, :2], segments.endpoints[:, 2:]
    normal = np.column_stack([-np.sin(segments.angle), np.cos(segments.angle)])
    half = normal * segments.width[:, None] / 2
    return np.stack([start - half, end - half, end + half, start + half], axis=1)
