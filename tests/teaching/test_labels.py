import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from orsis.model.geometry import Box
from orsis.model.sample import LabelKind
from orsis.teaching.importing import read_labelled

VOC = """<?xml version="1.0"?>
<annotation><size><width>100</width><height>50</height></size>
<object><name>задир</name><bndbox><xmin>10</xmin><ymin>5.0</ymin><xmax>30</xmax><ymax>15</ymax></bndbox></object>
</annotation>"""
YOLO = "1 0.2 0.2 0.2 0.2\n"
NAMES = "scale\nзадир\n"
MARKED = [("задир", Box(10, 5, 20, 10))]
STEEL = None


def taught(folder, files, **options):
    """`files` maps a path to its text or its levels, or to `STEEL` for a picture of its own."""
    for seed, (name, content) in enumerate(files.items()):
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str):
            path.write_bytes(content.encode(errors="replace"))
        else:
            steel = np.random.default_rng(seed).integers(90, 140, (50, 100), np.uint8)
            Image.fromarray(steel if content is STEEL else content).save(path)
    return read_labelled([folder], **options)


def marks(labelled):
    assert labelled.failures == ()
    return [(s.class_name, s.outline.box.shifted(*s.origin) if s.outline else None) for s in labelled.samples]


def test_folders_name_the_classes(tmp_path):
    files = {"scale/a.PNG": STEEL, "scale/a.txt": "Exposure: 20", "sound/b.bmp": STEEL, "tear/images/c.tif": STEEL}
    labelled = taught(tmp_path, files, probability=0.8)
    assert marks(labelled) == [("scale", None), ("sound", None), ("tear", None)]
    assert {(sample.kind, sample.probability) for sample in labelled.samples} == {(LabelKind.IMAGE, 0.8)}
    assert marks(read_labelled([tmp_path / "scale", tmp_path / "sound/b.bmp"])) == [("scale", None), ("sound", None)]
    assert marks(read_labelled([tmp_path / "scale"], class_name="pit")) == [("pit", None)]


@pytest.mark.parametrize(
    "files",
    [
        {"scale/a.png": STEEL, "scale/a.XML": VOC},
        {
            "JPEGImages/x/a.png": STEEL,
            "Annotations/x/a.xml": VOC,
            "SegmentationClass/x/a.png": np.zeros((50, 100), np.uint8),
        },
        {"train/images/scale/a.png": STEEL, "train/annotations/a.xml": VOC},
        {"a.png": STEEL, "a.txt": YOLO, "classes.txt": NAMES},
        {"photos/a.png": STEEL, "labels/a.txt": YOLO, "labels/classes.txt": NAMES},
        {"obj_train_data/a.png": STEEL, "obj_train_data/a.txt": YOLO, "obj.names": NAMES, "train.txt": "a.png"},
        {"images/train/a.png": STEEL, "labels/train/a.txt": YOLO, "data.yaml": "names:\n  0: no\n  1: задир"},
        {"val/images/a.b.png": STEEL, "val/labels/a.b.txt": YOLO, "data.yaml": "names: [scale, 'задир']"},
    ],
    ids=lambda files: list(files)[1],
)
def test_every_layout_gives_the_same_box(files, tmp_path):
    assert marks(taught(tmp_path, files)) == MARKED


@pytest.mark.parametrize(
    "row",
    [
        "\ufeff1 0.2 0.2 0.2 0.2\r\n\r\n",
        "1;0,2;0,2;0,2;0,2\r",
        "1\t0,2\t0,2\t0,2\t0,2",
        "1,0.2,0.2,0.2,0.2",
        "1.0  2e-1 .2 0.2 0.2 0.87",
    ],
)
def test_yolo_rows_as_people_and_spreadsheets_save_them(row, tmp_path):
    files = {"a.png": STEEL, "a.txt": row, "classes.txt": "\ufeffscale \r\nзадир\r\n"}
    assert marks(taught(tmp_path, files)) == MARKED


def test_voc_with_a_byte_order_mark_and_decimal_commas(tmp_path):
    text = "\ufeff\n" + VOC.replace("5.0", "5,0").replace("\n", "\r\n")
    assert marks(taught(tmp_path, {"a.png": STEEL, "a.xml": text})) == MARKED


def test_a_yolo_polygon_is_an_outline(tmp_path):
    (sample,) = taught(tmp_path, {"a.png": STEEL, "a.txt": "0 .1 .1 .5 .1 .3 1", "classes.txt": NAMES}).samples
    assert (sample.kind, sample.outline.contour.tolist()) == (LabelKind.OUTLINE, [[10, 5], [50, 5], [30, 49]])


@pytest.mark.parametrize("level", [1, 255])
@pytest.mark.parametrize("name", ["scale/a.mask.png", "scale/masks/a.png"])
def test_each_part_of_a_mask_is_a_sample(name, level, tmp_path):
    mask = np.zeros((50, 100), np.uint8)
    mask[5:15, 10:30] = mask[40:, 90:] = mask[30, 50] = level
    labelled = taught(tmp_path, {"scale/a.png": STEEL, name: mask})
    assert marks(labelled) == [("scale", Box(10, 5, 20, 10)), ("scale", Box(90, 40, 10, 10))]


def test_a_mask_takes_its_class_from_the_box_around_it(tmp_path):
    mask = np.zeros((50, 100), np.uint8)
    mask[7:12, 12:20] = 255
    labelled = taught(tmp_path, {"scale/a.png": STEEL, "scale/a.mask.png": mask, "scale/a.xml": VOC})
    assert marks(labelled) == [("задир", Box(12, 7, 8, 5))]


def test_an_empty_label_is_weakly_sound_except_in_a_class_folder(tmp_path):
    empty = "<annotation/>"
    files = {"set/a.png": STEEL, "set/a.xml": VOC, "set/b.png": STEEL, "set/b.xml": empty}
    labelled = taught(tmp_path, files | {"tear/c.png": STEEL, "tear/c.xml": empty})
    assert marks(labelled) == [*MARKED, ("sound", None), ("tear", None)]
    assert labelled.samples[1].probability == 0.5
    assert "empty" in labelled.notes[0]


def test_a_folder_of_yolo_backgrounds_is_no_class(tmp_path):
    labelled = taught(tmp_path, {"negatives/a.png": STEEL, "negatives/a.txt": "", "classes.txt": NAMES})
    assert marks(labelled) == [("sound", None)]


def test_one_picture_in_two_classes_is_pointed_out(tmp_path):
    same = np.full((9, 9), 100, np.uint8)
    labelled = taught(tmp_path, {"pit/a.png": same, "tear/b.png": same})
    assert marks(labelled) == [("tear", None)]
    assert "same as a.png in the class 'pit'" in labelled.notes[0]


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"x/a.png": "junk"}, "a.png: is not a JPEG"),
        ({"a.png": STEEL}, "a.png: has no class"),
        ({"images/a.png": STEEL}, "a.png: has no class"),
        ({"unknown/a.png": STEEL}, "cannot be taught"),
        ({"x/a.png": STEEL, "x/b.png": STEEL, "x/b.xml": VOC}, "a.png: has no class"),
        ({"x/a.png": STEEL, "x/a.xml": VOC[:90]}, "a.xml: is not well-formed"),
        ({"x/a.png": STEEL, "x/a.xml": VOC.replace("100", "200")}, "made for a picture of 200×50"),
        ({"x/a.png": STEEL, "x/a.xml": VOC.replace("<xmin>10</xmin>", "")}, "object 1: <xmin> is missing"),
        ({"x/a.png": STEEL, "x/a.xml": VOC.replace(">10<", ">110<").replace("30", "130")}, "outside the picture"),
        ({"images/x/a.png": STEEL, "images/y/a.png": STEEL, "annotations/a.xml": VOC}, "a.xml: could belong to"),
        ({"x/a.png": STEEL, "x/a.txt": YOLO}, "no classes.txt"),
        ({"x/a.png": STEEL, "x/a.txt": "\n2 .2 .2 .2 .2", "classes.txt": NAMES}, "line 2: class 2 is not among"),
        ({"x/a.png": STEEL, "x/a.txt": "0 20 10 20 10", "classes.txt": NAMES}, "fractions of the picture"),
        ({"x/a.png": STEEL, "x/a.txt": "0 .2 nan .2 .2", "classes.txt": NAMES}, "'nan' is not a number"),
        ({"x/a.png": STEEL, "x/a.mask.png": np.zeros((5, 5), np.uint8)}, "is 5×5, but its picture is 100×50"),
    ],
)
def test_a_bad_file_is_named_and_the_rest_is_taught(files, cause, tmp_path):
    labelled = taught(tmp_path, files | {"zz/good.png": STEEL})
    (failure,) = labelled.failures
    assert cause in failure
    assert labelled.samples[-1].class_name == "zz"


SCRAPS = st.sampled_from(["", "-", "1e999", "9" * 30, ",", ";", "\n", "<", "&", "[", "nan", "\0"]) | st.text(max_size=4)


@given(st.sampled_from(["a.xml", "a.txt", "data.yaml"]), st.floats(0, 1), st.integers(0, 6), SCRAPS)
def test_any_edit_of_a_label_gives_marks_inside_the_picture_or_a_named_failure(
    tmp_path_factory, name, place, length, scrap
):
    files = {"a.png": STEEL} | ({"a.xml": VOC} if name == "a.xml" else {"a.txt": YOLO, "data.yaml": "names: [a, b]"})
    start = round(place * len(files[name]))
    files[name] = files[name][:start] + scrap + files[name][start + length :]
    folder = tmp_path_factory.mktemp("labels")
    labelled = taught(folder, files)
    assert labelled.samples or str(folder) in labelled.failures[0]
    for sample in labelled.samples:
        assert sample.outline is None or sample.outline.box.intersection(sample.picture.box) == sample.outline.box
