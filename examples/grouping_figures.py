"""The figures on grouping: detections become the objects of the next detector."""

from collections.abc import Iterator

import numpy as np
from matplotlib.figure import Figure
from scipy.ndimage import gaussian_filter

import gpu_acontrario as ac

PLATE = 640  # pixels a side
ROW = (70, 150), (570, 480)
UNIT_SQUARE = 0, 0, 1, 1


def figures(seed: int) -> Iterator[tuple[str, Figure]]:
    """Give each figure on synthetic data with its name."""
    rng = np.random.default_rng(seed)
    yield "strips", strips(rng)
    yield "blobs", blobs(plate(rng))
    yield "conflicts", conflicts(rng)


def parallel_groups(segments: ac.Segments) -> tuple[ac.Modes, list[ac.Segments]]:
    """Segments, modes of their directions, and a group for each mode."""
    directions = segments.angle % np.pi
    counts, edges = np.histogram(directions, 60, (0, np.pi))
    modes = ac.detect_modes(counts, edges=edges, circular=True)
    return modes, [segments[modes.label(directions) == i] for i in range(len(modes))]


def rows_of_blobs(image: np.ndarray) -> tuple[ac.Modes, ac.Boundaries, ac.PointAlignments]:
    """Boundaries, the best mode of their areas, and the alignments of its blobs."""
    blobs = ac.detect_boundaries(image)
    blobs = blobs[blobs.closed]
    log_areas = np.log(blobs.area)
    counts, edges = np.histogram(log_areas, 100)
    sizes = ac.detect_modes(counts, edges=edges)
    alike = blobs[sizes.label(log_areas) == 0]
    return (
        sizes,
        alike,
        ac.detect_point_alignments(alike.centroid, domain=(0, 0, *image.shape[::-1])),
    )


def plate(rng: np.random.Generator) -> np.ndarray:
    """Draw 150 discs of mixed sizes, the small more often. Fifteen of one size make a row."""
    discs = [(*centre, 11) for centre in np.linspace(*ROW, 15) + rng.normal(0, 0.5, (15, 2))]
    while len(discs) < 150:
        disc = (*rng.uniform(25, PLATE - 25, 2), rng.triangular(4, 4, 19))
        if all(np.hypot(disc[0] - x, disc[1] - y) > disc[2] + r + 5 for x, y, r in discs):
            discs.append(disc)
    rows, columns = np.ogrid[:PLATE, :PLATE]
    inside = sum(np.clip(r + 0.5 - np.hypot(columns - x, rows - y), 0, 1) for x, y, r in discs)
    return _photograph(inside, rng)


def parallels(image: np.ndarray) -> Figure:
    """The first chain, beside the vanishing points of the same segments."""
    figure = Figure((12, 4.2), layout="constrained")
    histogram, parallel, converging = figure.subplots(1, 3)
    segments = ac.detect_segments(image)
    modes, groups = parallel_groups(segments)
    ac.plot_modes(modes, ax=histogram)
    histogram.set(title="Modes of direction", xlabel="radians", ylabel="segments")
    ac.plot_detections(segments[:0], ax=parallel, image=image)
    for i, group in enumerate(groups):
        ac.plot_detections(group, ax=parallel, color=("tab:red", "tab:blue", "tab:green")[i % 3])
    parallel.set(title="Parallel groups", xticks=[], yticks=[])
    ac.plot_vanishing_points(ac.detect_vanishing_points(segments), ax=converging, image=image)
    converging.set(title="Members of vanishing points", xticks=[], yticks=[])
    return figure


def blobs(image: np.ndarray) -> Figure:
    """The second chain."""
    figure = Figure((12, 4.2), layout="constrained")
    photograph, histogram, found = figure.subplots(1, 3)
    sizes, alike, rows = rows_of_blobs(image)
    photograph.imshow(image, cmap="gray", vmin=0, vmax=255)
    photograph.set(title="150 blobs", xticks=[], yticks=[])
    ac.plot_modes(sizes, ax=histogram)
    histogram.set(title="Modes of area", xlabel="logarithm of the area", ylabel="blobs")
    ac.plot_detections(alike, ax=found, image=image, color="tab:blue")
    ac.plot_point_alignments(rows, ax=found)
    found.set(title="Blobs of that size, and their alignment", xticks=[], yticks=[])
    return figure


def strips(rng: np.random.Generator) -> Figure:
    """Both tests for alignments, on a row and a cluster among uniform points."""
    row, cluster = np.linspace((0.08, 0.1), (0.9, 0.35), 20), rng.normal((0.4, 0.7), 0.03, (100, 2))
    points = np.vstack([row, cluster, rng.random((200, 2))])
    figure = Figure((9, 4.6), layout="constrained")
    for ax, method in zip(figure.subplots(1, 2), ("strips", "boxes"), strict=True):
        found = ac.detect_point_alignments(points, domain=UNIT_SQUARE, method=method)
        ac.plot_point_alignments(found, ax=ax, points=points)
        ax.set(title=f'method="{method}": {len(found)} found', xticks=[], yticks=[])
    return figure


def conflicts(rng: np.random.Generator) -> Figure:
    """A disc, a square and a stadium, before and after their detections compete."""
    y, x = np.mgrid[:220, :260]
    disc, square = 45 - np.hypot(x - 65, y - 65), 40 - np.maximum(abs(x - 190), abs(y - 65))
    stadium = 30 - np.hypot(np.maximum(abs(x - 130) - 60, 0), y - 165)
    image = _photograph(np.max([disc, square, stadium], axis=0).clip(0, 1), rng)
    before = ac.detect_segments(image), ac.detect_boundaries(image)
    stages = {
        "Each detector alone": before,
        "After resolve_conflicts": ac.resolve_conflicts(*before),
    }
    figure = Figure((9, 4.1), layout="constrained")
    for ax, (title, found) in zip(figure.subplots(1, 2), stages.items(), strict=True):
        ac.plot_detections(found[1], ax=ax, image=image, color="tab:blue", linewidth=3.5)
        ac.plot_detections(found[0], ax=ax, linewidth=1.5)
        ax.set(title=title, xticks=[], yticks=[])
    return figure


def _photograph(inside: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    levels = rng.normal(180 - 110 * gaussian_filter(inside, 0.7), 8)
    return levels.clip(0, 255).astype(np.uint8)
