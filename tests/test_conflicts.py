"""Exclusion across detectors."""

import dataclasses

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

import gpu_acontrario as ac


def photographed(inside, blur=1, noise=3):
    levels = gaussian_filter(60 + 120 * np.clip(inside, 0, 1), blur)
    return np.random.default_rng(0).normal(levels, noise).clip(0, 255).astype(np.uint8)


def shape(sides, radius, **quality):
    """A regular polygon, or with no sides a disc."""
    half = int(1.5 * radius) + 15
    y, x = np.mgrid[-half:half, -half:half]
    turns = 0.3 + np.linspace(0, 2 * np.pi, sides or 360, endpoint=False)
    return photographed(
        radius - np.max([x * np.cos(a) + y * np.sin(a) for a in turns], 0), **quality
    )


def resolved(image, **options):
    return ac.resolve_conflicts(ac.detect_segments(image), ac.detect_boundaries(image), **options)


@pytest.mark.parametrize("radius", [10, 25, 80])
@pytest.mark.parametrize("quality", [{"blur": 0, "noise": 0}, {}])
def test_the_chords_of_a_disc_yield_to_its_boundary(radius, quality):
    image = shape(0, radius, **quality)
    segments, boundaries = resolved(image)
    assert len(ac.detect_segments(image)) >= 6
    assert (len(segments), len(boundaries)) == (0, 1)


@pytest.mark.parametrize(("sides", "radius"), [(4, 25), (4, 80), (6, 40), (8, 60)])
def test_the_boundary_of_a_polygon_yields_to_its_sides(sides, radius):
    assert [len(found) for found in resolved(shape(sides, radius))] == [sides, 0]


def test_a_stadium_keeps_its_two_sides_and_its_outline(device):
    y, x = np.mgrid[-45:45, -100:100]
    image = photographed(30 - np.hypot(np.maximum(abs(x) - 55, 0), y))
    segments, boundaries = resolved(image, device=device)
    assert len(boundaries) == 1
    assert len(segments) == 2
    assert (segments.length > 100).all()


@pytest.mark.parametrize("detect", [ac.detect_boundaries, ac.detect_edges, ac.detect_continuations])
def test_the_tangents_of_an_oval_yield_to_any_curve(detect):
    y, x = np.mgrid[-80:80, -110:110]
    image = photographed(60 - np.hypot(x / 1.5, y))
    tangents = ac.detect_alignments(image)
    left, curves = ac.resolve_conflicts(tangents, detect(image))
    assert len(tangents) >= 6
    assert len(left) == 0
    assert curves.length.sum() > 400


def lines(endpoints, log10_nfa):
    """Alignments with 10 decades of tests."""
    ones = np.ones(len(log10_nfa))
    columns = np.array(log10_nfa, float), np.array(endpoints, float), ones, ones, ones
    return ac.Alignments(*columns, (100, 300), 1.0, 10.0)


@pytest.mark.parametrize(("overlap", "stays"), [(40, True), (54, True), (62, False), (100, False)])
def test_a_line_loses_its_evidence_in_proportion(overlap, stays):
    # The weak line needs 10.3 of its 25 decades: 41.2 of its 100 pixels. A claim reaches 2 further.
    weak, strong = lines([[100, 50, 200, 50]], [-15]), lines([[0, 51, 100 + overlap, 51]], [-90])
    assert [len(found) for found in ac.resolve_conflicts(weak, strong)] == [stays, 1]
    assert [len(found) for found in ac.resolve_conflicts(strong, weak)] == [1, stays]


@pytest.mark.parametrize("other", [[200, 50, 100, 50], [150, 0, 150, 99], [100, 55, 200, 55]])
def test_lines_that_are_opposed_or_cross_or_lie_apart_do_not_compete(other):
    found = ac.resolve_conflicts(lines([[100, 50, 200, 50]], [-1]), lines([other], [-90]))
    assert [len(result) for result in found] == [1, 1]


def test_rows_of_one_result_do_not_compete_and_epsilon_is_shared():
    same = lines([[100, 50, 200, 50]] * 3, [-30, -0.2, -20])
    assert ac.resolve_conflicts(same, same[:0])[0].log10_nfa.tolist() == [-30, -20]
    assert len(ac.resolve_conflicts(same, same[:0], epsilon=2)[0]) == 3
    assert [len(found) for found in ac.resolve_conflicts(same[:0], same[:0])] == [0, 0]


def test_results_stay_on_the_gpu(cuda):
    image = shape(4, 25)
    segments, boundaries = resolved(cuda.asarray(image))
    assert len(boundaries) == 0
    np.testing.assert_array_equal(segments.endpoints.get(), resolved(image)[0].endpoints)


def test_bad_arguments_are_named():
    one = lines([[0, 0, 9, 9]], [-5])
    with pytest.raises(TypeError, match="two results or more"):
        ac.resolve_conflicts(one)
    with pytest.raises(TypeError, match="got list"):
        ac.resolve_conflicts([one, one])
    with pytest.raises(ValueError, match="one image"):
        ac.resolve_conflicts(one, dataclasses.replace(one, image_shape=(5, 5)))
    with pytest.raises(ValueError, match="epsilon"):
        ac.resolve_conflicts(one, one, epsilon=0)


def test_chords_yield_though_blur_makes_each_more_meaningful_than_the_boundary():
    image = shape(0, 25, blur=4, noise=0)
    assert ac.detect_segments(image).log10_nfa[0] < ac.detect_boundaries(image).log10_nfa[0]
    assert [len(found) for found in resolved(image)] == [0, 1]
