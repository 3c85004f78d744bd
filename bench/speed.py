"""Time each stage beside OpenCV's LSD and EDLines, on the CPU and on a GPU if there is one."""

from collections.abc import Callable

import numpy as np
from common import PEERS, geometric_mean, milliseconds, photographs, show

import gpu_acontrario as ac
from gpu_acontrario.backend.devices import cpu, gpu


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


def main() -> None:
    york, large = photographs("york"), photographs("large")
    setups = [("cpu", 2), ("cpu", 1)] + ([("cuda", None)] if gpu().backend else [])
    times: dict[tuple, dict[str, dict[str, float]]] = {setup: {} for setup in setups}
    for name, image in (york | large).items():  # side by side, so that a busy spell hits all
        peers = {peer: milliseconds(lambda f=f, i=image: f(i), 3) for peer, f in PEERS.items()}
        for device, threads in setups:
            ac.set_threads(threads)
            times[device, threads][name] = stages(image, device) | peers
    for (device, threads), t in times.items():
        rows = [summary("york", [t[n] for n in york]), summary("large", [t[n] for n in large])]
        rows += [summary(f"{n}, {i.size / 1e6:.0f} MP", [t[n]]) for n, i in large.items()]
        ratios = [*(f"detect vs {peer}" for peer in PEERS), "generate vs LSD"]
        where = f"CPU, {threads} thread(s)" if device == "cpu" else gpu().description
        show(f"Milliseconds on {where}", ["", *next(iter(t.values())), *ratios], rows)


if __name__ == "__main__":
    main()
