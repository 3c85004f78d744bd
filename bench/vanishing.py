"""Vanishing points: their speed beside OpenCV's LSD, and how orthogonal they are on york."""

import itertools

import numpy as np
from common import geometric_mean, milliseconds, opencv_lsd, photographs, show

import gpu_acontrario as ac

FOCAL_LENGTH = 675  # of york, in pixels


def times(image: np.ndarray, rounds: int) -> list[float]:
    """Milliseconds for OpenCV's segments, our points from segments, and ours from pixels."""
    segments = ac.detect_segments(image, device="cpu")
    jobs = (
        lambda: opencv_lsd(image),
        lambda: ac.detect_vanishing_points(segments, device="cpu"),
        lambda: ac.detect_vanishing_points(ac.detect_segments(image, device="cpu"), device="cpu"),
    )
    return [milliseconds(job, rounds) for job in jobs]


def row(name: str, theirs: float, *ours: float) -> list[str]:
    return [name, f"{theirs:.0f}", *(f"{time:.1f} ({theirs / time:.1f}x)" for time in ours)]


def orthogonal_pairs(image: np.ndarray) -> int:
    """Count the pairs among the first three points that are within 5 degrees of orthogonal."""
    rays = ac.detect_vanishing_points(ac.detect_segments(image))[:3].directions(FOCAL_LENGTH)
    return sum(abs(a @ b) < np.sin(np.radians(5)) for a, b in itertools.combinations(rays, 2))


def main() -> None:
    york = photographs("york").values()
    each = np.array([times(image, 3) for image in york])
    rows = [row("york, geometric mean", *map(geometric_mean, each.T))]
    rows.append(row("york, least favourable", *each[(each[:, 0] / each[:, 1]).argmin()]))
    rows += [row(name, *times(image, 1)) for name, image in photographs("large").items()]
    header = ["", "OpenCV LSD", "Points from segments", "Points from pixels"]
    show("Milliseconds, and how many times faster than OpenCV's LSD", header, rows)
    pairs = np.array([orthogonal_pairs(image) for image in york])
    print(f"Of {len(pairs)} images, {(pairs > 0).sum()} have two orthogonal points,", end=" ")
    print(f"and {(pairs == 3).sum()} have three.")


if __name__ == "__main__":
    main()
