import lzma
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scenes import camera, square, to_bytes

import gpu_acontrario as ac
from gpu_acontrario.generative import container
from gpu_acontrario.generative.codec import read_sketch

# Written by the first release, and never to be changed.
KEPT = Path(__file__).parent / "data"
VERSION_1 = (KEPT / "version1.acs").read_bytes()
fuzz = settings(max_examples=300, deadline=None, derandomize=True, database=None)


def sealed(content):
    """Give altered content its right size and checksum."""
    content = content[:5] + struct.pack("<I", len(content) + 4) + content[9:]
    return content + struct.pack("<I", zlib.crc32(content))


def test_a_version_1_file_still_gives_its_picture():
    expected = ac.read_image(KEPT / "version1.png", color=True)
    np.testing.assert_allclose(255 * ac.decode(VERSION_1), expected, atol=0.6)


def test_the_file_is_as_the_manual_says():
    fields = struct.unpack_from("<4sB5I7B", VERSION_1)
    magic, version, size, height, width, m, pieces, channels, cell, position, *steps = fields
    assert (magic, version, size, channels) == (b"\x89ACS", 1, len(VERSION_1), 3)
    filters = [{"id": lzma.FILTER_LZMA2, "dict_size": 1 << 20}]
    planes = iter(lzma.decompress(VERSION_1[32:-4], lzma.FORMAT_RAW, filters=filters))

    def integers(count):
        folded = sum(np.array([next(planes) for _ in range(count)]) << 8 * i for i in range(8))
        return np.where(folded % 2, -(folded + 1) // 2, folded // 2)

    rows, columns = -(-height // cell), -(-width // cell)
    gaps, dx, dy, widths = (integers(m) for _ in range(4))
    t = np.array([integers(pieces) * steps[min(i, 1)] / 4 for i in range(3)])
    tones = np.array([integers(rows * columns).reshape(rows, columns) for _ in range(3)])
    assert next(planes, None) is None
    y, x = np.divmod(gaps.cumsum(), 4 * width // position + 1)
    tones[:, :, 0] = tones[:, :, 0].cumsum(axis=1)
    tones = tones.cumsum(axis=2) * np.reshape([steps[2], steps[3], steps[3]], (3, 1, 1)) / 4
    rgb = np.array([[1, 1, -1], [1, 0, 1], [1, -1, -1]])

    sketch = read_sketch(VERSION_1)
    np.testing.assert_array_equal(
        sketch.endpoints, np.c_[x, y, x + dx, y + dy] * position / 4 - 0.5
    )
    np.testing.assert_allclose(sketch.width, 2.5 * 2 ** (widths / 2))
    np.testing.assert_allclose(sketch.contrast, (rgb @ (4 * t + t * abs(t) / 4)).clip(-255, 255))
    np.testing.assert_allclose(sketch.tones, np.tensordot(rgb, tones, 1).clip(-255, 255))


def test_quality_trades_size_for_fidelity():
    files = [ac.encode(camera(), quality=quality) for quality in range(1, 10)]
    errors = [np.std(255 * ac.decode(data) - camera()) for data in files]
    assert (np.diff([len(data) for data in files]) > 0).all()
    assert errors[::2] == sorted(errors[::2], reverse=True)


def test_decoding_keeps_the_segments():
    new = to_bytes(255 * ac.decode(ac.encode(camera())))
    assert ac.compare_segments(ac.detect_segments(new), ac.detect_segments(camera())).f > 0.9
    assert np.std(new - 255 * ac.declutter(camera())) < 10


def test_edges_between_pixels_stay_where_they_are():
    image = square() // 2 + 50
    assert abs(255 * ac.decode(ac.encode(image)) - image)[64].max() < 40  # of a step of 127


def test_max_pixels_is_the_largest_image_that_is_decoded():
    assert ac.decode(VERSION_1, max_pixels=160 * 180).shape == (160, 180, 3)
    with pytest.raises(ValueError, match="max_pixels"):
        ac.decode(VERSION_1, max_pixels=160 * 180 - 1)


def test_every_truncation_is_named():
    for size in range(1, len(VERSION_1)):
        with pytest.raises(ValueError, match="truncated"):
            ac.decode(VERSION_1[:size])


def test_every_flipped_bit_is_refused():
    for bit in range(8 * len(VERSION_1)):
        data = bytearray(VERSION_1)
        data[bit // 8] ^= 1 << bit % 8
        with pytest.raises(ValueError, match="checksum" if bit >= 8 * 9 else "sketch"):
            ac.decode(data)


def with_size(height, width):
    return sealed(VERSION_1[:9] + struct.pack("<II", height, width) + VERSION_1[17:-4])


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "magic number"),
        (b"\x89PNG\r\n\x1a\n" + bytes(50), "magic number"),
        (b"\x89ACS\x02", "version 2.*Upgrade"),
        (VERSION_1 + b"\n", "checksum"),
        (with_size(2**32 - 1, 2**32 - 1), r"limit of 2\*\*30"),
        (with_size(30_000, 30_000), "30000 x 30000 pixels, and max_pixels"),
        (with_size(9_000, 9_000), "not of the size that its header claims"),
        (with_size(0, 5), "no pixels"),
        ("photo.acs", "read_bytes"),
    ],
    ids=lambda value: value[:12] if isinstance(value, str) else "",
)
def test_refusals_name_their_cause(data, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        ac.decode(data)


def test_a_file_cannot_ask_for_work_out_of_proportion():
    header, m = container.Header(200, 200, 4000, 4000 * 6, 1, 200, 4, 4, 4, 4, 4), 4000
    lists = [np.full(m, value) for value in (0, 190, 190, 12)] + [
        np.ones(6 * m, int),
        np.ones(1, int),
    ]
    with pytest.raises(ValueError, match="damaged"):
        ac.decode(container.pack(header, lists))
    header, lists[1:3], lists[4] = (
        header._replace(n_pieces=m),
        [np.full(m, 30)] * 2,
        np.ones(m, int),
    )
    with pytest.raises(ValueError, match="do not fit"):
        ac.decode(container.pack(header, lists))


def decodes_or_is_refused(data):
    try:
        image = ac.decode(data)
    except ValueError as error:
        assert "sketch" in str(error)  # noqa: PT017 (either outcome is right)
    else:
        assert ((image >= 0) & (image <= 1)).all()


@fuzz
@given(
    st.lists(
        st.tuples(st.integers(9, 60) | st.integers(9, len(VERSION_1) - 5), st.integers(0, 255)),
        max_size=3,
    )
)
def test_fuzzed_bytes_behind_a_right_checksum(changes):
    data = bytearray(VERSION_1[:-4])
    for position, value in changes:
        data[position] = value
    decodes_or_is_refused(sealed(bytes(data)))


@fuzz
@given(
    st.lists(
        st.tuples(
            st.integers(0, 9),
            st.integers(0, 999),
            st.integers(-50, 50) | st.integers(-(2**62), 2**62),
        ),
        max_size=4,
    )
)
def test_fuzzed_numbers_in_a_sound_container(changes):
    header, lists = container.unpack(VERSION_1, 2**20)
    for which, position, value in changes:
        lists[which][position % len(lists[which])] = value
    decodes_or_is_refused(container.pack(header, lists))


@pytest.mark.parametrize("quality", [0, 10, 5.5])
def test_quality_is_checked(quality):
    with pytest.raises(ValueError, match="quality"):
        ac.encode(square(), quality=quality)
