"""Labels in XML: Pascal VOC with its rotated boxes and polygons, and CVAT's own format."""

import math
import re
from collections import defaultdict
from functools import partial
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError, fromstring

from orsis.files.labels import marks
from orsis.files.labels.marks import ImageLabel, LabelMark, number, numbers
from orsis.model.errors import OrsisError
from orsis.model.geometry import Box

VOC = "Pascal VOC"
CVAT = "CVAT"


def read_xml(path: Path) -> list[ImageLabel] | None:
    """None for XML of another kind."""
    root = _parse(marks.read_bytes(path))
    if root.tag == "annotation":
        size = root.findtext("size/width", "").strip(), root.findtext("size/height", "").strip()
        segmented = root.findtext("segmented", "").strip() == "1"
        return [ImageLabel(path, VOC, partial(_voc_marks, root), size=size, needs_mask=segmented)]
    if root.tag == "annotations" and (root.find("image") is not None or root.find("track") is not None):
        return _cvat_labels(path, root)
    return None


def _parse(data: bytes) -> Element:
    """The parser knows UTF-8 and UTF-16, but not the East Asian encodings that a file may declare."""
    declared = re.match(rb"""\s*<\?xml[^>]*encoding\s*=\s*["'](?!utf)([\w.-]+)""", data, re.IGNORECASE)
    try:
        if declared:
            return fromstring(data.decode(declared[1].decode()).lstrip())
        return fromstring(data.removeprefix(b"\xef\xbb\xbf").lstrip())
    except (UnicodeDecodeError, LookupError) as error:
        raise OrsisError(f"is not in the encoding that it declares: save it as UTF-8 ({error})") from error
    except ParseError as error:
        raise OrsisError(f"is not well-formed XML in UTF-8 or the encoding that it declares: {error}") from error


def _voc_marks(root: Element, frame: Box) -> list[LabelMark]:
    objects = root.findall("object")
    if not objects and root.find(".//bndbox") is not None:
        raise OrsisError("has boxes outside any <object>, which Pascal VOC does not")
    return marks.each_mark(objects, "object", lambda item: _voc_object(item, frame))


def _voc_object(item: Element, frame: Box) -> list[LabelMark]:
    def values(parent: str, *tags: str) -> list[float]:
        return [number(item.findtext(f"{parent}/{tag}"), f"<{tag}>") for tag in tags]

    if item.findtext("deleted", "").strip() == "1":
        return []
    if not (name := item.findtext("name", "").strip()):
        raise OrsisError("has no <name>")
    if item.find("robndbox") is not None:
        x, y, width, height, radians = values("robndbox", "cx", "cy", "w", "h", "angle")
        corners = [x - width / 2, y - height / 2, x + width / 2, y + height / 2]
        return [marks.turned_box(corners, math.degrees(radians), frame, name)]
    if (shape := item.find("polygon")) is not None:  # <pt><x/><y/></pt>, or <x1/><y1/>
        return [
            marks.polygon(
                [number(leaf.text) for leaf in shape.iter() if re.fullmatch(r"[xy]\d*", leaf.tag)], frame, name
            )
        ]
    degrees = number(item.findtext("attributes/attribute[name='rotation']/value") or 0)
    return [marks.turned_box(values("bndbox", "xmin", "ymin", "xmax", "ymax"), degrees, frame, name)]


def _cvat_labels(path: Path, root: Element) -> list[ImageLabel]:
    def label(name: str, shapes: list[Element], size: tuple[str | None, str | None]) -> ImageLabel:
        return ImageLabel(
            path, CVAT, lambda frame: marks.each_mark(shapes, f"{name}, shape", partial(_cvat_shape, frame)), name, size
        )

    labels = [
        label(
            f"{image.get('subset', '')}/{image.attrib['name']}".lstrip("/"),
            list(image),
            (image.get("width"), image.get("height")),
        )
        for image in root.findall("image")
    ]
    frames = defaultdict(list)
    for track in root.findall("track"):
        for shape in track:
            if shape.get("outside") != "1" and "frame" in shape.attrib:
                shape.set("label", track.attrib["label"])
                frames[int(shape.attrib["frame"])].append(shape)
    return labels + [label(f"frame_{frame:06d}.png", shapes, (None, None)) for frame, shapes in frames.items()]


def _cvat_shape(frame: Box, shape: Element) -> list[LabelMark]:
    fields, name, degrees = shape.attrib, shape.attrib["label"], number(shape.get("rotation", 0))
    match shape.tag:
        case "tag":
            return [marks.whole_image(name)]
        case "box":
            return [marks.turned_box(numbers(fields, "xtl", "ytl", "xbr", "ybr"), degrees, frame, name)]
        case "ellipse":
            return [marks.ellipse(numbers(fields, "cx", "cy"), numbers(fields, "rx", "ry"), degrees, frame, name)]
        case "polygon" | "polyline" | "points":
            points = marks.pairs([number(text) for text in re.split("[,;]", fields["points"])])
            if shape.tag == "points":
                return [marks.line(point, frame, name) for point in marks.within_limit(points.tolist())]
            return [(marks.polygon if shape.tag == "polygon" else marks.line)(points, frame, name)]
        case "mask":
            area = Box(*map(round, numbers(fields, "left", "top", "width", "height")))
            if area.intersection(frame.grown(1)) != area:
                raise OrsisError(f"the mask does not lie in the picture of {frame.width}×{frame.height}")
            runs = [int(text) for text in fields["rle"].split(",")]
            return marks.region(marks.from_runs(runs, area.height, area.width), name, area.x, area.y)
    raise OrsisError(f"<{shape.tag}> is not read: draw a box, a polygon or a mask")
