"""The compiled spelling of points, against Python's own."""

import numpy as np
import pytest

from gpu_acontrario.io import curve_text as module
from gpu_acontrario.io.curve_text import Wording, curve_text

AWKWARD = [
    *(0.0, -0.0, 1.0, -0.5, 0.0005, 0.0625, 0.1875, 2.5e-4, 1e-4, 9.9999999999e-5, 1e-30),
    *(0.001, 0.01, 0.1, 0.0999999999999, 9.9999999996, 99999.9999999, 123456.0625, 1234.5e3),
    *(999999999.6, 1e9, 1e15, 1e300, np.nan, np.inf),
]


def by_python(curves, number):
    return "".join(
        f"<{i}:" + ";".join(f"{number % x}, {number % y}" for x, y in curve) + ">"
        for i, curve in enumerate(curves)
    )


def wordings_of(curves):
    return [Wording(f"<{i}:", ";", ">") for i in range(len(curves))]


@pytest.mark.parametrize("number", ["%.9g", "%.3f", "%.3g", "%.1f"])
def test_numbers_are_spelled_as_python_does(number):
    rng = np.random.default_rng(0)
    powers = 10.0 ** np.arange(-5, 11)
    ties = rng.integers(0, 10**9, 2000) / 10.0 ** rng.integers(3, 13, 2000)
    ties += 5 / 10.0 ** rng.integers(4, 14, 2000)
    values = [
        *(AWKWARD, powers, np.nextafter(powers, 0), ties, 10 ** rng.uniform(-5, 10, 2000)),
        rng.integers(0, 2**20, 2000) / 2.0 ** rng.integers(0, 20, 2000),
    ]
    curves = [np.array([[7, value]]) for value in np.concatenate(values)]
    curves += [rng.uniform(0, 500, (n, 2)) for n in (0, 1, 50)]

    text = curve_text(curves, wordings_of(curves), number, ", ", ("[", "]"))

    assert text.decode().split(">") == f"[{by_python(curves, number)}]".split(">")


def test_no_curves_give_the_text_around_them():
    assert curve_text([], [], "%.9g", around=("[", "]")) == b"[]"


def test_cuda_spells_alike(cuda):
    curves = [np.array([[0.0625, 12], [1 / 3, 4095.5]])]
    job = module._job(curves, wordings_of(curves), "%.9g", ", ")
    job = job._make([*map(cuda.asarray, job[:4]), *job[4:]])
    expected = by_python(curves, "%.9g").encode()
    out = cuda.xp.zeros(len(expected), np.uint8)

    cuda.launch(module._spell_curve, 1, job, cuda.xp.zeros(1, np.int64), out)

    assert out.get().tobytes() == expected
