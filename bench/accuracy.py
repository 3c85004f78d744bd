"""Agreement with LSD 1.6 and with York's labels, traces of the tiles, noise and the round trip."""

from pathlib import Path

import numpy as np
from common import PEERS, data, photographs, show

import gpu_acontrario as ac
from gpu_acontrario.segments.detect import TILE

DETECTORS = {
    "ours": lambda image: ac.detect_segments(image).endpoints,
    "ours, tile=None": lambda image: ac.detect_segments(image, tile=None).endpoints,
} | PEERS


def table(path: Path) -> np.ndarray:
    return np.loadtxt(path, delimiter=",", skiprows=1, usecols=range(4), ndmin=2)


def agreement(found: dict[str, np.ndarray], folder: str) -> str:
    scores = [
        [
            ac.compare_segments(ends, table(data(folder) / f"{name}.csv"), measure=measure).f
            for measure in ("coverage", "wholeness")
        ]
        for name, ends in found.items()
    ]
    return "{:.3f} / {:.3f}".format(*np.mean(scores, axis=0))


def seam_density(found: dict[str, np.ndarray]) -> str:
    """End points within one working pixel of a border between tiles; 1 is an even spread."""
    densities = []
    for ends in found.values():
        from_seam = (ends * 0.8 + TILE / 2) % TILE - TILE / 2
        densities.append((abs(from_seam) < 1).mean() * TILE / 2)
    return f"{np.mean(densities):.2f} (worst {max(densities):.2f})"


def round_trip(images: dict[str, np.ndarray], law: str) -> str:
    scores = []
    for image in images.values():
        new = (255 * ac.generate(image, law=law, rng=0)).round().astype(np.uint8)
        scores.append(ac.compare_segments(ac.detect_segments(new), ac.detect_segments(image)))
    return "{:.3f} / {:.3f} / {:.3f}".format(*np.mean(scores, axis=0))


def main() -> None:
    york, large = photographs("york"), photographs("large")
    chairs = ac.read_image(data("photos") / "chairs.pgm")
    published = np.loadtxt(data("photos") / "chairs.lsd.txt")[:, :4]
    noise = np.random.default_rng(0).normal(128, 30, (50, 512, 512)).clip(0, 255).astype(np.uint8)
    rows = []
    for name, detect in DETECTORS.items():
        small, big = ({n: detect(image) for n, image in s.items()} for s in (york, large))
        rows.append(
            [
                name,
                agreement(small, "lsd16"),
                agreement(big, "lsd16"),
                agreement(small, "york"),
                f"{ac.compare_segments(detect(chairs), published).f:.3f}",
                seam_density(big),
                f"{np.mean([len(detect(image)) for image in noise]):.2f}",
            ]
        )
    header = ["", "LSD 1.6, york", "LSD 1.6, large", "Labels, york", "Chairs", "Seams", "In noise"]
    show("F of coverage / wholeness", header, rows)
    rows = [[law, round_trip(york, law), round_trip(large, law)] for law in ("Q0", "P0")]
    show("Found again in the 8-bit new image: precision / recall / F", ["", "york", "large"], rows)


if __name__ == "__main__":
    main()
