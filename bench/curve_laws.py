"""What curves add to `generate` and `declutter`: outlines kept, and time."""

import numpy as np
from common import data, milliseconds, show
from scipy.spatial import KDTree

import gpu_acontrario as ac


def links(curves) -> np.ndarray:
    return np.concatenate([np.hstack([curve[:-1], curve[1:]]) for curve in curves.curves])


def outlines(found: ac.Boundaries) -> ac.Boundaries:
    """The best of the large round boundaries around each coin."""
    found = found[(found.area > 700) & (found.length**2 < 2 * 4 * np.pi * found.area)]
    around = KDTree(found.centroid).query_ball_point(found.centroid, 15)
    return found[sorted({min(rows) for rows in around})]


def coverage(image: np.ndarray, curves: bool) -> list[str]:
    original, scores = ac.detect_boundaries(image), []
    for seed in range(5):
        new = (255 * ac.generate(image, curves=curves, rng=seed)).round().astype(np.uint8)
        again = ac.detect_boundaries(new)
        *_, f = ac.compare_segments(links(outlines(again)), links(outlines(original)))
        scores.append([*ac.compare_segments(links(again), links(original)), f])
    return [f"curves={curves}", *(f"{score:.3f}" for score in np.mean(scores, axis=0))]


def times(name: str, image: np.ndarray) -> list[str]:
    rounds, found = 5 if image.size < 10**6 else 1, ac.detect_boundaries(image)
    row = [name]
    for function in ac.generate, ac.declutter:
        plain, given, detected = (
            milliseconds(lambda f=function, c=curves: f(image, curves=c), rounds)
            for curves in (False, found, True)
        )
        row += [f"{given / plain:.1f}x", f"{detected / plain:.1f}x"]
    return row


def main() -> None:
    ac.set_threads(2)
    paths = (
        data("photos") / "coins.png",
        data("photos") / "camera.png",
        data("large") / "skyscraper.jpg",
    )
    images = {path.stem: ac.read_image(path) for path in paths}
    show(
        "Boundaries of the generated coins against those of the original",
        ["", "Precision", "Recall", "F", "F of the outlines alone"],
        [coverage(images["coins"], curves) for curves in (False, True)],
    )
    show(
        "Time with curves, over that without",
        ["", "generate, given", "generate, True", "declutter, given", "declutter, True"],
        [times(*item) for item in images.items()],
    )


if __name__ == "__main__":
    main()
