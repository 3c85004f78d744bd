import naive
import numpy as np
import pytest

import gpu_acontrario as ac

LINE = [[0, 0, 100, 0]]


def test_coverage_matches_the_definition():
    rng = np.random.default_rng(0)
    reference = rng.uniform(0, 60, (30, 4))
    found = reference[:20] + rng.normal(0, 2, (20, 4))
    precision, recall = naive.coverage(found, reference)
    f = 2 * precision * recall / (precision + recall)
    assert ac.compare_segments(found, reference) == pytest.approx((precision, recall, f))


@pytest.mark.parametrize(
    ("found", "coverage", "wholeness"),
    [
        ([[100, 1, 0, 1]], (1, 1), (1, 1)),
        ([[0, 3, 100, 3]], (0, 0), (0, 0)),
        ([[0, 0, 40, 0]], (1, 0.41), (0, 0)),
        ([[0, 0, 60, 0], [60, 0, 100, 0]], (1, 1), (0.6, 1)),
        ([[0, 0, 100, 0], [50, -50, 50, 50]], (0.5, 1), (0.5, 1)),
        ([[5, 5, 5, 5]], (0, 0), (0, 0)),
        ([], (0, 0), (0, 0)),
    ],
)
def test_simple_cases(found, coverage, wholeness):
    assert ac.compare_segments(found, LINE)[:2] == pytest.approx(coverage)
    assert ac.compare_segments(found, LINE, measure="wholeness")[:2] == pytest.approx(wholeness)


def test_distance_widens_the_match():
    assert ac.compare_segments([[0, 3, 100, 3]], LINE, distance=4).f == 1


@pytest.mark.parametrize("found", [[[0, 0, np.nan, 1]], [[0, 0, 1]], [[0, 0, 9e8, 0]]])
def test_bad_segments_are_named(found):
    with pytest.raises(ValueError, match=r"^found "):
        ac.compare_segments(found, LINE)
