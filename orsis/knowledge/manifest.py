"""A knowledge base as the manifest and the pictures of a `.kdb` file."""

from collections.abc import Callable
from datetime import datetime
from typing import Annotated, Literal

import cv2
import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from orsis.files.images.headers import png_size
from orsis.knowledge.base import MAX_CLASSES, MAX_SAMPLES, KnowledgeBase
from orsis.knowledge.file import MAX_FILE_BYTES, MAX_SAMPLE_PIXELS
from orsis.model.errors import OrsisError
from orsis.model.geometry import Box, Outline, Scale
from orsis.model.image import Picture, Pixels, picture_digest
from orsis.model.progress import Progress
from orsis.model.sample import LabelKind, Sample

Coordinate = Annotated[int, Field(ge=0, lt=1 << 30)]
Millimetres = Annotated[float, Field(gt=0)]


class _Entry(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, frozen=True)


class _PictureEntry(_Entry):
    width: int = Field(gt=0)
    height: int = Field(gt=0)
    storage_bits: Literal[8, 16]

    @property
    def box(self) -> Box:
        return Box(0, 0, self.width, self.height)


class _SampleEntry(_Entry):
    id: str = Field(min_length=1)
    class_name: str
    probability: float
    kind: LabelKind
    outline: list[Coordinate] | None  # x, y, x, y, ...
    picture: str
    bit_depth: int
    mm_per_pixel: tuple[Millimetres, Millimetres] | None  # along, across
    scene: str
    origin: tuple[Coordinate, Coordinate]
    source: str
    page: int = Field(ge=0)
    taught_at: datetime
    synthetic: bool


class _Manifest(_Entry):
    classes: list[str] = Field(max_length=MAX_CLASSES, fail_fast=True)
    pictures: dict[str, _PictureEntry] = Field(max_length=MAX_SAMPLES)
    samples: list[_SampleEntry] = Field(max_length=MAX_SAMPLES, fail_fast=True)

    def check(self) -> None:
        """What no single field can tell. It holds on writing too, so that what is saved always opens."""
        if sum(p.box.area_px * p.storage_bits // 8 for p in self.pictures.values()) > MAX_FILE_BYTES:
            raise ValueError(f"its pictures take more than the limit of {MAX_FILE_BYTES >> 30} GiB")
        if any(picture.box.area_px > MAX_SAMPLE_PIXELS for picture in self.pictures.values()):
            raise ValueError(f"a picture has more than the limit of {MAX_SAMPLE_PIXELS:,} pixels")
        for sample in self.samples:
            picture, outline = self.pictures.get(sample.picture), sample.outline
            if picture is None:
                raise ValueError(f"sample {sample.id} has no picture")
            if (outline is None) != (sample.kind is LabelKind.IMAGE):
                raise ValueError(f"the outline of sample {sample.id} does not suit its kind")
            if outline is not None and (
                not outline
                or len(outline) % 2
                or max(outline[::2]) >= picture.width
                or max(outline[1::2]) >= picture.height
            ):
                raise ValueError(f"the outline of sample {sample.id} does not lie in its picture")


def encode(base: KnowledgeBase) -> tuple[bytes, dict[str, Picture]]:
    """The manifest, and the pictures that it names. Equal pictures get one name."""
    names = [f"pictures/{picture_digest(sample.picture)}.png" for sample in base.samples]
    pictures = {name: sample.picture for name, sample in zip(names, base.samples, strict=True)}
    try:
        manifest = _Manifest(
            classes=list(base.classes),
            pictures={
                name: _PictureEntry(
                    width=p.box.width, height=p.box.height, storage_bits=8 if p.pixels.itemsize == 1 else 16
                )
                for name, p in pictures.items()
            },
            samples=list(map(_entry, base.samples, names)),
        )
        manifest.check()
    except ValueError as error:
        raise OrsisError(f"the knowledge base cannot be saved: {_cause(error)}") from error
    return manifest.model_dump_json().encode(), pictures


def decode(text: bytes, read: Callable[[str, int], bytes], progress: Progress) -> KnowledgeBase:
    """`read` gives a member of the file, by its name and the most bytes it may have. Damage raises `ValueError`."""
    try:
        manifest = _Manifest.model_validate_json(text)
    except ValidationError as error:
        raise ValueError(_cause(error)) from error
    manifest.check()
    pixels = {}
    for done, (name, entry) in enumerate(manifest.pictures.items(), 1):
        pixels[name] = _pixels(name, read(name, most_png_bytes(entry.box)), entry)
        progress(done, len(manifest.pictures))
    try:
        return KnowledgeBase(tuple(manifest.classes), tuple(_sample(s, pixels[s.picture]) for s in manifest.samples))
    except OrsisError as error:
        raise ValueError(str(error)) from error


def png(picture: Picture) -> bytes:
    encoded, data = cv2.imencode(".png", picture.pixels)
    if not encoded:
        raise OrsisError(f"the picture of {picture.name} cannot be stored")
    return data.tobytes()


def most_png_bytes(box: Box) -> int:
    """Twice what 16-bit noise takes."""
    return 4 * (box.area_px + box.height) + 4096


def _pixels(name: str, data: bytes, entry: _PictureEntry) -> Pixels:
    if png_size(data) == (entry.width, entry.height):
        pixels = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
        if pixels is not None and pixels.ndim == 2 and 8 * pixels.itemsize == entry.storage_bits:
            return pixels
    raise ValueError(f"{name} is not the picture that the manifest describes")


def _entry(sample: Sample, picture_name: str) -> _SampleEntry:
    picture, scale = sample.picture, sample.picture.scale
    return _SampleEntry(
        id=sample.id,
        class_name=sample.class_name,
        probability=sample.probability,
        kind=sample.kind,
        outline=sample.outline.contour.ravel().tolist() if sample.outline else None,
        picture=picture_name,
        bit_depth=picture.bit_depth,
        mm_per_pixel=(scale.along_mm, scale.across_mm) if scale else None,
        scene=sample.scene,
        origin=sample.origin,
        source=picture.name.encode(errors="replace").decode(),  # a file's name need not be valid Unicode
        page=picture.page,
        taught_at=sample.taught_at,
        synthetic=sample.synthetic,
    )


def _sample(entry: _SampleEntry, pixels: Pixels) -> Sample:
    scale = Scale(*entry.mm_per_pixel) if entry.mm_per_pixel else None
    return Sample(
        id=entry.id,
        scene=entry.scene,
        origin=entry.origin,
        picture=Picture(pixels, entry.bit_depth, scale, entry.source, entry.page),
        outline=Outline.through(np.array(entry.outline, np.int32)) if entry.outline else None,
        kind=entry.kind,
        class_name=entry.class_name,
        probability=entry.probability,
        taught_at=entry.taught_at,
        synthetic=entry.synthetic,
    )


def _cause(error: ValueError) -> str:
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        return f"{'.'.join(map(str, ('manifest', *first['loc'])))}: {first['msg']}"
    return str(error)
