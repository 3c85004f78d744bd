"""Greedy exclusion, against rescoring every candidate at every step."""

from typing import NamedTuple

import numpy as np
import pytest

from gpu_acontrario.backend.kernels import helper
from gpu_acontrario.probability import exclusion


class Lists(NamedTuple):
    elements: np.ndarray
    offsets: np.ndarray


@helper
def longest_free_run(lists, i, taken):
    start, stop, first = 0, 0, lists.offsets[i]
    for position in range(lists.offsets[i], lists.offsets[i + 1]):
        if taken[lists.elements[position]]:
            first = position + 1
        elif position + 1 - first > stop - start:
            start, stop = first, position + 1
    return float(start - stop), start, stop


def naive_exclusion(lists, goal, taken):
    while len(lists.offsets) > 1:
        scored = [longest_free_run(lists, i, taken) for i in range(len(lists.offsets) - 1)]
        i = min(range(len(scored)), key=lambda i: scored[i][0])
        score, start, stop = scored[i]
        if score >= goal:
            return
        taken[lists.elements[start:stop]] = True
        yield i, start, stop, score


@pytest.mark.parametrize("count", [0, 1, 120])
def test_exclusion_is_the_greedy_choice(count, monkeypatch):
    monkeypatch.setattr(exclusion, "_BATCH", 7)
    rng = np.random.default_rng(0)
    sizes = rng.integers(0, 25, count)
    lists = Lists(rng.integers(0, 600, sizes.sum()), np.r_[0, sizes.cumsum()])

    pieces = exclusion.exclude(lists, -sizes, -2, np.zeros(600, bool), longest_free_run)

    assert list(zip(*pieces, strict=True)) == list(naive_exclusion(lists, -2, np.zeros(600, bool)))
