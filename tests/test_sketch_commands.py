from pathlib import Path

import numpy as np
import pytest
from command_line import box, command_fixture, contents, save_box  # noqa: F401

import gpu_acontrario as ac


def orange_box():
    image = (box()[:, :, None] * [1.2, 0.7, 0.2]).astype(np.uint8)
    ac.write_image("box.png", image)
    return image


def test_declutter_keeps_colour_unless_told_not_to(acontrario):
    image = orange_box()
    assert acontrario("declutter", "box.png", "-o", "a.tif", "--cell", 8).status == 0
    assert acontrario("declutter", "box.png", "-o", "b.pgm", "--grey").status == 0
    np.testing.assert_array_equal(ac.read_image("a.tif", color=True), ac.declutter(image, cell=8))
    assert abs(ac.read_image("b.pgm") - ac.read_image("box.png").astype(int)).mean() < 2


def test_encode_and_decode_are_those_of_the_library(acontrario):
    data = ac.encode(orange_box(), quality=7)
    done = acontrario("encode", "box.png", "-o", "box.acs", "--quality", 7)
    assert done.messages == [f"Wrote box.acs: {len(data)} bytes."]
    assert Path("box.acs").read_bytes() == data
    assert acontrario("decode", "box.acs", "-o", "new.png").status == 0
    np.testing.assert_allclose(
        ac.read_image("new.png", color=True), 255 * ac.decode(data), atol=0.51
    )


def test_folders_go_there_and_back_and_grey_stays_grey(acontrario):
    save_box("in/a.png"), save_box("in/b.png", left=50)
    assert acontrario("encode", "in", "-o", "coded").status == 0
    assert Path("coded/a.png.acs").read_bytes() == ac.encode(box())
    assert acontrario("decode", "coded", "-o", "out").status == 0
    assert sorted(contents("out")) == ["a.png.acs.png", "b.png.acs.png"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("decode", "cut.acs", "-o", "new.png"), "'cut.acs': the sketch is truncated"),
        (("decode", "box.png", "-o", "new.png"), "'box.png': this is not a sketch"),
        (("encode", "box.png", "-o", "new.png"), ".acs"),
        (("encode", "box.png", "-o", "new.acs", "--quality", 50), "--quality must"),
        (("declutter", "box.png", "-o", "new.png", "--cell", 1), "--cell must"),
        (("declutter", "box.png", "-o", "box.png"), "it is an input"),
    ],
)
def test_faults_get_one_line_and_write_nothing(acontrario, arguments, cause):
    Path("cut.acs").write_bytes(ac.encode(orange_box())[:-9])
    before = contents()
    done = acontrario(*arguments)
    assert done.status != 0
    assert len(done.messages) == 1
    assert cause in done.messages[0]
    assert contents() == before
