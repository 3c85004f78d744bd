"""Time each stage beside OpenCV's LSD and EDLines, on the CPU and on a GPU if there is one.

Given a path, it also draws the chart of the performance page there.
"""

import sys
from collections.abc import Callable

import numpy as np
from common import PEERS, data, geometric_mean, milliseconds, photographs, show

import gpu_acontrario as ac
from gpu_acontrario.backend.devices import cpu, gpu

type Times = dict[str, dict[str, float]]  # milliseconds, by image and by job


def stages(image: np.ndarray, device: str) -> dict[str, float]:
    """Milliseconds, with the image already on the device."""
    backend = gpu().backend if device == "cuda" else cpu()
    wait: Callable[[], None] = backend.xp.cuda.Device().synchronize if device == "cuda" else str
    image, on = backend.asarray(image), {"device": device}
    field = ac.orientation_field(image, scale=0.8, **on)
    segments = ac.detect_segments(field, **on)
    law = ac.orientation_law(segments, **on)
    angle, amplitude = law.sample(rng=0, **on), law.amplitude(**on)
    jobs = {
        "field": lambda: ac.orientation_field(image, scale=0.8, **on),
        "segments": lambda: ac.detect_segments(field, **on),
        "law": lambda: ac.orientation_law(segments, **on),
        "sample": lambda: law.sample(rng=0, **on),
        "reconstruct": lambda: ac.reconstruct(angle, amplitude, **on),
        "detect": lambda: ac.detect_segments(image, **on),
        "generate": lambda: ac.generate(image, rng=0, **on),
    }
    return {name: milliseconds(lambda job=job: (job(), wait())) for name, job in jobs.items()}


def summary(name: str, times: list[dict[str, float]]) -> list[str]:
    mean = {key: geometric_mean(t[key] for t in times) for key in times[0]}
    ratios = [mean[peer] / mean["detect"] for peer in PEERS]
    ratios.append(mean["OpenCV LSD"] / mean["generate"])
    return [name, *(f"{t:.3g}" if t < 100 else f"{t:.0f}" for t in mean.values())] + [
        f"{ratio:.1f}x" for ratio in ratios
    ]


def draw(path: str, times: dict[tuple, Times], sets: dict[str, list[str]]) -> None:
    """A dot for each image, and a bar to the geometric mean."""
    from matplotlib.figure import Figure

    contenders = [
        ("detect_segments, 2 threads", 2, "detect", "C0"),
        ("detect_segments, 1 thread", 1, "detect", "C0"),
        ("generate, 2 threads", 2, "generate", "C0"),
        *((peer, 2, peer, "0.5") for peer in reversed(PEERS)),
    ]
    figure = Figure(figsize=(10, 2.8), layout="constrained")
    panels = figure.subplots(1, len(sets), sharex=True, sharey=True)
    for axes, (title, names) in zip(panels, sets.items(), strict=True):
        for row, (_, threads, key, colour) in enumerate(contenders):
            each = [times["cpu", threads][name] for name in names]
            ratios = [t["OpenCV LSD"] / t[key] for t in each]
            axes.barh(row, geometric_mean(ratios), 0.6, color=colour, alpha=0.45)
            axes.plot(ratios, [row] * len(ratios), ".", color=colour, markersize=4)
            axes.text(max(ratios) + 0.7, row, f"{geometric_mean(ratios):.1f}", va="center")
        axes.set_title(f"{title} ({len(names)} images)")
        axes.spines[["top", "right"]].set_visible(False)
    panels[0].set_yticks(range(len(contenders)), [label for label, *_ in contenders])
    panels[0].set(ylim=(len(contenders) - 0.5, -0.5), xlim=(0, 1.1 * panels[0].get_xlim()[1]))
    figure.supxlabel("Times as fast as OpenCV's LSD", fontsize="medium")
    figure.savefig(path, dpi=100)


def main() -> None:
    others = (path for path in sorted(data("photos").iterdir()) if path.suffix in (".jpg", ".png"))
    sets = {
        "york": photographs("york"),
        "photos": {path.stem: ac.read_image(path) for path in others},
        "large": photographs("large"),
    }
    setups = [("cpu", 2), ("cpu", 1)] + ([("cuda", None)] if gpu().backend else [])
    times: dict[tuple, Times] = {setup: {} for setup in setups}
    for images in sets.values():
        for name, image in images.items():  # side by side, so that a busy spell hits all
            peers = {peer: milliseconds(lambda f=f, i=image: f(i), 3) for peer, f in PEERS.items()}
            for device, threads in setups:
                ac.set_threads(threads)
                times[device, threads][name] = stages(image, device) | peers
    for (device, threads), t in times.items():
        rows = []
        for title, images in sets.items():
            worst = min(images, key=lambda n, t=t: t[n]["OpenCV LSD"] / t[n]["detect"])
            rows += [summary(title, [t[n] for n in images]), summary(f"worst: {worst}", [t[worst]])]
        rows += [summary(f"{n}, {i.size / 1e6:.0f} MP", [t[n]]) for n, i in sets["large"].items()]
        ratios = [*(f"detect vs {peer}" for peer in PEERS), "generate vs LSD"]
        where = f"CPU, {threads} thread(s)" if device == "cpu" else gpu().description
        show(f"Milliseconds on {where}", ["", *next(iter(t.values())), *ratios], rows)
    for path in sys.argv[1:]:
        draw(path, times, {title: list(images) for title, images in sets.items()})


if __name__ == "__main__":
    main()
