"""What other types and layouts cost, against the same picture as uint8 grey."""

import numpy as np
from common import milliseconds, photographs, show

import gpu_acontrario as ac

FORMS = {
    "uint16": lambda a: a.astype(np.uint16) * 257,
    "float32": lambda a: a / np.float32(255),
    "float64": lambda a: a / 255,
    "uint8 RGB": lambda a: np.dstack([a] * 3),
    "Fortran order": np.asfortranarray,
}


def cost(image: np.ndarray, grey: np.ndarray) -> str:
    other, plain = (milliseconds(lambda a=a: ac.detect_segments(a), 9) for a in (image, grey))
    return f"{other / plain:.2f}"


def main() -> None:
    ac.set_threads(2)
    large = photographs("large")
    rows = [[name, *(cost(form(a), a) for a in large.values())] for name, form in FORMS.items()]
    show("Time of detect_segments over that for uint8 grey", ["", *large], rows)


if __name__ == "__main__":
    main()
