"""Labelled images as users keep them: class folders, with or without boxes and masks. See docs/formats.md."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path

from orsis.files.images.reading import find_images, read_only_page, read_pages
from orsis.files.labels.layout import Layout, folder_class, is_drawn_label
from orsis.files.labels.marks import (
    Mark,
    looks_like_yolo,
    outlined_boxes,
    read_class_names,
    read_mask,
    read_voc,
    read_yolo,
)
from orsis.knowledge.base import MAX_SAMPLES, check_class_name, check_probability
from orsis.model.classes import SOUND, class_key
from orsis.model.errors import OrsisError
from orsis.model.geometry import Box, Scale
from orsis.model.image import Picture
from orsis.model.progress import Progress, no_progress
from orsis.model.sample import DEFAULT_PROBABILITY, LabelKind, Sample
from orsis.teaching.samples import make_sample, sound_samples

UNMARKED_PROBABILITY = 0.5
"""That a picture with an empty label file is sound: tools write one for pictures that nobody has looked at, too."""


@dataclass(frozen=True)
class Labelled:
    samples: tuple[Sample, ...]
    failures: tuple[str, ...]  # each names a file and the cause
    notes: tuple[str, ...] = ()  # what was taught otherwise than one might expect


@dataclass(frozen=True)
class LabelledPicture:
    path: Path
    picture: Picture
    marks: tuple[Mark, ...]  # each has a class


def read_labelled(
    paths: Iterable[Path],
    *,
    class_name: str | None = None,
    probability: float = DEFAULT_PROBABILITY,
    scale: Scale | None = None,
    synthetic: bool = False,
    bit_depth: int | None = None,
    test: bool = False,
    progress: Progress = no_progress,
) -> Labelled:
    """A sample for each mark. `class_name` takes the place of folders' names. A bad file does not stop the rest."""
    check_probability(probability)
    samples: dict[str, Sample] = {}
    failures: list[str] = []
    notes, unmarked = [], 0
    for item in labelled_pictures(paths, failures.append, class_name, scale, bit_depth, progress):
        for mark in item.marks:
            sure = min(probability, UNMARKED_PROBABILITY) if mark.weak else probability
            try:
                if mark.outline is None and class_key(str(mark.class_name)) == SOUND and not test:
                    made = sound_samples(item.picture, sure, synthetic)
                else:
                    full, name = mark.outline is not None, str(mark.class_name)
                    made = [
                        make_sample(
                            item.picture, mark.outline, mark.kind, name, sure, synthetic, fully_labelled=full, test=test
                        )
                    ]
            except OrsisError as error:
                failures.append(f"{item.path}: {error}")
                continue
            earlier = samples.get(made[0].id)
            if earlier and class_key(earlier.class_name) != class_key(made[0].class_name):
                notes.append(
                    f"{item.path} is the same as {earlier.picture.name} in the class {earlier.class_name!r}; "
                    f"it is taught once, as {made[0].class_name!r}"
                )
            samples.update((sample.id, sample) for sample in made)
            unmarked += mark.weak
        if len(samples) > MAX_SAMPLES:
            raise OrsisError(f"these images hold more than the limit of {MAX_SAMPLES:,} samples")
    if unmarked:
        notes.append(f"pictures whose label file is empty are taught as {SOUND!r}: {unmarked}")
    return Labelled(tuple(samples.values()), tuple(failures), tuple(notes))


def labelled_pictures(
    paths: Iterable[Path],
    fail: Callable[[str], None],
    class_name: str | None = None,
    scale: Scale | None = None,
    bit_depth: int | None = None,
    progress: Progress = no_progress,
) -> Iterator[LabelledPicture]:
    """Each page with its marks, one at a time. `fail` is told of every file that cannot be used."""
    given = None if class_name is None else check_class_name(class_name)
    folders = list(_folders(paths, given, fail))
    total, done = sum(len(images) for images, _ in folders), 0
    labels = _LabelReader()
    for images, name in folders:
        # An image with no marks waits until the folder's other labels show whether the folder is a class.
        bare: list[tuple[Path, bool]] = []
        named: set[str] = set()
        for image in images:
            try:
                if not labels.exist_for(image):
                    bare.append((image, False))
                    continue
                picture = read_only_page(image, "its label file cannot say which", scale=scale, bit_depth=bit_depth)
                marks = labels.marks(image, picture.box)
                if not marks:
                    named.update(map(class_key, labels.listed_classes(image)))
                    bare.append((image, True))
                    continue
                named.update(class_key(mark.class_name) for mark in marks if mark.class_name)
                marks = [replace(mark, class_name=mark.class_name or _required(name, image)) for mark in marks]
            except OrsisError as error:
                fail(str(error))
            else:
                yield LabelledPicture(image, picture, tuple(marks))
            progress(done := done + 1, total)
        if name and not given and named and class_key(name) not in {*named, SOUND}:
            name = None
        for image, declared_empty in bare:
            try:
                weak = declared_empty and name is None
                mark = Mark(None, LabelKind.IMAGE, SOUND if weak else _required(name, image), weak)
                for picture in read_pages(image, scale=scale, bit_depth=bit_depth):
                    yield LabelledPicture(image, picture, (mark,))
            except OrsisError as error:
                fail(str(error))
            progress(done := done + 1, total)


def _folders(
    paths: Iterable[Path], given: str | None, fail: Callable[[str], None]
) -> Iterator[tuple[list[Path], str | None]]:
    """The images of each folder, and the class that its name suggests."""
    names: dict[Path, str | None] = {}
    for root in map(Path, paths):
        images = [image for image in find_images([root]) if not is_drawn_label(image, root)]
        if not images:
            fail(f"{root}: holds no images")
        above_classes = any(image != root and image.parent != root for image in images)
        for image in images:
            name = folder_class(image)
            if image.parent == root and above_classes:
                name = None
            elif name is None and root in image.parent.parent.parents:  # as in `scale/images/a.png`
                name = folder_class(image.parent)
            names[image] = given or name
    first_seen = {folder: place for place, folder in enumerate(dict.fromkeys(image.parent for image in names))}
    ordered = sorted(names, key=lambda image: first_seen[image.parent])
    for (_, name), group in groupby(ordered, key=lambda image: (image.parent, names[image])):
        yield list(group), name


def _required(name: str | None, image: Path) -> str:
    if name is None:
        raise OrsisError(f"{image}: has no class: label it, move it to a folder named after its class, or give --class")
    return name


class _LabelReader:
    def __init__(self) -> None:
        self._layout = Layout()
        self._names: dict[Path, list[str]] = {}
        self._labelled: dict[Path, Path] = {}

    def exist_for(self, image: Path) -> bool:
        files = self._layout.label_files(image)
        return bool(files.voc or files.mask or (files.yolo and self._class_names(files.yolo) is not None))

    def listed_classes(self, image: Path) -> list[str]:
        """Those that the image's YOLO label could name."""
        yolo = self._layout.label_files(image).yolo
        return (self._class_names(yolo) if yolo else None) or []

    def marks(self, image: Path, frame: Box) -> list[Mark]:
        """A mask outlines the boxes that it touches and takes their classes; the other boxes stay."""
        files = self._layout.label_files(image)
        for label in filter(None, (files.voc or files.yolo, files.mask)):
            other = self._labelled.setdefault(label, image)
            if other != image and not other.parent.samefile(image.parent):
                raise OrsisError(f"{label}: could belong to {other} or to {image}: put each label beside its image")
        boxes: list[Mark] = []
        if files.voc:
            boxes = read_voc(files.voc, frame)
        elif files.yolo and (names := self._class_names(files.yolo)) is not None:
            boxes = read_yolo(files.yolo, frame, names)
        return outlined_boxes(boxes, read_mask(files.mask, frame), frame) if files.mask else boxes

    def _class_names(self, yolo: Path) -> list[str] | None:
        """None when the text file is no YOLO label."""
        file = self._layout.names_file(yolo)
        if file is None:
            if looks_like_yolo(yolo):
                raise OrsisError(f"{yolo}: numbers its classes, but no classes.txt, obj.names or data.yaml names them")
            return None
        if file not in self._names:
            self._names[file] = read_class_names(file)
        return self._names[file]
