"""Images that are read and written in chunks, and their place on the map."""

import json
import sys
from pathlib import Path

import cv2
import dask
import dask.array as da
import numpy as np
import pytest
import tifffile
import zarr
from command_line import box, contents
from data_folder import data_path
from imagecodecs import lerc_encode

import gpu_acontrario as ac
from gpu_acontrario.io import lazy, stores

RGB = np.random.default_rng(0).integers(256, size=(70, 101, 3), dtype=np.uint8)
GREY = RGB[..., 0].copy()


@pytest.fixture(autouse=True)
def _small_chunks(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(lazy, "CHUNK_SIDE", 40)


def assert_same(found, expected):
    assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
    hidden = np.ma.getmaskarray(expected)
    assert np.array_equal(np.ma.getmaskarray(found), hidden)
    assert np.array_equal(np.ma.getdata(found)[~hidden], np.ma.getdata(expected)[~hidden])


def assert_opens_as_it_reads(path, **options):
    for color in False, True:
        opened = ac.open_image(path, color=color, **options)
        expected = ac.read_image(path, color=color, **options)
        assert (opened.shape, opened.dtype) == (expected.shape, expected.dtype)
        assert_same(opened.compute(), expected)
    return opened


def white_ink_but_for_a_corner():
    rgba = np.dstack([np.full_like(RGB, 255), GREY])
    rgba[-3:, -3:] = 0, 0, 0, 255
    return rgba


TIFFS = {
    "raw": (GREY, {}),
    "big-endian": (GREY * np.uint16(200), {"byteorder": ">"}),
    "tiles": (RGB, {"tile": (16, 32), "compression": "zlib", "predictor": True, "bigtiff": True}),
    "raw tiles": (GREY, {"tile": (32, 16)}),
    "strips": (RGB, {"rowsperstrip": 3, "compression": "lzw"}),
    "jpeg": (RGB, {"tile": (16, 16), "compression": "jpeg"}),
    "planes": (np.moveaxis(RGB, 2, 0), {"photometric": "rgb", "tile": (16, 16)}),
    "raw planes": (np.moveaxis(RGB, 2, 0), {"photometric": "rgb"}),
    "bits": (GREY > 99, {"rowsperstrip": 8}),
    "min-is-white": (GREY, {"photometric": "miniswhite"}),
    "no-data": (GREY, {"extratags": [(42113, "s", 0, str(GREY[0, 0]))], "tile": (16, 16)}),
    "NaN": (np.where(GREY > 254, np.nan, GREY).astype(np.float32), {}),
    "white ink": (np.dstack([np.full_like(RGB, 255), GREY]), {"tile": (16, 16)}),
    "ink that is dark in one chunk": (white_ink_but_for_a_corner(), {}),
    **{f"orientation {i}": (RGB, {"extratags": [(274, "H", 1, i)]}) for i in range(2, 9)},
}


@pytest.mark.parametrize("kind", TIFFS)
def test_a_tiff_opens_with_the_pixels_that_it_reads(kind):
    samples, options = TIFFS[kind]
    tifffile.imwrite("a.tif", samples, **options)
    assert assert_opens_as_it_reads("a.tif").npartitions > 2


def test_masks_pages_and_sparse_tiles():
    with tifffile.TiffWriter("a.tif") as tiff:
        tiff.write(GREY[::-1])
        tiles = (None if i % 3 else np.full((16, 16), i, np.uint8) for i in range(35))
        tiff.write(tiles, shape=GREY.shape, dtype=np.uint8, tile=(16, 16))
        tiff.write(GREY > 9, subfiletype=4, photometric="mask", tile=(32, 32))
    assert np.ma.is_masked(assert_opens_as_it_reads("a.tif", page=1).compute())
    with pytest.warns(UserWarning, match="2 pages"):
        assert_same(ac.open_image("a.tif").compute(), GREY[::-1])


LEAST = np.finfo(np.float32).min


def test_missing_tiles_are_no_data_with_gdals_marker_for_floats():
    tiles = iter([np.ones((16, 16), np.float32), None])
    marker = [(42113, "s", 0, repr(float(LEAST)))]
    tifffile.imwrite("a.tif", tiles, shape=(16, 32), dtype="f4", tile=(16, 16), extratags=marker)
    assert_opens_as_it_reads("a.tif")
    assert np.array_equal(ac.read_image("a.tif").mask, np.indices((16, 32))[1] >= 16)


def test_lerc_keeps_its_holes():
    valid = GREY[:16, :32] > 20
    image = np.ma.masked_where(~valid, GREY[:16, :32].astype(np.float32))
    halves = np.s_[:, :16], np.s_[:, 16:]
    tiles = (lerc_encode(image.data[half].copy(), masks=valid[half].copy()) for half in halves)
    tifffile.imwrite("a.tif", tiles, shape=(16, 32), dtype="f4", tile=(16, 16), compression="lerc")
    assert_opens_as_it_reads("a.tif")
    assert_same(ac.read_image("a.tif"), image)


@pytest.mark.parametrize("extras", [["unassalpha"], ["unspecified", "unassalpha"]])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])  # GDAL's opaque is often 255 in both
def test_the_alpha_of_a_geotiff_is_no_data(extras, dtype):
    hidden = GREY < 20
    samples = np.dstack([RGB, *[GREY] * (len(extras) - 1), ~hidden * 255]).astype(dtype)
    tags = [(tag, "d", len(values), values) for tag, values in SCALED.items()]
    tifffile.imwrite("a.tif", samples, photometric="rgb", extrasamples=extras, extratags=tags)
    expected = np.ma.masked_where(np.dstack([hidden] * 3), RGB.astype(dtype))
    assert_same(assert_opens_as_it_reads("a.tif").compute(), expected)


def test_sample_tiffs_open_as_they_read(monkeypatch):
    monkeypatch.setattr(lazy, "CHUNK_SIDE", 200)
    paths = list(data_path("formats").glob("*tiff/*.tif*"))
    assert paths
    for path in paths:
        assert_opens_as_it_reads(path, page=0)


def test_other_formats_open_too():
    ac.write_image("a.png", RGB)
    assert_opens_as_it_reads("a.png")


def test_a_tiff_too_large_to_read_opens():
    tiles = iter([np.ones((1024, 1024), np.uint8), *[None] * (40 * 40 - 1)])
    tifffile.imwrite("a.tif", tiles, shape=(40_000, 40_000), dtype=np.uint8, tile=(1024, 1024))
    assert not ac.open_image("a.tif")[-5:, -5:].compute().any()
    with pytest.raises(ValueError, match=r"limit.*in chunks"):
        ac.read_image("a.tif")


@pytest.mark.parametrize("options", [{}, {"tile": (16, 16)}])
def test_a_truncated_tiff_is_refused_on_opening(options):
    tifffile.imwrite("a.tif", GREY, **options)
    Path("a.tif").write_bytes(Path("a.tif").read_bytes()[:-900])
    with pytest.raises(ValueError, match=r"'a\.tif'.*truncated"):
        ac.open_image("a.tif")


def test_a_replaced_file_is_another_array():
    ac.write_image("a.tif", GREY)
    first = ac.open_image("a.tif")
    ac.write_image("a.tif", RGB)
    assert ac.open_image("a.tif").name != first.name


PLANES = np.moveaxis(RGB, 2, 0)
SEVEN_HIDDEN = np.ma.masked_equal(np.dstack([GREY] * 3), 7)
ZARR_2 = {"zarr_format": 2, "fill_value": 7}
ZARRS = {
    "channels last": (RGB, {}, RGB),
    "bands": (np.concatenate([PLANES, PLANES[:1]]), {"zarr_format": 2}, RGB),
    "named bands": (PLANES[None, :, None], {"dimension_names": [*"tczyx"]}, RGB),
    "stack": (PLANES, {"dimension_names": [*"zyx"]}, np.dstack([GREY] * 3)),
    "bool": (GREY > 9, {}, np.dstack([(GREY > 9) * np.uint8(255)] * 3)),
    "no-data": (GREY, {"attributes": {"nodata": 7}}, SEVEN_HIDDEN),
    "xarray's floats": (
        GREY * 1.0,
        {"attributes": {"_FillValue": "AAAAAAAAHEA="}},
        SEVEN_HIDDEN * 1.0,
    ),
    "xarray's Zarr 2": (
        GREY,
        ZARR_2 | {"attributes": {"_ARRAY_DIMENSIONS": [*"yx"]}},
        SEVEN_HIDDEN,
    ),
    "an ordinary fill value": (GREY, ZARR_2, SEVEN_HIDDEN.data),
}


@pytest.mark.parametrize("kind", ZARRS)
def test_zarr_layouts(kind):
    data, options, expected = ZARRS[kind]
    zarr.create_array("a.zarr", data=data, chunks=(16,) * data.ndim, **options)
    assert_same(assert_opens_as_it_reads("a.zarr", page=0).compute(), expected)


def test_zarr_groups():
    group = zarr.create_group("a.zarr")
    group["x"], group["fine"] = np.arange(101), GREY
    assert_same(ac.read_image("a.zarr"), GREY)
    group["coarse"] = GREY[::2, ::2]
    with pytest.raises(ValueError, match=r"group of 2 images; name one, as in 'a\.zarr.coarse'"):
        ac.read_image("a.zarr")
    assert_same(ac.read_image("a.zarr/coarse"), GREY[::2, ::2])
    group.attrs["ome"] = {"multiscales": [{"axes": [*"yx"], "datasets": [{"path": "fine"}]}]}
    assert_same(ac.read_image("a.zarr"), GREY)
    for path in "a.zarr/x", Path("b.zarr"):
        Path(path).mkdir(exist_ok=True)
        with pytest.raises(ValueError, match=r"no (image|Zarr array)"):
            ac.open_image(path)


def test_nested_zarr_groups():
    root = zarr.create_group("a.zarr", zarr_format=2)
    series = root.create_group("0", attributes={"multiscales": [{"datasets": [{"path": "0"}]}]})
    axes = {"_ARRAY_DIMENSIONS": [*"tczyx"]}
    series.create_array("0", data=GREY[None, None, None], fill_value=7, attributes=axes)
    with pytest.raises(ValueError, match=r"name one, as in 'a\.zarr.0'"):
        ac.read_image("a.zarr")
    root.attrs["bioformats2raw.layout"] = 3
    assert_same(ac.read_image("a.zarr"), GREY)


@pytest.mark.parametrize("name", ["b.tif", "b.zarr", "b.png"])
@pytest.mark.parametrize("chunks", [(32, 32), ((1, 50, 19), (60, 41)), (-1, -1)])
@pytest.mark.parametrize(
    ("image", "depth"), [(RGB, None), (GREY / 255, None), (GREY / 255, 16)], ids=["rgb", "f", "16"]
)
def test_a_dask_array_is_written_as_its_pixels_would_be(name, chunks, image, depth):
    plain = "a.png" if name == "b.png" else "a.tif"
    ac.write_image(plain, image, depth=depth)
    ac.write_image(name, da.from_array(image, (*chunks, 1)[: image.ndim]), depth=depth)
    assert_same(ac.read_image(name, color=True), ac.read_image(plain, color=True))
    assert {path.name for path in Path().iterdir()} == {plain, name}


@pytest.mark.parametrize("name", ["a.tif", "a.zarr"])
def test_no_data_is_written_and_a_file_can_replace_its_source(name):
    image = np.ma.masked_less(GREY, 5).astype(np.float32)
    ac.write_image(name, image)
    ac.write_image(name, ac.open_image(name)[::-1])
    assert_same(ac.read_image(name), image[::-1])
    ac.write_image(name, da.from_array(image, (30, 7), asarray=False))
    assert_same(ac.read_image(name), image)


@pytest.mark.parametrize("name", ["a.tif", "a.zarr"])
@pytest.mark.parametrize("error", [KeyboardInterrupt, OSError])
def test_a_failed_write_leaves_all_as_it_was(name, error):
    def spoil(block, block_id=None):
        if block_id == (1, 1):
            raise error
        return block

    image = da.from_array(GREY, 32).map_blocks(spoil, meta=GREY[:0, :0])
    for _ in "new", "existing":
        before = contents()
        with pytest.raises(error), dask.config.set(scheduler="sync"):
            ac.write_image(name, image)
        assert contents() == before
        ac.write_image(name, RGB)


def test_a_bigtiff_is_written_in_tiles_that_other_readers_take(monkeypatch):
    for limit, is_big in (2**32, False), (1000, True):
        monkeypatch.setattr(stores, "_CLASSIC_TIFF_BYTES", limit)
        ac.write_image("a.tif", da.from_array(RGB, (32, 64, 3)))
        with tifffile.TiffFile("a.tif") as tiff:
            assert (tiff.is_bigtiff, tiff.pages.first.tile) == (is_big, (32, 64))
        assert np.array_equal(cv2.imread("a.tif")[..., ::-1], RGB)


def test_only_a_zarr_array_is_replaced():
    zarr.create_group("group.zarr")["0"] = GREY
    ac.write_image("notes.zarr", GREY)
    Path("notes.zarr/notes.txt").write_text("mine")
    ac.write_image("deep.zarr", GREY)
    ac.write_image("deep.zarr/c/photo.png", GREY)
    Path("file.zarr").write_text("mine")
    before = contents()
    for name in "group.zarr", "notes.zarr", "deep.zarr", "file.zarr":
        with pytest.raises(OSError, match=name):
            ac.write_image(name, RGB)
    assert contents() == before


def test_a_format_that_is_too_small_is_refused_before_computing():
    with pytest.raises(ValueError, match="TIFF or Zarr"):
        ac.write_image("a.png", da.zeros((40_000, 40_000)))


def test_without_the_extra_tiffs_work_and_the_rest_says_what_to_install(monkeypatch):
    ac.write_image("a.zarr", GREY)
    for module in "zarr", "dask", "dask.array":
        monkeypatch.setitem(sys.modules, module, None)
    ac.write_image("a.tif", GREY)
    assert_same(ac.read_image("a.tif"), GREY)
    for call in (
        (ac.open_image, "a.tif"),
        (ac.read_image, "a.zarr"),
        (ac.write_image, "b.zarr", RGB),
    ):
        with pytest.raises(ImportError, match=r"gpu-acontrario\[dask\]"):
            call[0](*call[1:])


def geotiff(placement, *, point=False, code=32618, orientation=1):
    """Save `box()`, whose corners are at (30, 25) and (110, 75) from that of the image."""
    key = (2048, 2) if code == 4326 else (3072, 1)
    text = "Réseau local|".encode()
    keys = [1, 1, 0, 4, 1024, 0, 1, key[1], 1025, 0, 1, 1 + point, 1026, 34737, len(text), 0]
    tags = [(tag, "d", len(values), values) for tag, values in placement.items()]
    tags += [(34735, "H", 20, [*keys, key[0], 0, 1, code]), (34737, "s", 0, text)]
    tifffile.imwrite("map.tif", box(), extratags=[*tags, (274, "H", 1, orientation)])
    return "map.tif"


SCALED = {33550: [2, 3, 0], 33922: [10, 20, 0, 500_020, 3_999_940, 0]}
TURNED = {34264: [2, 1, 0, 500_000, 1, -3, 0, 4_000_000, *[0] * 7, 1]}
TIED = {33922: [0, 0, 0, 5e5, 4e6, 0, 9, 0, 0, 500_018, 4e6 + 9, 0, 0, 9, 0, 500_009, 4e6 - 27, 0]}


def mapped(path):
    found = ac.detect_segments(ac.read_image(path))
    ac.write_segments("a.geojson", found, georeference=ac.read_georeference(path))
    return json.loads(Path("a.geojson").read_text())


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("point", [False, True])
@pytest.mark.parametrize(("placement", "shear"), [(SCALED, 0), (TURNED, 1), (TIED, 1)])
def test_geojson_lies_on_the_map_and_so_does_a_copy(placement, shear, point, orientation):
    path = geotiff(placement, point=point, orientation=orientation)
    ac.write_image("copy.tif", ac.read_image(path), georeference=ac.read_georeference(path))
    collection = mapped(path)
    assert collection["crs"]["properties"]["name"] == "urn:ogc:def:crs:EPSG::32618"
    lines = np.array([feature["geometry"]["coordinates"] for feature in collection["features"]])
    raster = np.linalg.solve([[2, shear], [shear, -3]], (lines - [5e5, 4e6])[..., None])[..., 0]
    upright = np.ptp(raster[..., 0], axis=1) < 1
    sides = np.sort(raster[upright, 0, 0]), np.sort(raster[~upright, 0, 1])
    assert np.allclose(np.add(sides, point / 2), [[30, 110], [25, 75]], atol=0.2)
    copied = [feature["geometry"]["coordinates"] for feature in mapped("copy.tif")["features"]]
    assert np.allclose(copied, lines, rtol=0, atol=1e-6)


def test_the_coordinate_system_is_named_and_kept():
    assert mapped(geotiff(SCALED, code=4326))["crs"]["properties"]["name"].endswith("CRS84")
    path = geotiff(SCALED, code=32767)
    with pytest.warns(UserWarning, match="no EPSG code"):
        assert mapped(path)["crs"]["properties"]["name"] == "Réseau local"
    ac.write_image("copy.tif", ac.open_image(path), georeference=ac.read_georeference(path))
    with tifffile.TiffFile(path) as original, tifffile.TiffFile("copy.tif") as copy:
        assert copy.geotiff_metadata == original.geotiff_metadata


def zarr_place(path):
    ac.write_image("a.zarr", ac.read_image(path), georeference=ac.read_georeference(path))
    return json.loads(Path("a.zarr/zarr.json").read_text())["attributes"]


@pytest.mark.parametrize(
    ("placement", "options", "transform"),
    [
        (SCALED, {}, [2, 0, 5e5, 0, -3, 4e6]),
        (TIED, {}, [2, 1, 5e5, 1, -3, 4e6]),
        (SCALED, {"point": True}, [2, 0, 5e5 - 1, 0, -3, 4e6 + 1.5]),
        (SCALED, {"orientation": 2}, [-2, 0, 5e5 + 320, 0, -3, 4e6]),
    ],
)
def test_zarr_keeps_the_place_as_geozarr(placement, options, transform):
    attributes = zarr_place(geotiff(placement, **options))
    assert np.allclose(attributes["spatial:transform"], transform, rtol=0, atol=1e-6)
    assert (attributes["proj:code"], len(attributes["zarr_conventions"])) == ("EPSG:32618", 2)


def test_zarr_says_what_it_cannot_keep():
    with pytest.warns(UserWarning, match="no EPSG code"):
        assert "proj:code" not in zarr_place(geotiff(SCALED, code=32767))
    with pytest.warns(UserWarning, match="no place on the map"):
        assert zarr_place(geotiff({33922: TIED[33922][:12]})) == {}


def test_what_cannot_be_put_on_the_map_is_refused():
    ac.write_image("plain.tif", box())
    with pytest.raises(ValueError, match="needs a georeference"):
        mapped("plain.tif")
    for ties in TIED[33922][:12], [*TIED[33922], 9, 9, 0, 5e5, 4e6, 0]:
        with pytest.raises(ValueError, match="gdalwarp"):
            mapped(geotiff({33922: ties}))
    with pytest.raises(ValueError, match=r"for shape \(100, 160\)"):
        ac.write_image("a.tif", GREY, georeference=ac.read_georeference("map.tif"))
    assert {path.name for path in Path().iterdir()} == {"plain.tif", "map.tif"}


def test_curves_and_empty_results_as_geojson():
    where = ac.read_georeference(geotiff(SCALED))
    found = ac.detect_boundaries(box())
    for rows in found, found[:0]:
        ac.write_detections("a.geojson", rows, georeference=where)
        features = json.loads(Path("a.geojson").read_text())["features"]
        for feature, curve in zip(features, rows.curves, strict=True):
            assert np.allclose(feature["geometry"]["coordinates"], where.to_map(curve), rtol=1e-14)
