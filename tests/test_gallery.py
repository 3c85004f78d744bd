"""The script that redraws the paper's figures."""

import importlib
from pathlib import Path

import numpy as np
import pytest
from command_line import save_box

import gpu_acontrario as ac


@pytest.fixture
def gallery(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "examples")
    return importlib.import_module("gallery")


def test_the_gallery_draws_every_figure(gallery, tmp_path):
    image = save_box(tmp_path / "$box^.png")
    gallery.main([str(image), "-o", str(tmp_path / "out"), "--dpi", "30"])

    pictures = {path.stem: ac.read_image(path) for path in (tmp_path / "out").iterdir()}
    synthetic = "regions", "tails", "point-laws", "strips", "blobs", "conflicts"
    of_the_image = "fields", "reconstructions", "detections", "parallels"
    assert pictures.keys() == {*synthetic, *(f"1-$box^-{name}" for name in of_the_image)}
    assert all(picture.std() > 5 for picture in pictures.values())
    assert ac.read_image(gallery.CAMERA).shape == (512, 512)


def test_the_tails_at_the_observed_count_are_the_papers(gallery):
    curves = dict(gallery.point_figures.figures(seed=3))["tails"].axes[0].lines[:3]
    np.testing.assert_allclose([c.get_ydata()[12] for c in curves], [-9.33216779903, -2, -2])


def test_the_sheet_of_detectors_has_ink_in_both_rows(gallery, tmp_path):
    image = save_box(tmp_path / "box.png")
    importlib.import_module("detectors").main([str(image), "-o", str(tmp_path / "out.png")])
    sheet = ac.read_image(tmp_path / "out.png", color=True).astype(int)
    assert all((row[..., 0] - row[..., 1] > 100).any() for row in np.array_split(sheet, 2))


@pytest.mark.parametrize("seed", range(3))
def test_the_chain_on_blobs_finds_the_row_of_fifteen(gallery, seed):
    figures = gallery.grouping_figures
    _, alike, rows = figures.rows_of_blobs(figures.plate(np.random.default_rng(seed)))
    assert len(rows) == 1
    offsets = alike.centroid[rows.members[0], None] - np.linspace(*figures.ROW, 15)
    assert (abs(offsets).max(axis=2) < 2).sum() >= 13  # one may stray from the mode or the strip


def test_the_chain_on_segments_parts_two_directions(gallery):
    y, x = np.mgrid[:300, :300]
    u, v = x * np.cos(0.4) + y * np.sin(0.4), y * np.cos(0.4) - x * np.sin(0.4)
    segments = ac.detect_segments(np.uint8(200) * ((u % 50 < 30) & (v % 50 < 30)))
    _, groups = gallery.grouping_figures.parallel_groups(segments)
    directions = sorted(np.median(group.angle % np.pi) for group in groups)
    np.testing.assert_allclose(directions, [0.4, 0.4 + np.pi / 2], atol=0.02)
    assert sum(map(len, groups)) > 0.9 * len(segments)
