"""`declutter`, and the codec beside AVIF, WebP and JPEG at the same size."""

import functools
import io

import cv2
import numpy as np
from common import data, milliseconds, opencv_lsd, photographs, show
from PIL import Image
from scipy import ndimage

import gpu_acontrario as ac


def to_bytes(image: np.ndarray) -> np.ndarray:
    return (255 * image).round().astype(np.uint8)


def fidelity(new: np.ndarray, image: np.ndarray) -> tuple[float, float]:
    f = ac.compare_segments(ac.detect_segments(new), ac.detect_segments(image)).f
    return f, cv2.PSNR(new, image)


def texture_left(image: np.ndarray) -> float:
    """The mean gradient over 5 pixels from every segment, after over before."""
    off_lines = np.ones(image.shape, np.uint8)
    for x1, y1, x2, y2 in ac.detect_segments(image).endpoints.round().astype(int).tolist():
        cv2.line(off_lines, (x1, y1), (x2, y2), 0)
    far = ndimage.distance_transform_edt(off_lines) > 5
    new = to_bytes(ac.declutter(image))
    after, before = (np.hypot(*np.gradient(a.astype(float)))[far].mean() for a in (new, image))
    return after / before


def at_size(image: np.ndarray, size: int, codec: str) -> tuple[float, ...]:
    """The best F that fits in `size`, over reductions of the image; with its PSNR and bytes."""
    results = []
    for factor in 1, 1.5, 2, 3, 4, 6:
        small = cv2.resize(image, None, fx=1 / factor, fy=1 / factor, interpolation=cv2.INTER_AREA)
        low, high, best = -1, 100, None
        while high - low > 1:
            middle, file = (low + high) // 2, io.BytesIO()
            Image.fromarray(small).save(file, codec, quality=middle, optimize=True)
            low, high, best = (middle, high, file) if file.tell() <= size else (low, middle, best)
        if best:
            grey = np.asarray(Image.open(best).convert("L"))
            new = cv2.resize(grey, image.shape[::-1], interpolation=cv2.INTER_CUBIC)
            results.append((*fidelity(new, image), len(best.getvalue())))
    return max(results)


def row(name: str, results: list) -> list[str]:
    f, psnr, size = np.mean(results, axis=0)
    return [name, f"{size:.0f}", f"{f:.3f}", f"{psnr:.1f}"]


def ours(image: np.ndarray, quality: int = 5) -> tuple[float, ...]:
    file = ac.encode(image, quality=quality)
    return *fidelity(to_bytes(ac.decode(file)), image), len(file)


def main() -> None:
    ac.set_threads(2)
    york = list(photographs("york").values())
    f, psnr = np.mean([fidelity(to_bytes(ac.declutter(a)), a) for a in york], axis=0)
    textures = [
        texture_left(ac.read_image(data("photos") / n)) for n in ("forest.jpg", "grass.png")
    ]
    textures.append(np.mean([texture_left(a) for a in york]))
    header = ["F, york", "PSNR, york", "Texture left: forest", "grass", "york"]
    show("declutter", header, [[f"{f:.3f}", f"{psnr:.1f}", *(f"{t:.2f}" for t in textures)]])

    rows = []
    for path in sorted(data("large").glob("*.jpg")):
        grey, colour = ac.read_image(path), ac.read_image(path, color=True)
        lsd = milliseconds(functools.partial(opencv_lsd, grey), 3)
        times = (milliseconds(functools.partial(ac.declutter, a), 3) for a in (grey, colour))
        rows.append([path.stem, *(f"{lsd / time:.1f}x" for time in times)])
    show("Speed of declutter against OpenCV's LSD", ["", "grey", "colour"], rows)

    colours = [ac.read_image(path, color=True) for path in sorted(data("york").glob("*.jpg"))]
    rows = [row(f"quality {q}", [ours(a, q) for a in york]) for q in (1, 3, 5, 7, 9)]
    rows.append(row("quality 5, colour", [ours(a) for a in colours]))
    for codec in "AVIF", "WebP", "JPEG":
        rows.append(row(codec, [at_size(a, len(ac.encode(a)), codec) for a in york]))
    show("The codec on york; the others at the size of quality 5", ["", "Bytes", "F", "PSNR"], rows)


if __name__ == "__main__":
    main()
