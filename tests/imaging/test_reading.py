import struct
import zlib
from io import BytesIO

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

from orsis.files.images.reading import (
    count_pages,
    find_images,
    first_in_colour,
    read_only_page,
    read_pages,
    read_picture,
)
from orsis.model.errors import OrsisError
from orsis.model.geometry import Scale
from tests.imaging.encodings import ENCODINGS, saved_as, turned

SCENE = np.random.default_rng(0).normal(120, 25, (56, 72)).clip(0, 255).astype(np.uint8)


def jpeg(**options):
    file = BytesIO()
    Image.fromarray(SCENE).save(file, "JPEG", quality=95, **options)
    return file.getvalue()


def read(tmp_path, data):
    (tmp_path / "a.img").write_bytes(data)
    return read_picture(tmp_path / "a.img")


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_one_scene_gives_the_same_levels_in_every_encoding(encoding, tmp_path):
    picture = read_picture(saved_as(encoding, SCENE, tmp_path))
    assert picture.white == 255
    np.testing.assert_array_equal(picture.pixels, SCENE)


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_a_truncated_file_is_refused_by_name(encoding, tmp_path):
    path = saved_as(encoding, SCENE, tmp_path)
    data = path.read_bytes()
    for length in (0, 5, 20, 100, len(data) // 2, len(data) - 1):
        path.write_bytes(data[:length])
        with pytest.raises(OrsisError, match=path.name):
            list(read_pages(path))


@pytest.mark.parametrize("encoding", ["png", "bmp", "jpeg-lossless", "tiff-tiled", "tiff-palette", "tiff-float"])
def test_damage_gives_a_picture_or_a_named_error(encoding, tmp_path):
    path = saved_as(encoding, SCENE, tmp_path)
    whole, random = path.read_bytes(), np.random.default_rng(1)
    for _ in range(40):
        data = bytearray(whole)
        data[random.integers(200)] = random.integers(256)
        path.write_bytes(data)
        try:
            assert read_picture(path).pixels.ndim == 2
        except OrsisError as error:
            assert path.name in str(error)


@pytest.mark.parametrize("progressive", [False, True])
@pytest.mark.parametrize("ending", [b"", b"\xff\xd9", bytes(3000)], ids=["cut", "closed again", "padded"])
def test_a_jpeg_that_ends_early_is_refused(progressive, ending, tmp_path):
    data = jpeg(progressive=progressive)
    with pytest.raises(OrsisError, match="truncated"):
        read(tmp_path, data[: len(data) * 2 // 3] + ending)


def test_a_jpeg_with_padding_and_a_trailer_is_whole(tmp_path):
    data = jpeg()
    padded = read(tmp_path, data[:-2] + b"\x01" * 40 + data[-2:] + b"the camera's own notes")
    np.testing.assert_array_equal(padded.pixels, read(tmp_path, data).pixels)


def test_a_12_bit_jpeg_keeps_its_depth(tmp_path):
    picture = read(tmp_path, imagecodecs.jpeg8_encode(SCENE.astype(np.uint16) * 16, level=100, bitspersample=12))
    assert picture.bit_depth == 12
    np.testing.assert_allclose(picture.pixels / 16, SCENE, atol=1)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation_is_that_of_a_viewer(orientation, tmp_path):
    data = jpeg(exif=turned(orientation))
    shown = np.array(ImageOps.exif_transpose(Image.open(BytesIO(data))))
    np.testing.assert_allclose(read(tmp_path, data).pixels, shown, atol=1)


@pytest.mark.parametrize("bits", [1, 2, 4])
def test_shallow_levels_reach_white(bits, tmp_path):
    levels = SCENE >> (8 - bits)
    image = Image.fromarray(levels)
    image.putpalette(np.repeat(np.linspace(0, 255, 1 << bits), 3).astype(int).tolist())
    image.save(tmp_path / "a.png", bits=bits)
    np.testing.assert_array_equal(read_picture(tmp_path / "a.png").pixels, levels * (255 // ((1 << bits) - 1)))


def test_a_fax_tiff_is_black_and_white(tmp_path):
    Image.fromarray(SCENE > 120).save(tmp_path / "a.tif", compression="group4")
    np.testing.assert_array_equal(read_picture(tmp_path / "a.tif").pixels, (SCENE > 120) * 255)


def test_a_bmp_with_unusual_masks(tmp_path):
    pixels = struct.pack("<2I", 0xC800C8C8, 0xFF000000)
    header = struct.pack("<IiiHHIIiiII3I", 40, 2, 1, 1, 32, 3, 8, 0, 0, 0, 0, 0xFF000000, 0xFF00, 0xFF)
    assert read(tmp_path, b"BM" + struct.pack("<III", 74, 0, 66) + header + pixels).pixels.tolist() == [[200, 76]]


def test_a_tiff_may_state_its_sensors_depth(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", SCENE.astype(np.uint16) * 3, extratags=[(281, "H", 1, 1023)])
    assert read_picture(tmp_path / "a.tif").bit_depth == 10


def three_pages(path):
    with tifffile.TiffWriter(path) as tiff:
        tiff.write(SCENE)
        tiff.write(SCENE[::8, ::8], subfiletype=1)
        tiff.write(SCENE.T)
        tiff.write(SCENE[:20])


def test_every_page_is_read_and_thumbnails_are_not_pages(tmp_path):
    three_pages(tmp_path / "a.tif")
    pages = [(picture.page, picture.pixels.shape) for picture in read_pages(tmp_path / "a.tif")]
    assert pages == [(0, (56, 72)), (1, (72, 56)), (2, (20, 72))]
    assert count_pages(tmp_path / "a.tif") == 3
    np.testing.assert_array_equal(read_picture(tmp_path / "a.tif", 1).pixels, SCENE.T)
    with pytest.raises(OrsisError, match="no page 3"):
        read_picture(tmp_path / "a.tif", 3)
    with pytest.raises(OrsisError, match="several pages"):
        read_only_page(tmp_path / "a.tif", "split it")


def test_a_tiff_cut_between_its_pages_is_refused_after_the_whole_ones(tmp_path):
    path = tmp_path / "a.tif"
    three_pages(path)
    with tifffile.TiffFile(path) as tiff:
        last = tiff.pages[-1].offset
    path.write_bytes(path.read_bytes()[:last])
    pages = read_pages(path)
    assert [next(pages).page, next(pages).page] == [0, 1]
    with pytest.raises(OrsisError, match="pages are missing"):
        next(pages)
    with pytest.raises(OrsisError, match="pages are missing"):
        read_picture(path, count_pages(path) - 1)


def test_sizes_past_the_limit_are_refused_from_the_header(tmp_path):
    png = bytearray(saved_as("png", SCENE, tmp_path).read_bytes())
    struct.pack_into(">II", png, 16, 60_000, 60_000)
    struct.pack_into(">I", png, 29, zlib.crc32(png[12:29]))
    bmp = bytearray(saved_as("bmp", SCENE, tmp_path).read_bytes())
    struct.pack_into("<ii", bmp, 18, 60_000, 60_000)
    jpg = bytearray(jpeg())
    struct.pack_into(">HH", jpg, jpg.index(b"\xff\xc0") + 5, 60_000, 60_000)
    with tifffile.TiffFile(path := saved_as("tiff", SCENE, tmp_path), mode="r+") as tiff:
        tiff.pages[0].tags["ImageWidth"].overwrite(60_000)
        tiff.pages[0].tags["ImageLength"].overwrite(60_000)
    for data in (png, bmp, jpg, path.read_bytes()):
        with pytest.raises(OrsisError, match="60000×60000 is past the limit"):
            read(tmp_path, data)


def test_the_content_and_not_the_name_gives_the_format(tmp_path):
    path = saved_as("png", SCENE, tmp_path).rename(tmp_path / "окалина 鋼 №1.JPG")
    assert read_picture(path).name == "окалина 鋼 №1.JPG"
    path.write_text("<html>")
    with pytest.raises(OrsisError, match="is not a JPEG, BMP, TIFF or PNG"):
        read_picture(path)


def test_finding_images_skips_what_systems_and_orsis_leave_in_folders(tmp_path):
    wanted = ["a2.PNG", "a10.tif", "Брак/б.JPEG"]
    litter = ["Thumbs.db", "._a2.PNG", "a2.mask.png", "a2.overlay.png", "a2.xml", "__MACOSX/b.png", ".git/c.png"]
    for name in wanted + litter:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    found = find_images([tmp_path, tmp_path / "a10.tif", tmp_path / "missing.png"])
    assert found == [tmp_path / name for name in [*wanted, "missing.png"]]


def test_pages_do_not_count_from_the_end(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.full((8, 8), 99, np.uint8))
    with pytest.raises(OrsisError, match="no page -1"):
        read_picture(tmp_path / "a.tif", -1)


@pytest.mark.parametrize(
    ("description", "scale"),
    [('{"mm_along": 0.5, "mm_across": 2}', Scale(0.5, 2)), ('{"mm_along": 0}', None), ("7", None)],
)
def test_saved_strip_brings_its_scale_unless_another_is_given(description, scale, tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", SCENE, description=description, metadata=None)
    assert read_picture(tmp_path / "a.tif").scale == scale
    assert read_picture(tmp_path / "a.tif", scale=Scale(1, 1)).scale == Scale(1, 1)


@pytest.mark.parametrize("suffix", ["jpg", "png", "bmp", "tif"])
def test_colour_is_told_from_grey_that_is_stored_as_colour(suffix, tmp_path):
    levels, grey, rust = np.dstack([SCENE] * 3), tmp_path / f"grey.{suffix}", tmp_path / f"rust.{suffix}"
    Image.fromarray(levels).save(grey)
    levels[20:32, 20:32] = 170, 105, 75
    Image.fromarray(levels).save(rust)
    assert first_in_colour([tmp_path / "absent.png", grey, rust]) == rust
