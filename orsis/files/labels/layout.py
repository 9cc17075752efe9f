"""Where labelling tools put an image's label files, and which folder names its class."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from orsis.files.images.reading import MASK_SUFFIX

_IMAGE_FOLDERS = ("images", "jpegimages", "img", "imgs")
_LABEL_FOLDERS = ("annotations", "labels", "xml", "xmls")
_MASK_FOLDERS = ("masks",)
_DRAWN_FOLDERS = (*_MASK_FOLDERS, "segmentationclass", "segmentationobject")
_SPLIT_FOLDERS = ("train", "val", "valid", "validation", "test", "default")
_NAME_FILES = ("classes.txt", "obj.names", "classes.names", "data.yaml", "data.yml", "dataset.yaml")

LEVELS_UP = 3
"""`set/images/train/class/a.jpg` is the deepest layout in use."""


@dataclass(frozen=True)
class LabelFiles:
    voc: Path | None
    yolo: Path | None
    mask: Path | None


class Layout:
    """Looks files up in any letter case, listing each folder once."""

    def __init__(self) -> None:
        self._listings: dict[Path, dict[str, str]] = {}

    def label_files(self, image: Path) -> LabelFiles:
        image = _absolute(image)
        label_folders = [image.parent, *self._siblings(image, _LABEL_FOLDERS)]
        mask_folders = list(self._siblings(image, _MASK_FOLDERS))
        masks = [image.stem + MASK_SUFFIX, image.name + MASK_SUFFIX]
        return LabelFiles(
            voc=self._first(label_folders, [image.stem + ".xml"]),
            yolo=self._first(label_folders, [image.stem + ".txt"]),
            mask=self._first([image.parent], masks) or self._first(mask_folders, [*masks, image.stem + ".png"]),
        )

    def names_file(self, yolo: Path) -> Path | None:
        """The nearest list of YOLO's class names."""
        return self._first(yolo.parents[: LEVELS_UP + 1], _NAME_FILES)

    def _siblings(self, image: Path, names: Sequence[str]) -> Iterator[Path]:
        """Label folders beside the image's folder or inside it, and those that mirror a folder of images."""
        for level, folder in enumerate(image.parents[: LEVELS_UP + 1]):
            if level == 0 or folder.name.casefold() in _IMAGE_FOLDERS:
                below = image.parent.relative_to(folder)
                for home in (folder, folder.parent) if level == 0 else (folder.parent,):
                    for sibling in filter(None, (self._first([home], [name]) for name in names)):
                        yield from dict.fromkeys([sibling / below, sibling / folder.name, sibling])

    def _first(self, folders: Sequence[Path], names: Sequence[str]) -> Path | None:
        for folder in folders:
            if folder not in self._listings:
                try:
                    self._listings[folder] = {entry.name.casefold(): entry.name for entry in folder.iterdir()}
                except OSError:
                    self._listings[folder] = {}
            for name in names:
                if found := self._listings[folder].get(name.casefold()):
                    return folder / found
        return None


def is_drawn_label(image: Path, root: Path) -> bool:
    """Whether this image, found under `root`, is a mask and not a picture of steel."""
    return any(part.casefold() in _DRAWN_FOLDERS for part in image.relative_to(root).parts[:-1])


def folder_class(image: Path) -> str | None:
    """The name of the image's folder, unless that is a labelling tool's own."""
    name = _absolute(image).parent.name
    key = name.casefold()
    if key in _IMAGE_FOLDERS or key in _SPLIT_FOLDERS or (key.startswith("obj_") and key.endswith("_data")):
        return None
    return name or None


def _absolute(path: Path) -> Path:
    """Links are not followed: a folder of links to images names their class."""
    return Path(os.path.abspath(path))  # noqa: PTH100
