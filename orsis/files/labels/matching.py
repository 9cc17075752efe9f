"""Which label and which mask belong to which image, and what is said of those that belong to none."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path, PurePosixPath

from orsis.files.images.reading import IMAGE_SUFFIXES
from orsis.files.labels import layout, marks
from orsis.files.labels.class_lists import IMAGE_NAME, ClassLists, is_class_list
from orsis.files.labels.finding import DATA_SUFFIXES, TEXT_SUFFIXES, File, find_files, image_stem
from orsis.files.labels.json import read_json
from orsis.files.labels.layout import LABEL_WORDS, MASK_WORDS, Distance, absolute, fold, has_role
from orsis.files.labels.marks import FileError, ImageLabel
from orsis.files.labels.text import has_rows_of_numbers, read_table, yolo_label
from orsis.files.labels.xml import read_xml
from orsis.model.errors import OrsisError
from orsis.model.progress import Progress, no_progress

Notify = Callable[[str], None]

UNREADABLE = "unread"
"""The format of a label that cannot be used. It keeps its image from being taught under a folder's name."""

_READERS: dict[str, Callable[[Path], list[ImageLabel] | None]] = {
    ".xml": read_xml,
    ".json": read_json,
    ".csv": read_table,
    ".tsv": read_table,
}
_OTHER_IMAGE_SUFFIXES = (".webp", ".heic", ".avif", ".jp2", ".pgm", ".ppm")
_HAS_MARKS = re.compile(
    r"(?i)\b(bbox|b?boxes|bndbox|bounding_?box(es)?|points|polygons?|segmentation|annotations?|shapes|regions|x_?min"
    r"|encoded_?pixels|rle)\b"
)
_HAS_CLASSES = re.compile(r"(?i)\b(label|class|defect|categor)")
_NAME_AND_WORD = re.compile(rf'{IMAGE_NAME.pattern}"?[ \t,;:]+"?[^\W\d_][\w -]*(?![\w./\\-])')  # `a.jpg pit`
_FORMATS = "Pascal VOC, YOLO, COCO, labelme, CVAT, Label Studio, CSV and masks"


@dataclass(frozen=True)
class MaskFile:
    path: Path
    class_name: str | None  # where its own name or folder gives one


@dataclass(eq=False)
class FoundImage:
    """An image with the nearest labels of each format, and the nearest masks."""

    path: Path  # as the user would write it
    folder_name: str | None  # the class that its folder suggests
    labels: list[ImageLabel] = field(default_factory=list)
    masks: list[MaskFile] = field(default_factory=list)


def match_labels(
    paths: Iterable[Path], lists: ClassLists, fail: Notify, note: Notify, progress: Progress = no_progress
) -> list[FoundImage]:
    """The images under `paths`. `fail` and `note` are told of every label that is not used."""
    found = find_files(paths, fail, note, progress)
    matcher = _Matcher(found.images, lists, fail, note)
    for done, file in enumerate((*found.others, *found.masks)):
        progress(done, len(found.others) + len(found.masks))
        (matcher.add_labels if done < len(found.others) else matcher.add_mask)(file)
    return [image for image in matcher.finished() if image.labels or not found.only_labels_given]


class _Matcher:
    def __init__(self, images: Sequence[File], lists: ClassLists, fail: Notify, note: Notify) -> None:
        self._lists, self._fail, self._note = lists, fail, note
        self._images: dict[File, FoundImage] = {}
        self._by_stem: dict[str, list[File]] = defaultdict(list)
        self._by_bare_stem: dict[str, list[File]] = defaultdict(list)
        self._by_place: dict[tuple[tuple[str, ...], str], list[File]] = defaultdict(list)
        self._image_folders: set[tuple[str, ...]] = set()
        self._ranks: dict[tuple[File, str], tuple[int, ...]] = {}
        self._labelled: set[File] = set()  # by a file that was given
        self._unmatched = 0  # the images that unused labels may speak of
        above_classes = {image.root for image in images if image.below}
        for image in images:
            assert image.root is not None
            beside_classes = not image.below and image.root in above_classes
            name = None if beside_classes else layout.folder_class(absolute(image.path), absolute(image.root))
            self._images[image] = FoundImage(image.path, name)
            self._by_stem[fold(image.path.stem)].append(image)
            self._by_bare_stem[layout.bare_stem(image.path.stem)].append(image)
            self._by_place[layout.place(image.folders), layout.bare_stem(image.path.stem)].append(image)
            self._image_folders.add(image.folders)
        self._image_keys = {key for folders in self._image_folders for key in layout.folder_keys(folders)}

    def add_mask(self, file: File) -> None:
        stem, own_class = image_stem(file.path), None
        if stem.isdigit() and file.below and file.below[-1].isdigit() and fold(file.below[-1]) in self._by_stem:
            stem, file = file.below[-1], replace(file, folders=file.folders[:-1])  # a folder of masks for each image
        owners = self._images_of(file, stem)
        if not owners and (named := re.fullmatch(r"(.+)[_-]([^_-]+)", stem)):  # as in `a_scale.png` and `a_mask_2.png`
            owners = self._images_of(file, named[1])
            own_class = None if named[2].isdigit() or layout.is_structural(named[2]) else named[2]
        if not owners:
            self._unused(file, "is a mask, and matches no image")
        # Pascal VOC and Cityscapes keep a second mask, in which the same regions are only numbered.
        numbered = any(fold(part).startswith("segmentationobject") for part in file.below) or stem.endswith("Ids")
        for image, distance in owners:
            masks = self._images[image].masks
            if self._is_nearest(image, "mask", (numbered, *distance.rank[:1]), masks.clear):
                masks.append(MaskFile(file.path, own_class or layout.mask_folder_class(file.folders, distance)))

    def add_labels(self, file: File) -> None:
        labels = self._read(file)
        missing = []
        for label in labels:
            owners = (
                self._images_named_by(file, label)
                if label.image
                else self._images_of(file, image_stem(file.path), True)
            )
            if not owners:
                missing.append(label)
            for image, distance in owners:
                if file.root:
                    self._labelled.add(image)
                elif image in self._labelled:
                    continue
                elif label.image:
                    self._note(f"{file.path}: lies outside the paths given, and labels their images")
                renamed = not label.image and fold(image_stem(file.path)) != fold(image.path.stem)
                self._attach(image, label, (renamed, *distance.rank))
        if missing and labels[0].format != UNREADABLE:
            if not labels[0].image:
                self._unused(file, "is a label file, and matches no image")
            else:
                cause = f"{len(missing):,} of its {len(labels):,} images, such as {missing[0].image}, were not found"
                self._unused(file, cause, len(missing))

    def finished(self) -> list[FoundImage]:
        """A single folder whose labels all went unused is named after a coil or a job, and not after a class."""
        images = list(self._images.values())
        names = {image.folder_name for image in images}
        for file, image in self._images.items():
            above = [folder for folder in file.below[:-1] if layout.means_sound(folder)]
            if above and image.folder_name and not (image.labels or layout.means_sound(image.folder_name)):
                self._note(f"{file.path}: lies under {above[0]!r}, but its own folder makes it a defect: see --class")
        used = any(image.masks or any(label.format != UNREADABLE for label in image.labels) for image in images)
        if len(names) == 1 and 2 * self._unmatched >= len(images) and not (used or layout.means_sound(str(*names))):
            return [replace(image, folder_name=None) for image in images]
        return images

    def _attach(self, image: File, label: ImageLabel, rank: tuple[int, ...]) -> None:
        labels = self._images[image].labels

        def drop_farther() -> None:
            labels[:] = [other for other in labels if other.format != label.format]

        if self._is_nearest(image, label.format, rank, drop_farther):
            labels.append(label)

    def _is_nearest(self, image: File, kind: str, rank: tuple[int, ...], drop_farther: Callable[[], None]) -> bool:
        if rank < self._ranks.setdefault((image, kind), rank):
            self._ranks[image, kind] = rank
            drop_farther()
        return rank == self._ranks[image, kind]

    def _read(self, file: File) -> list[ImageLabel]:
        """Nothing for a file that is no label."""
        path, name, suffix = file.path, fold(file.path.name), fold(file.path.suffix)
        beside = layout.bare_stem(image_stem(path)) in self._by_bare_stem
        if suffix not in TEXT_SUFFIXES:
            hinted = beside or layout.is_named_as_mask(path.stem) or path == file.root or "record" in suffix
            if suffix in _OTHER_IMAGE_SUFFIXES:
                self._unused(file, "is a kind of image that is not read: save it as PNG or TIFF", 0)
            elif suffix in DATA_SUFFIXES and (
                hinted or any(has_role(part, LABEL_WORDS | MASK_WORDS) for part in file.below)
            ):
                self._unused(file, f"may hold labels, but ORSIS reads only {_FORMATS}")
            return []
        if "submission" in name:
            self._unused(file, "holds a competition's example answers, and is not read", 0)
            return []
        data, problem = b"", None
        try:
            data = marks.read_bytes(path)
            if re.search(rb'"verdict"\s*:|\bfinding\b.*\bverdict\b|\bverdict\b.*\bfinding\b', data[:2000]):
                return []  # the results of `orsis inspect`
            if (
                (is_class_list(path) or not file.root)
                and not beside
                and not IMAGE_NAME.search(data.decode(errors="replace"))
            ):
                return []
            if (
                suffix == ".txt"
                and not is_class_list(path)
                and (has_rows_of_numbers(data) or (beside and self._is_yolo(path, data)))
            ):
                return [yolo_label(path, partial(self._yolo_names, path))]
            with marks.reading(str(path)):
                if suffix in _READERS and (labels := _READERS[suffix](path)) is not None:
                    return labels
        except OrsisError as error:
            problem = str(error)
        return self._unreadable(file, data.replace(b"\0", b"").decode(errors="replace"), problem, beside)

    def _unreadable(self, file: File, text: str, problem: str | None, beside: bool) -> list[ImageLabel]:
        """Refusals for the images of a file that looks like a label and cannot be read as one."""
        path = file.path
        names = dict.fromkeys(IMAGE_NAME.findall(text))
        listed = bool(names and re.search(r'\.\w{3,4}"?[\s,;]+[\d.]+([\s,;]|$)', text[:1000]))  # `a.jpg 10,5,30,15`
        marked = fold(path.suffix) != ".txt" and _HAS_MARKS.search(text)
        if marked and not (beside or names or problem):
            marked, listed = None, fold(path.suffix) != ".txt"
        if not (marked or (listed and fold(path.suffix) == ".txt") or (problem and beside and not text.strip())):
            filed = text.strip() and any(has_role(part, LABEL_WORDS) for part in file.below[-2:])
            if fold(path.suffix) in _READERS and not text.strip():
                self._unused(file, problem.partition(": ")[2] if problem else "is empty")
            elif listed or filed or (names and _NAME_AND_WORD.search(text)) or (beside and _HAS_CLASSES.search(text)):
                self._unused(file, f"may hold labels, but ORSIS reads only {_FORMATS}", len(names) or 1)
            return []
        problem = problem or f"{path}: looks like a label file, but ORSIS reads only {_FORMATS}"
        if file.root:
            self._fail(problem)
            self._unmatched += 1 if beside else len(self._images)
        return [ImageLabel(path, UNREADABLE, marks.refusal(problem), name) for name in ([""] if beside else names)]

    def _is_yolo(self, path: Path, data: bytes) -> bool:
        """Of a text file beside an image, which does not start with a row of numbers."""
        try:
            return bool(re.match(rb"\W*($|\d+\s)", data[:1000])) and self._lists.class_names(path) is not None
        except FileError:
            return True

    def _yolo_names(self, path: Path) -> list[str]:
        if (names := self._lists.class_names(path)) is None:
            raise OrsisError("numbers its classes, but no classes.txt, obj.names or data.yaml names them")
        return names

    def _images_of(self, file: File, stem: str, any_folder: bool = False) -> list[tuple[File, Distance]]:
        """The images that a file named after its image belongs to.

        With `any_folder`, a folder that is named after no folder of images may hold the labels of them all.
        """

        def fits(distance: Distance) -> bool:
            apart = distance.label_only and file.folders in self._image_folders
            free = any_folder and file.root and self._image_keys.isdisjoint(distance.label_only)
            return not (distance.splits_differ or (distance.classes_differ and not free) or apart)

        return self._nearest(file, file.folders, stem, fits)

    def _images_named_by(self, file: File, label: ImageLabel) -> list[tuple[File, Distance]]:
        """The image that a file for many images names. Its folders may be those of another computer."""
        named, home = PurePosixPath(label.image.replace("\\", "/")), Path(*file.folders)
        folders = (*file.folders, *named.parent.parts)
        folders += tuple(
            split for split in layout.split_of(file.path.stem) if split not in map(layout.folder_split, folders[-4:])
        )
        stem = named.stem if fold(named.suffix) in IMAGE_SUFFIXES else named.name
        owners = self._nearest(file, folders, stem, lambda distance: not distance.splits_differ, named.name)
        if owners and not file.root:  # it may speak of another image of that name, which was not given
            meant = [path for path in (home / named, home / "images" / named.name) if os.path.isfile(path)]  # noqa: PTH113
            if meant and absolute(owners[0][0].path) not in map(absolute, meant):
                return []
        return owners

    def _nearest(
        self, file: File, folders: tuple[str, ...], stem: str, fits: Callable[[Distance], bool], name: str = ""
    ) -> list[tuple[File, Distance]]:
        """By the same name, or else by the same name without a prefix and without words such as `mask`."""
        bare = layout.bare_stem(stem)
        near = self._by_place.get((layout.place(folders), bare), ())  # first: thousands of folders may hold one name
        for candidates in (
            [image for image in near if fold(image.path.stem) == fold(stem)],
            () if near else self._by_stem.get(fold(stem), ()),
            near,
            self._by_bare_stem.get(bare, ()),
        ):
            found = [(image, far) for image in candidates if fits(far := Distance.between(folders, image.folders))]
            if not bare:  # `label.png` beside `img.png`
                found = [(image, far) for image, far in found if not far.rank[0]]
            if found:
                break
        else:
            return []
        best = min(distance.rank for _, distance in found)
        found = [(image, distance) for image, distance in found if distance.rank == best]
        found = [pair for pair in found if fold(pair[0].path.name) == fold(name)] or found
        if len({(image.folders, fold(image.path.stem)) for image, _ in found}) > 1:
            first, second = (image.path for image, _ in found[:2])
            problem = f"{file.path}: could belong to {first} or to {second}: put each label beside its image"
            self._fail(problem)
            for image, _ in found:
                self._attach(image, ImageLabel(file.path, UNREADABLE, marks.refusal(problem)), ())
            return []
        if (
            not name
            and layout.UPLOAD_PREFIX.match(fold(stem))
            and not layout.UPLOAD_PREFIX.match(fold(found[0][0].path.name))
        ):
            self._note(
                f"{file.path}: matches no image as named, because Label Studio has put an 8-digit prefix on the name; "
                "it is matched without the prefix"
            )
        return found

    def _unused(self, file: File, cause: str, images: int = 1) -> None:
        if file.root:
            self._note(f"{file.path}: {cause}")
            self._unmatched += images
