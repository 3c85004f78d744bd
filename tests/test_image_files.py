"""Image files: what is read, what is written and what is refused."""

import io
import logging
import os
import struct
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import cv2
import imagecodecs
import numpy as np
import pytest
import tifffile
from data_folder import data_path
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageOps

from gpu_acontrario.io.atomic import write_whole
from gpu_acontrario.io.read import read_image
from gpu_acontrario.io.write import check_image_path, encode_image, write_image

BT601 = np.array([0.299, 0.587, 0.114])
SUFFIXES = [".jpg", ".png", ".tif", ".webp", ".bmp", ".ppm", ".gif"]
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX files and limits")


def noise(*shape, dtype=np.uint8):
    rng = np.random.default_rng(0)
    if np.dtype(dtype).kind == "f":
        return rng.random(shape).astype(dtype)
    return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype)


def saved(path, array, **options):
    Image.fromarray(array).save(path, **options)
    return path


def saved_tiff(folder, array, **options):
    tifffile.imwrite(folder / "a.tif", array, **options)
    return folder / "a.tif"


def assert_close(actual, expected, levels):
    assert actual.shape == expected.shape
    assert np.abs(actual.astype(float) - expected).max() <= levels


def assert_refused(path, cause, capfd):
    with pytest.raises((OSError, ValueError), match=cause) as caught:
        read_image(path)
    assert path.name in str(caught.value)
    assert "\n" not in str(caught.value)
    assert capfd.readouterr().err == ""


def run_python(code, *arguments):
    command = [sys.executable, "-W", "error", "-c", code, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


# Reading


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_format_is_told_from_content(tmp_path, suffix):
    path = saved(tmp_path / f"a{suffix}", noise(20, 30, 3))
    with Image.open(path) as reference:
        expected = np.asarray(reference.convert("RGB"))
    path = path.rename(tmp_path / "été à Noël.JPG")

    assert_close(read_image(path, color=True), expected, 0)
    for image in read_image(str(path)), read_image(path, color=True):
        assert type(image) is np.ndarray
        assert image.dtype == np.uint8
        assert image.flags.c_contiguous
        assert image.flags.writeable


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.int16, np.uint32, np.float32, float])
@pytest.mark.parametrize("planar", [False, True])
def test_grey_is_bt601_in_the_files_type(tmp_path, dtype, planar):
    rgb = noise(300, 400, 3, dtype=dtype)
    path = saved_tiff(
        tmp_path,
        np.moveaxis(rgb, 2, 0) if planar else rgb,
        photometric="rgb",
        planarconfig="separate" if planar else "contig",
        byteorder=">",
    )

    assert read_image(path).dtype == dtype
    assert_close(read_image(path), rgb @ BT601, 1e-6 if rgb.dtype.kind == "f" else 0.51)
    assert_array_equal(read_image(path, color=True), rgb, strict=True)


@pytest.mark.parametrize("progressive", [False, True])
def test_grey_jpeg_is_opencvs(tmp_path, progressive):
    path = saved(tmp_path / "a.jpg", noise(50, 70, 3), progressive=progressive)
    assert_close(read_image(path), cv2.imread(str(path), cv2.IMREAD_GRAYSCALE), 1)


def test_12_bit_jpeg_keeps_its_values(tmp_path):
    stored = noise(16, 24, dtype=np.uint16) >> 4
    (tmp_path / "a.jpg").write_bytes(imagecodecs.jpeg8_encode(stored, 100, bitspersample=12))
    assert_close(read_image(tmp_path / "a.jpg"), stored, 2)


@pytest.mark.parametrize(("suffix", "subsampling"), [(".jpg", 0), (".jpg", 2), (".tif", 0)])
def test_cmyk(tmp_path, suffix, subsampling):
    path = tmp_path / f"a{suffix}"
    Image.frombytes("CMYK", (30, 20), noise(20, 30, 4).tobytes()).save(
        path, subsampling=subsampling
    )
    with Image.open(path) as reference:
        assert_close(read_image(path, color=True), np.asarray(reference.convert("RGB")), 2)
        assert_close(read_image(path), np.asarray(reference.convert("L")), 2)


@pytest.mark.parametrize("suffix", [".png", ".tif", ".bmp", ".gif"])
@pytest.mark.parametrize("mode", ["1", "L", "P"])
def test_bilevel_grey_and_palette(tmp_path, suffix, mode):
    image = Image.fromarray(noise(20, 30, 3)).convert(mode)
    image.save(tmp_path / f"a{suffix}")
    expected = np.asarray(image.convert("RGB"))
    assert_array_equal(read_image(tmp_path / f"a{suffix}", color=True), expected, strict=True)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp", ".tif"])
def test_orientation(tmp_path, suffix, orientation):
    exif = Image.Exif()
    exif[274] = orientation
    stored = Image.fromarray(
        read_image(saved(tmp_path / f"a{suffix}", noise(150, 24, 3)), color=True)
    )
    stored.info["exif"] = exif.tobytes()

    image = read_image(saved(tmp_path / f"b{suffix}", noise(150, 24, 3), exif=exif), color=True)

    assert_array_equal(image, np.asarray(ImageOps.exif_transpose(stored)))
    assert image.flags.c_contiguous


def test_jpeg_quirks_that_lose_no_pixel_are_accepted(tmp_path):
    path = saved(tmp_path / "a.jpg", noise(16, 24, 3), exif=b"Exif\0\0II*\0\xff\xff\xff\x7f")
    data, expected = path.read_bytes(), read_image(path)
    for quirky in (
        data + b"trailer",
        data[:-2] + bytes(40) + data[-2:],
        data.replace(b"\xff\xdb", b"\0\0\xff\xdb", 1),
        data.replace(b"\0\x3f\0", b"\0\0\0", 1),  # The scan's spectral range, left unset.
    ):
        path.write_bytes(quirky)
        assert_array_equal(read_image(path), expected)


@pytest.mark.parametrize("bits", [1, 2, 4, 8, 12, 16])
@pytest.mark.parametrize("photometric", ["minisblack", "miniswhite"])
def test_tiff_bit_depths_and_min_is_white(tmp_path, bits, photometric):
    top = 2**bits - 1
    stored = (noise(8, 16, dtype=np.uint16) & top).astype(np.uint8 if bits <= 8 else np.uint16)
    packed = np.packbits((stored[..., None] >> np.arange(bits)[::-1] & 1).astype(bool))
    path = saved_tiff(tmp_path, stored, photometric=photometric, byteorder=">")
    with tifffile.TiffFile(path, mode="r+") as tiff:
        tiff.pages[0].tags["BitsPerSample"].overwrite(bits)
        tiff.pages[0].tags["StripByteCounts"].overwrite(packed.size)
        tiff.filehandle.seek(tiff.pages[0].dataoffsets[0])
        tiff.filehandle.write(packed.tobytes())

    expected = top - stored if photometric == "miniswhite" else stored
    assert_array_equal(read_image(path), expected * max(1, 255 // top), strict=True)


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (b"P1\n3 1\n0 1 0\n", [[255, 0, 255]]),
        (b"P1\n3 1\n010\n", [[255, 0, 255]]),
        (b"P4\n3 1\n\x40", [[255, 0, 255]]),
        (b"P2\n# note\n3 1\n# note\n255\n0 7\n255\n", [[0, 7, 255]]),
        (b"P2\r\n3 1\r\n15\r\n0 1 15", [[0, 17, 255]]),
        (b"P2 1 2 4095 1 4095", [[1], [4095]]),
        (b"P5\n3 1\n255\n\n #", [[10, 32, 35]]),
        (b"P5\n3 1\n255\n\n\n\n\n", [[10, 10, 10]]),
        (b"P5\n3 1\n1\n\0\1\0", [[0, 255, 0]]),
        (b"P5\n2 1\n65535\n\1\2\3\4", [[258, 772]]),
        (b"P3\n1 1\n255\n255 0 0\n", [[76]]),
    ],
)
def test_netpbm(tmp_path, data, expected):
    (tmp_path / "a.pgm").write_bytes(data)
    image = read_image(tmp_path / "a.pgm")
    assert image.tolist() == expected
    assert image.dtype.isnative


@pytest.mark.parametrize("suffix", [".png", ".tif", ".webp"])
@pytest.mark.parametrize("channels", [2, 4])
@pytest.mark.parametrize("ink", [0, 255])
def test_a_drawing_in_the_alpha_channel_shows(tmp_path, suffix, channels, ink):
    drawing = np.full((20, 30, channels), ink, np.uint8)
    drawing[..., -1] = alpha = noise(20, 30)
    path = saved(tmp_path / f"a{suffix}", drawing, lossless=True)
    assert_array_equal(read_image(path), alpha if ink else 255 - alpha)


def test_tiff_extra_channels(tmp_path):
    rgba = noise(20, 30, 4, dtype=np.float32)
    rgb, alpha = rgba[..., :3], rgba[..., 3:]
    on_white = rgb * alpha + 1 - alpha
    for kind, stored, expected in [
        ("unassalpha", rgba, on_white),
        ("assocalpha", np.dstack([rgb * alpha, alpha]), on_white),
        ("unspecified", rgba, rgb),
    ]:
        path = saved_tiff(tmp_path, stored, photometric="rgb", extrasamples=[kind])
        assert_allclose(read_image(path, color=True), expected, atol=1e-6)


@pytest.mark.parametrize(
    ("dtype", "value", "tag"),
    [("u1", 0, "0"), ("i2", -9999, "-9999"), ("f4", -3.4e38, "-3.4e+38"), ("f8", np.nan, None)],
)
def test_no_data_is_masked_and_turned_with_the_picture(tmp_path, dtype, value, tag):
    stored = np.ones((4, 6, 3), dtype)
    stored[0, 1] = value
    tags = [(274, "H", 1, 6)] + ([(42113, "s", 0, tag)] if tag else [])
    path = saved_tiff(tmp_path, stored, photometric="rgb", extratags=tags)

    assert np.argwhere(read_image(path).mask).tolist() == [[1, 3]]
    assert read_image(path, color=True).mask.sum() == 3


def test_one_channel_at_the_no_data_value_is_data(tmp_path):
    red = np.full((4, 6, 3), [9, 0, 0], np.uint8)
    path = saved_tiff(tmp_path, red, extratags=[(42113, "s", 0, "0")])
    assert type(read_image(path)) is np.ndarray


@pytest.mark.parametrize("suffix", [".tif", ".png", ".webp", ".gif"])
def test_several_pages(tmp_path, suffix):
    pages = noise(3, 8, 12)
    rest = [Image.fromarray(page) for page in pages[1:]]
    path = saved(tmp_path / f"a{suffix}", pages[0], append_images=rest, lossless=True)

    with pytest.warns(UserWarning, match="3 pages"):
        assert_array_equal(read_image(path), pages[0])
    for index, page in enumerate(pages):
        assert_array_equal(read_image(path, page=index), page)
    for page in 3, -1, 0.5:
        with pytest.raises(ValueError, match="page must"):
            read_image(path, page=page)


def test_overviews_masks_and_previews_are_not_pages(tmp_path):
    image = noise(16, 16)
    with tifffile.TiffWriter(tmp_path / "a.tif") as tiff:
        tiff.write(image)
        tiff.write(image > 50, subfiletype=4, photometric="mask")
        tiff.write(image[::2, ::2], subfiletype=1)
    saved(tmp_path / "a.mpo", image, save_all=True, append_images=[Image.new("L", (4, 4))])

    assert_array_equal(read_image(tmp_path / "a.tif").mask, image <= 50)
    assert read_image(tmp_path / "a.mpo").shape == image.shape


def test_threads_agree_and_leave_other_libraries_alone(tmp_path):
    paths = [saved(tmp_path / f"a{suffix}", noise(64, 64, 3)) for suffix in SUFFIXES] * 8
    before = Image.MAX_IMAGE_PIXELS, list(logging.getLogger("tifffile").handlers)
    with ThreadPoolExecutor(4) as pool:
        for path, image in zip(paths, pool.map(read_image, paths), strict=True):
            assert_array_equal(image, read_image(path))
    assert before == (Image.MAX_IMAGE_PIXELS, logging.getLogger("tifffile").handlers)


def test_only_the_formats_library_is_imported(tmp_path):
    code = """import sys, gpu_acontrario.io.write, gpu_acontrario.io.read as read
read.read_image(sys.argv[1])
print(sorted({"PIL", "cv2", "imagecodecs", "simplejpeg", "tifffile"} & set(sys.modules)))"""
    assert run_python(code, saved(tmp_path / "a.jpg", noise(8, 8))) == "['simplejpeg']\n"


def test_decoders_do_not_log_to_stderr(tmp_path):
    path = saved_tiff(tmp_path, noise(4, 6), extratags=[(42113, "s", 0, "-9999")])
    run_python("import sys, gpu_acontrario.io.read as r; r.read_image(sys.argv[1])", path)


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".bmp"])
def test_180_megapixels_open_without_a_warning(tmp_path, suffix):
    shape = (12_000, 15_000)
    Image.new("L" if suffix == ".jpg" else "1", shape[::-1]).save(tmp_path / f"a{suffix}")
    assert read_image(tmp_path / f"a{suffix}").shape == shape


# Bad files


def test_what_is_not_an_image_is_refused(tmp_path, capfd):
    path = tmp_path / "a.png"
    assert_refused(path, "No such file", capfd)
    assert_refused(tmp_path, "directory|denied", capfd)
    path.write_bytes(b"")
    assert_refused(path, "is empty", capfd)
    path.write_bytes(b"BMW,Audi,Fiat\n1,2,3\n4,5,6\n")
    assert_refused(path, "not a JPEG", capfd)


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("kept", [0.02, 0.5, 0.98])
def test_truncated_files_are_refused(tmp_path, capfd, suffix, kept):
    path = saved(tmp_path / f"a{suffix}", noise(64, 64, 3))
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    assert_refused(path, "is truncated|is damaged", capfd)


def test_a_tiff_cut_after_its_first_pixels_is_refused(tmp_path, capfd):
    path = saved_tiff(tmp_path, noise(2, 64, 64))
    path.write_bytes(path.read_bytes()[:6000])
    assert_refused(path, "is truncated", capfd)

    path = saved_tiff(tmp_path, noise(8, 8), extratags=[(42113, "s", 0, "0")])
    with tifffile.TiffFile(path, mode="r+") as tiff:
        tiff.pages[0].tags[42113].overwrite("0.000000000000")  # Moves to the end of the file.
    path.write_bytes(path.read_bytes()[:-5])
    assert_refused(path, "is truncated", capfd)


def test_missing_data_in_a_closed_file_is_refused(tmp_path, capfd):
    path = saved(tmp_path / "a.jpg", noise(64, 64, 3))
    path.write_bytes(path.read_bytes()[:1500] + b"\xff\xd9")
    assert_refused(path, "premature end", capfd)

    path = saved(tmp_path / "a.png", noise(64, 64, 3))
    path.write_bytes(path.read_bytes()[:500] + bytes(100) + path.read_bytes()[600:])
    assert_refused(path, "is damaged", capfd)

    path.write_bytes(b"P2\n2 2\n255\n1 2 3")
    assert_refused(path, "is truncated", capfd)


def claiming(folder, suffix, side):
    """Make a small file whose header claims `side` x `side` pixels."""
    path = saved(folder / f"a{suffix}", noise(8, 8, 4 if suffix == ".webp" else 3))
    data = bytearray(path.read_bytes())
    if suffix == ".tif":
        buffer = io.BytesIO(data)
        with tifffile.TiffFile(buffer) as tiff:
            for tag in "ImageWidth", "ImageLength":
                tiff.pages[0].tags[tag].overwrite(side)
        data = buffer.getvalue()
    elif suffix == ".ppm":
        data = data.replace(b"8 8", b"%d %d" % (side, side), 1)
    else:
        offset, size = {
            ".jpg": (data.find(b"\xff\xc0") + 5, struct.pack(">HH", side, side)),
            ".png": (16, struct.pack(">II", side, side)),
            ".bmp": (18, struct.pack("<II", side, side)),
            ".gif": (6, struct.pack("<HH", side, side)),
            ".webp": (24, (side - 1).to_bytes(3, "little") * 2),
        }[suffix]
        data[offset : offset + len(size)] = size
    path.write_bytes(data)
    return path


@pytest.mark.parametrize("suffix", sorted(set(SUFFIXES) - {".gif"}))
def test_a_header_that_claims_more_than_the_file_holds_is_refused(tmp_path, capfd, suffix):
    assert_refused(claiming(tmp_path, suffix, 1000), "Cannot read", capfd)


@pytest.mark.skipif(sys.platform != "linux", reason="needs an address-space limit")
def test_sizes_over_the_limit_are_refused_from_the_header(tmp_path):
    code = """import os, resource, sys
os.environ["OPENBLAS_NUM_THREADS"] = "1"
resource.setrlimit(resource.RLIMIT_AS, (2**31, 2**31))
from gpu_acontrario.io.read import read_image
for path in sys.argv[1:]:
    try:
        read_image(path)
    except ValueError as error:
        print(error)"""
    paths = [claiming(tmp_path, suffix, 2**15 + 1) for suffix in SUFFIXES]
    for path in paths:
        os.truncate(path, 3 * 2**30)  # Sparse, and too long to be read whole.
    assert run_python(code, *paths).count("limit of 2^30 pixels") == len(paths)


# Sample files


def as_another_reader_sees(path):
    """Return RGB in [0, 1], upright and on white, and the tolerance of that reader."""
    if "predictor3" in path.name:  # Pillow lacks float RGB; this is the same drawing.
        return as_another_reader_sees(path.with_name("shapes_uncompressed.tif"))
    if path.suffix == ".png":  # Pillow drops 16-bit colour, OpenCV a grey's transparency.
        stored = cv2.imread(str(path), cv2.IMREAD_UNCHANGED)
        if stored.ndim == 2:
            top = np.iinfo(stored.dtype).max
            data = path.read_bytes()
            if (at := data.find(b"tRNS")) > 0:
                key = int.from_bytes(data[at + 4 : at + 6]) * top // (2 ** data[24] - 1)
                stored = np.where(stored == key, top, stored)
            return np.dstack([stored / top] * 3), 0.51 / top
        top = np.iinfo(stored.dtype).max
        alpha = stored[..., 3:] / top if stored.shape[2] == 4 else 1
        return stored[..., 2::-1] / top * alpha + 1 - alpha, 0.51 / top
    if path.name.startswith(("16bit", "float")) or path.name == "tiff_16bit_RGB.tiff":
        stored = np.atleast_3d(cv2.imread(str(path), cv2.IMREAD_UNCHANGED))[..., ::-1]
        return stored * np.ones(3) / (65535 if stored.dtype == np.uint16 else 1), 1e-7
    with path.open("rb") as file, Image.open(file) as image:
        rgba = np.asarray(ImageOps.exif_transpose(image).convert("RGBA")) / 255
    return rgba[..., :3] * rgba[..., 3:] + 1 - rgba[..., 3:], (
        2.01 if "cmyk" in path.name else 1.01
    ) / 255


@pytest.mark.parametrize("folder", ["exif", "geotiff", "jpeg", "pngsuite", "tiff", "webp"])
def test_sample_files_match_another_reader(folder):
    paths = sorted(data_path(f"formats/{folder}").glob("*.*"))
    assert paths
    for path in paths:
        expected, tolerance = as_another_reader_sees(path)
        page = 0 if "multi" in path.name else None
        rgb, grey = read_image(path, color=True, page=page), read_image(path, page=page)
        top = 1 if rgb.dtype.kind == "f" else np.iinfo(rgb.dtype).max

        assert (rgb.shape, grey.shape) == (expected.shape, expected.shape[:2]), path.name
        assert np.abs(rgb / top - expected).max() <= tolerance, path.name
        # A mean, since a JPEG's luma differs from that of its clipped colours.
        assert np.abs(grey / top - expected @ BT601).mean() <= tolerance + 0.5 / top, path.name
        assert (grey.dtype == np.uint16) == ("16" in path.name), path.name
        assert np.ma.is_masked(grey) == path.name.startswith(("rgb1", "float")), path.name


@pytest.mark.parametrize("name", ["chairs.pgm", "le-piree.pgm", "building.jpg", "camera.png"])
def test_sample_photographs_match_opencv(name):
    path = data_path(f"photos/{name}")
    assert_array_equal(read_image(path), cv2.imread(str(path), cv2.IMREAD_GRAYSCALE), strict=True)


# Writing


@pytest.mark.parametrize(
    ("suffix", "dtype"),
    [(suffix, np.uint8) for suffix in (".png", ".TIF", ".webp", ".bmp", ".ppm")]
    + [(suffix, np.uint16) for suffix in (".PNG", ".tiff", ".ppm")]
    + [(".tif", np.int32), (".tif", np.float32)],
)
@pytest.mark.parametrize("shape", [(9, 14), (9, 14, 3), (3, 4, 3), (1, 1)])
def test_round_trip(tmp_path, suffix, dtype, shape):
    image, path = noise(*shape, dtype=dtype)[::-1], tmp_path / f"é a{suffix}"
    write_image(path, image)
    assert_array_equal(read_image(path, color=image.ndim == 3), image, strict=True)
    assert path.read_bytes() == encode_image(image, suffix[1:])


@pytest.mark.parametrize("suffix", [".png", ".tif", ".webp", ".bmp"])
def test_alpha_is_written(suffix):
    rgba = noise(9, 14, 4) | 1
    assert_array_equal(np.asarray(Image.open(io.BytesIO(encode_image(rgba, suffix)))), rgba)


def test_jpeg_is_written(tmp_path):
    image = np.full((16, 16, 3), [200, 90, 20], np.uint8)
    write_image(tmp_path / "a.JPEG", image)
    assert_close(read_image(tmp_path / "a.JPEG", color=True), image, 2)


@pytest.mark.parametrize(
    ("image", "name", "depth", "expected"),
    [
        ([[-1e-7, 0.25, 1.0]], "a.png", None, np.uint8([[0, 64, 255]])),
        (np.float16([[0, 0.25, 1]]), "a.pgm", 16, np.uint16([[0, 16384, 65535]])),
        ([[-3.0, 0.25, 7.0]], "a.tif", None, np.float32([[-3, 0.25, 7]])),
        ([[False, True]], "a.png", None, np.uint8([[0, 255]])),
        ([[0, 200]], "a.png", None, np.uint8([[0, 200]])),
        ([[0, 300]], "a.png", None, np.uint16([[0, 300]])),
        (np.uint8([[1, 255]]), "a.png", 16, np.uint16([[257, 65535]])),
        (np.uint8([[0, 255]]), "a.tif", 32, np.float32([[0, 1]])),
        (np.array([[257, 65535]], ">u2"), "a.bmp", 8, np.uint8([[1, 255]])),
    ],
)
def test_depths(tmp_path, image, name, depth, expected):
    write_image(tmp_path / name, image, depth=depth)
    assert_array_equal(read_image(tmp_path / name), expected, strict=True)


def test_a_mask_survives_in_a_float_tiff(tmp_path):
    image = np.ma.masked_less(noise(5, 6, dtype=np.float32), 0.5)
    write_image(tmp_path / "a.tif", image)
    assert read_image(tmp_path / "a.tif").tolist() == image.tolist()


def test_gpu_arrays_are_brought_to_the_host():
    class OnDevice:
        __cuda_array_interface__ = None

        def get(self):
            return noise(5, 6)

    assert encode_image(OnDevice(), ".png") == encode_image(noise(5, 6), ".png")


@pytest.mark.parametrize(
    ("image", "name", "depth", "cause"),
    [
        ([[0.0, 255.0]], "a.png", None, r"\[0, 1\]"),
        ([[0.0, np.nan]], "a.png", None, "NaN"),
        ([[1e300]], "a.tif", None, "float32 cannot"),
        ([[2**24 + 1]], "a.tif", 32, "float32 cannot"),
        ([[-1, 3]], "a.png", None, r"\[0, 255\]"),
        ([[0, 300]], "a.png", 8, r"\[0, 255\]"),
        ([[70_000]], "a.png", None, r"\[0, 65535\]"),
        ([[1j]], "a.tif", None, "real numbers"),
        (np.ma.masked_equal([[0, 1]], 0), "a.tif", None, "masked"),
        (noise(2, 2, dtype=np.uint16), "a.jpg", None, "depth=8"),
        (noise(2, 2, 4), "a.jpg", None, "alpha"),
        (noise(2, 2, 3), "a.pgm", None, "colour"),
        (noise(3, 8, 8), "a.png", None, r"\(3, 8, 8\)"),
        (noise(0, 5), "a.png", None, "empty"),
        (noise(1, 16384), "a.webp", None, "16383"),
    ],
)
def test_losing_data_is_refused(tmp_path, image, name, depth, cause):
    with pytest.raises(ValueError, match=cause):
        write_image(tmp_path / name, image, depth=depth)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("name", "depth"), [("a", None), ("a.xyz", None), ("a.png", 32), ("a.jpg", 16), ("a.tif", 12)]
)
def test_a_path_is_checked_without_an_image(tmp_path, name, depth):
    with pytest.raises(ValueError, match=r"extension must|depth must") as early:
        check_image_path(tmp_path / name, depth)
    with pytest.raises(ValueError, match=name) as late:
        write_image(tmp_path / name, noise(2, 2), depth=depth)
    assert str(early.value) == str(late.value)


# Whole or not at all


@pytest.mark.parametrize("failure", [OSError(28, "No space left on device"), KeyboardInterrupt()])
def test_a_failed_write_leaves_the_old_file_alone(tmp_path, monkeypatch, failure):
    def fail(_):
        raise failure

    path = tmp_path / "a"
    path.write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", fail)

    with pytest.raises(type(failure)):
        write_whole(path, b"new")

    assert list(tmp_path.iterdir()) == [path]
    assert path.read_bytes() == b"old"


@pytest.mark.parametrize("name", ["missing/a", "."])
def test_write_errors_name_the_given_path(tmp_path, name):
    with pytest.raises(OSError, match=tmp_path.name) as caught:
        write_whole(tmp_path / name, b"new")
    assert caught.value.filename == str(tmp_path / name)
    assert ".tmp" not in str(caught.value)


@posix_only
def test_permissions_links_and_long_names(tmp_path):
    plain, target, link = tmp_path / "plain", tmp_path / ("a" * 255), tmp_path / "link"
    plain.touch()
    link.symlink_to(target)

    write_whole(link, b"one")
    assert target.stat().st_mode == plain.stat().st_mode

    target.chmod(0o600)
    write_whole(link, b"two")
    assert link.is_symlink()
    assert (target.read_bytes(), target.stat().st_mode & 0o777) == (b"two", 0o600)


@posix_only
def test_pipes_are_written_and_read_in_place(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe.png")
    with ThreadPoolExecutor(1) as pool:
        pool.submit(write_image, pipe, noise(5, 6))
        assert_array_equal(read_image(pipe), noise(5, 6))
    assert pipe.is_fifo()
