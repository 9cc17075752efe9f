"""Which of a user's files are pictures of steel, which are masks, and which may be labels."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from orsis.files.images.reading import IMAGE_SUFFIXES, MASK_SUFFIX, OVERLAY_SUFFIX, files_under
from orsis.files.labels import layout
from orsis.files.labels.class_lists import is_class_list
from orsis.files.labels.layout import LABEL_WORDS, LEVELS_UP, MASK_WORDS, absolute, bare_stem, fold, has_role
from orsis.files.labels.masks import mask_levels
from orsis.model.progress import Progress

MAX_NEARBY_LISTS = 32
"""Outside the paths given, a folder with more label files than this has one for each image, not lists of images."""

_LIST_SUFFIXES = (".xml", ".json", ".csv", ".tsv")
TEXT_SUFFIXES = (*_LIST_SUFFIXES, ".txt", ".jsonl", ".ndjson", ".geojson", ".manifest")
DATA_SUFFIXES = (".npy", ".npz", ".mat", ".pkl", ".h5", ".roi", ".xlsx", ".xls", ".ods", ".tfrecord", ".zip", ".gif")


@dataclass(frozen=True)
class File:
    path: Path
    folders: tuple[str, ...]  # of its absolute path; for a folder of labels that was given apart, only those within
    below: tuple[str, ...]  # the folders between it and what was given
    root: Path | None  # what was given; None for a file that lies near it

    @property
    def is_image(self) -> bool:
        """So is a file of any other ending that was given by name, and a folder that cannot be listed."""
        suffix = fold(self.path.suffix)
        if self.path == self.root:
            return suffix not in (*TEXT_SUFFIXES, *DATA_SUFFIXES) and not is_class_list(self.path)
        return suffix in IMAGE_SUFFIXES or bool(not suffix and self.root and os.path.isdir(self.path))  # noqa: PTH112


@dataclass(frozen=True)
class FoundFiles:
    images: list[File]
    masks: list[File]
    others: list[File]  # those given, then those nearby
    only_labels_given: bool  # as in `orsis teach mill.kdb result.json`: only the images that they name are meant


def find_files(
    paths: Iterable[Path], fail: Callable[[str], None], note: Callable[[str], None], progress: Progress
) -> FoundFiles:
    listed = {root: list(_files(root)) for root in map(Path, paths)}
    files = list({absolute(file.path): file for group in listed.values() for file in group}.values())
    only_labels = bool(files) and all(file.path == file.root and not file.is_image for file in files)
    if only_labels:
        homes = dict.fromkeys(_images_folder(file.path) for file in files)
        files += [file for home in homes for file in _files(home) if file.is_image]
    files += _nearby(files)
    pictures, masks = _split_images_and_masks([file for file in files if file.is_image], note, progress)
    images = [picture for picture in pictures if picture.root]
    with_images, with_masks = {image.root for image in images}, {mask.root for mask in masks}
    for root, group in listed.items():
        if not (images and group):
            fail(f"{root}: holds no images" + ", only masks" * (root in with_masks))
    # A label that lies beside a picture of its name is that picture's.
    foreign = {(picture.folders, fold(picture.path.stem)) for picture in pictures if not picture.root}
    foreign -= {(image.folders, fold(image.path.stem)) for image in images}

    def placed(group: Iterable[File]) -> list[File]:
        return [
            file if file.root in (None, file.path) or file.root in with_images else replace(file, folders=file.below)
            for file in group
            if (file.folders, fold(image_stem(file.path))) not in foreign
        ]

    return FoundFiles(images, placed(masks), placed(file for file in files if not file.is_image), only_labels)


def image_stem(path: Path) -> str:
    """`a` for `a.xml`, `a.jpg.json` and `a.jpg.mask.png`."""
    stem = path.name[: -len(MASK_SUFFIX)] if fold(path.name).endswith(MASK_SUFFIX) else path.stem
    return Path(stem).stem if fold(stem).endswith(IMAGE_SUFFIXES) else stem


def _files(root: Path) -> Iterator[File]:
    """A path that is missing stays in, so that reading it names it."""
    for path in files_under(root) if os.path.isdir(root) else [root]:  # noqa: PTH112 (never raises)
        yield File(path, absolute(path).parent.parts, () if path == root else path.parent.relative_to(root).parts, root)


def _images_folder(label: Path) -> Path:
    """The folder that holds the images of a label file."""
    folder = absolute(label).parent
    return folder.parent if has_role(folder.name, LABEL_WORDS) else label.parent


def _nearby(files: Sequence[File]) -> Iterator[File]:
    """Labels and masks outside what was given: beside an image, and beside its folder or a folder of images."""
    known = {absolute(file.path) for file in files}
    roots = {absolute(file.root) for file in files if file.root}
    images = [file for file in files if file.is_image]
    stems = {bare_stem(image.path.stem) for image in images}
    own = dict.fromkeys(Path(*folders) for folders in dict.fromkeys(image.folders for image in images))
    homes = defaultdict(set)
    for folder in own:
        above = [up.parent for up in folder.parents[:LEVELS_UP] if layout.holds_images(up.name)]
        for home in (folder, folder.parent, *above):
            if roots.isdisjoint((home, *home.parents)):
                homes[home].add(folder.relative_to(home).parts or folder.parts[-1:])
    for home, routes in homes.items():
        listed = []
        with suppress(OSError):
            listed = sorted(path for path in home.iterdir() if not path.name.startswith("."))
        folders = [path for path in listed if layout.labels_folder_of(path.name, routes) and os.path.isdir(path)]  # noqa: PTH112
        for folder, paths in {home: listed, **{folder: list(files_under(folder)) for folder in folders}}.items():
            inner = {part for parent in {path.parent for path in paths} for part in parent.relative_to(folder).parts}
            if any(has_role(part, layout.IMAGE_WORDS) for part in inner):  # another set, with images of its own
                continue
            named = {path: bare_stem(image_stem(path)) in stems for path in paths if path not in known}
            lists = [path for path in named if not named[path] and fold(path.suffix) in _LIST_SUFFIXES]
            beside = [path for path in named if named[path] and (folder != home or home in own)]
            for path in (*beside, *(lists if len(lists) <= MAX_NEARBY_LISTS else ())):
                known.add(path)
                yield File(path, path.parent.parts, path.parent.relative_to(home).parts, None)


def _split_images_and_masks(
    files: Sequence[File], note: Callable[[str], None], progress: Progress
) -> tuple[list[File], list[File]]:
    """The pictures of steel, and the masks. Where the name leaves doubt, the pixels decide."""
    pictures, masks = list[File](), list[File]()
    for done, file in enumerate(files):
        progress(done, len(files))
        name = fold(file.path.name)
        if name.endswith(OVERLAY_SUFFIX) and file.path != file.root:
            continue
        if any(has_role(part, layout.PREVIEW_WORDS) for part in file.below) or name == "label_viz.png":
            if file.root:
                note(f"{file.path}: is a drawing of labels, and is not taught")
        elif name.endswith(MASK_SUFFIX):
            masks.append(file)
        else:
            given = filter(layout.is_structural, file.folders[-len(file.below) - 1 :])
            hinted = any(map(layout.is_named_as_mask, (file.path.stem, *file.below, *given)))
            (masks if hinted and mask_levels(file.path) else pictures).append(file)
    # A picture in a folder of masks, and named after an image outside it, is a drawing on that image and no steel.
    apart = {picture: any(has_role(part, MASK_WORDS) for part in picture.below[-2:]) for picture in pictures}
    stems = {bare_stem(picture.path.stem) for picture in pictures if not apart[picture]}
    masks += [picture for picture in pictures if apart[picture] and bare_stem(picture.path.stem) in stems]
    twins = defaultdict(list)
    for picture in pictures:
        twins[fold(picture.path.stem)].append(picture)
    for group in twins.values():  # as `a.jpg` and `a.png`
        if len({fold(picture.path.suffix) for picture in group}) > 1:
            progress(0, 1)
            levels = {picture: mask_levels(picture.path) for picture in group}
            most = max(count or 256 for count in levels.values())
            masks += [
                picture for picture, count in levels.items() if count and 2 * count < most and _is_lossless(picture)
            ]
    drawn = dict.fromkeys(masks)
    return [picture for picture in pictures if picture not in drawn], list(drawn)


def _is_lossless(file: File) -> bool:
    return not fold(file.path.suffix).startswith((".jp", ".jf"))
