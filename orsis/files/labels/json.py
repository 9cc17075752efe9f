"""Labels in JSON: COCO, labelme and Label Studio."""

import base64
import json
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
from numpy.typing import NDArray

from orsis.files.images.formats import decode_png, png_header
from orsis.files.images.reading import IMAGE_SUFFIXES
from orsis.files.labels import marks
from orsis.files.labels.marks import ImageLabel, LabelMark, number, numbers
from orsis.model.errors import OrsisError
from orsis.model.geometry import Box, Outline
from orsis.model.sample import LabelKind

COCO = "COCO"
LABELME = "labelme"
LABEL_STUDIO = "Label Studio"

EXPORT_KEY = "orsis"
"""Under it, an export of ORSIS keeps what COCO has no field for."""

_TASK_FIELDS = ("id", "annotator", "annotation_id", "created_at", "updated_at", "lead_time", "agreement")
_CHOICE_FIELDS = ("choice", "choices", "label", "labels", "class", "defect")

Fields = Mapping[str, Any]


def read_json(path: Path) -> list[ImageLabel] | None:
    """None for JSON of another kind."""
    try:
        content = json.loads(marks.read_bytes(path))
    except UnicodeDecodeError as error:
        raise OrsisError("is not UTF-8 text: save it as UTF-8") from error
    except json.JSONDecodeError as error:
        raise OrsisError(f"is not well-formed JSON: {error}") from error
    match content:
        case {"annotations": [{"segments_info": _}, *_]}:
            raise OrsisError("is COCO's panoptic form, which is not read: export instances")
        case {"images": list(), "annotations": list(), "categories": list()}:
            return _coco_labels(path, content)
        case {"images": list(), "categories": list()} | {"images": list(), "annotations": [{"caption": _}, *_]}:
            return []
        case {"shapes": list()}:
            size = content.get("imageWidth"), content.get("imageHeight")
            return [ImageLabel(path, LABELME, partial(_labelme_marks, content), size=size)]
        case {"data": dict(), "annotations": list()}:
            return [label_studio_label(path, content)]
        case [{"data": dict()} | {"annotation_id": _} | {"annotator": _}, *_]:
            return [label_studio_label(path, task) for task in content]
    return None


def _name(value: object) -> str:
    if not isinstance(value, str | int) or not str(value).strip():
        raise OrsisError(f"a class has no name, but {json.dumps(value)[:40]}")
    return str(value)


def _coco_labels(path: Path, content: Fields) -> list[ImageLabel]:
    names = {str(category["id"]): _name(category["name"]) for category in content["categories"]}
    by_image = defaultdict(list)
    for annotation in content["annotations"]:
        by_image[str(annotation["image_id"])].append(annotation)
    ids = [str(image["id"]) for image in content["images"]]
    if len(set(ids)) < len(ids):
        raise OrsisError("gives one id to several images, so their annotations cannot be told apart")
    if stray := by_image.keys() - ids:
        raise OrsisError(f"has annotations for the image id {min(stray)}, which its images do not list")

    def label(image: Fields) -> ImageLabel:
        name, annotations = str(image["file_name"]), by_image[str(image["id"])]
        return ImageLabel(
            path,
            COCO,
            lambda frame: marks.each_mark(annotations, f"{name}, annotation", partial(_coco_marks, names, frame)),
            name,
            (image.get("width"), image.get("height")),
            exported=(content.get(EXPORT_KEY), image[EXPORT_KEY]) if EXPORT_KEY in image else None,
        )

    return [label(image) for image in content["images"]]


def _coco_marks(names: Mapping[str, str], frame: Box, annotation: Fields) -> list[LabelMark]:
    if (name := names.get(str(annotation["category_id"]))) is None:
        raise OrsisError(f"the category {annotation['category_id']} is not among its categories")
    shape = annotation.get("segmentation")
    if EXPORT_KEY in annotation and shape:  # exactly these pixels, whatever their shape
        outline = Outline.through(np.rint(marks.pairs(shape[0])).astype(np.int32))
        return [LabelMark(outline, LabelKind.OUTLINE, name, exported=annotation[EXPORT_KEY])]
    if isinstance(shape, dict):
        height, width = shape["size"]
        marks.check_size(width, height, frame)
        runs = _coco_runs(shape["counts"]) if isinstance(shape["counts"], str) else shape["counts"]
        found = marks.region(marks.from_runs(runs, frame.width, frame.height).T, name)
    else:
        rings = [shape] if shape and not isinstance(shape[0], list) else shape or []
        found = [marks.polygon(ring, frame, name) for ring in rings if len(ring) >= 6]
    if not found and annotation.get("bbox"):
        x, y, width, height = map(number, annotation["bbox"])
        degrees = number((annotation.get("attributes") or {}).get("rotation") or 0)
        found = [marks.turned_box([x, y, x + width, y + height], degrees, frame, name)]
    found = [replace(mark, exported=annotation.get(EXPORT_KEY)) for mark in found or [marks.whole_image(name)]]
    return marks.scored(found, annotation.get("score"))


def _coco_runs(text: str) -> list[int]:
    """Five bits a letter, lowest first. From the fourth on, a run is stored as its difference from the last but one."""
    runs: list[int] = []
    value = shift = 0
    for letter in text:
        bits = ord(letter) - 48
        value, shift = value | (bits & 0x1F) << shift, shift + 5
        if shift > 64:
            raise OrsisError("its runs are damaged")
        if not bits & 0x20:
            value -= (1 << shift) * bool(bits & 0x10)
            runs.append(value + runs[-2] if len(runs) > 2 else value)
            value = shift = 0
    return runs


def _labelme_marks(content: Fields, frame: Box) -> list[LabelMark]:
    flags = [marks.whole_image(name) for name, on in (content.get("flags") or {}).items() if on]
    return marks.each_mark(content["shapes"], "shape", partial(_labelme_shape, frame)) + flags


def _labelme_shape(frame: Box, shape: Fields) -> list[LabelMark]:
    name, points = _name(shape["label"]), marks.pairs(shape["points"])
    match shape.get("shape_type") or "polygon":
        case "polygon":
            found = [marks.polygon(points, frame, name)]
        case "rectangle":
            found = [marks.box(points, frame, name)]
        case "rotation" | "oriented_rectangle":
            found = [marks.polygon(points, frame, name, LabelKind.BOX)]
        case "circle":
            radius = float(np.hypot(*(points[1] - points[0])))
            found = [marks.ellipse(points[0].tolist(), (radius, radius), 0, frame, name)]
        case "line" | "linestrip" | "point":
            found = [marks.line(points, frame, name)]
        case "points":
            found = [marks.line(point, frame, name) for point in marks.within_limit(points.tolist())]
        case "mask":  # a PNG of the box between its two points
            found = marks.region(_embedded_mask(shape["mask"], frame), name, *points.min(axis=0).astype(int).tolist())
        case other:
            raise OrsisError(f"the shape {other!r} is not read: draw a rectangle or a polygon")
    return marks.scored(found, shape.get("score"))


def _embedded_mask(text: str, frame: Box) -> NDArray[np.bool_]:
    data = base64.b64decode(text)
    try:
        width, height = png_header(data).size
    except (SyntaxError, OSError) as error:
        raise OrsisError("its mask is no PNG") from error
    if width > frame.width + 1 or height > frame.height + 1:
        raise OrsisError("its mask is larger than the picture")
    return np.atleast_3d(decode_png(data))[..., 0] > 0


def label_studio_label(path: Path, task: Fields) -> ImageLabel:
    """A task of the JSON export, or a row of the JSON-MIN or CSV export."""
    full = isinstance(task.get("data"), dict)
    data = task["data"] if full else task
    # An address may end in a signature, or name a local file as `?d=folder/a.png`.
    addresses = [unquote(re.sub(r"^.*\?d=|\?.*", "", value)) for value in data.values() if isinstance(value, str)]
    images = [address for address in addresses if address.casefold().endswith(IMAGE_SUFFIXES)]
    name = images[0] if images else str(task.get("file_upload") or f"task {task.get('id')}")
    results = _task_results(task) if full else _row_results(task)
    if results is None:
        return ImageLabel(
            path, LABEL_STUDIO, marks.refusal(f"{name}: has no annotation that ORSIS reads in {path}"), name
        )
    return ImageLabel(
        path, LABEL_STUDIO, lambda frame: marks.each_mark(results, f"{name}, region", partial(_region, frame)), name
    )


def _task_results(task: Fields) -> list[Fields] | None:
    """Of the ground truth, or else of the last annotation. A region's shape and its label may be two results."""
    done = [one for one in task.get("annotations") or task.get("completions") or () if not one.get("was_cancelled")]
    if not done:
        return None
    regions: dict[object, dict[str, Any]] = {}
    for count, result in enumerate(max(reversed(done), key=lambda one: bool(one.get("ground_truth")))["result"]):
        if result.get("type") not in ("relation", "textarea", "rating", "number"):
            sizes = {key: result.get(key) for key in ("original_width", "original_height")}
            regions.setdefault(result.get("id", count), sizes).update(result["value"])
    return list(regions.values())


def _row_results(row: Fields) -> list[Fields] | None:
    results: list[Fields] = []
    unread = False
    for key, value in row.items():
        if isinstance(value, list) and all(isinstance(item, dict) for item in value):
            results += value
        elif key in _CHOICE_FIELDS and value:
            results.append(value if isinstance(value, dict) else {"choices": [value]})
        elif key not in _TASK_FIELDS and value and not re.search(r"\.\w{3,4}($|\?)", str(value)):
            unread = True
    return results if results or (not unread and (row.get("annotation_id") or row.get("annotator"))) else None


def _region(frame: Box, value: Fields) -> list[LabelMark]:
    """Positions are percentages of the picture."""
    labels = next((value[key] for key in value if key.endswith("labels") and value[key]), value.get("choices") or ())
    name, degrees = _name(labels[0]) if labels else None, number(value.get("rotation") or 0)
    size = np.array([frame.width, frame.height]) / 100
    if "rle" in value:
        marks.check_size(
            value.get("original_width") or frame.width, value.get("original_height") or frame.height, frame
        )
        return marks.region(_brush(value["rle"], frame), name)
    if "points" in value:
        return [marks.polygon(marks.pairs(value["points"]) * size, frame, name)]
    if "x" not in value:
        if not value.get("choices"):
            raise OrsisError("is of a kind that is not read: draw a rectangle, a polygon or a brush stroke")
        return [marks.whole_image(_name(choice)) for choice in value["choices"]]
    corner = numbers(value, "x", "y") * size
    if "radiusX" in value:
        return [marks.ellipse(corner, numbers(value, "radiusX", "radiusY") * size, degrees, frame, name)]
    if "height" in value:
        corners = [*corner, *(corner + numbers(value, "width", "height") * size)]
        return [marks.turned_box(corners, degrees, frame, name, pivot=corner)]
    return [marks.line(corner, frame, name)]


def _brush(packed: Sequence[int], frame: Box) -> NDArray[np.bool_]:
    """RGBA bytes in runs, packed as bits: their count, a value's size, four sizes of a length, and the runs."""
    bits, position = "".join(f"{byte:08b}" for byte in bytes(packed)), 0

    def take(count: int) -> int:
        nonlocal position
        position += count
        return int(bits[position - count : position], 2)

    total, value_bits, length_bits = take(32), take(5) + 1, [take(4) + 1 for _ in range(4)]
    if total != 4 * frame.area_px:
        raise OrsisError(f"its brush stroke is not of a picture of {frame.width}×{frame.height}")
    marked, done = np.zeros(total, np.bool_), 0
    while done < total:
        repeated, length = take(1), take(length_bits[take(2)]) + 1
        marked[done : done + length] = (
            take(value_bits) > 0 if repeated else [take(value_bits) > 0 for _ in range(length)]
        )
        done += length
    return marked[3::4].reshape(frame.height, frame.width)
