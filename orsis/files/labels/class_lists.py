"""The files that name classes: for YOLO's numbers, and for a mask's numbers and colours."""

import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from orsis.files.images.reading import IMAGE_SUFFIXES
from orsis.files.labels import marks
from orsis.files.labels.layout import LEVELS_UP, absolute, fold
from orsis.files.labels.marks import FileError
from orsis.model.classes import class_key

Colour = tuple[int, int, int]

UNMARKED = ("background", "bg", "unlabelled", "unlabeled", "void", "ignore")
"""What a legend calls the pixels that are no defect."""

IMAGE_NAME = re.compile(
    rf"""(?i)(?<![^\s"'<>,;/\\])[^\s"'<>,;/\\]{{1,200}}?\.(?:{"|".join(suffix[1:] for suffix in IMAGE_SUFFIXES)})\b"""
)
"""A file that holds one lists images, and not classes."""

_NAME_FILES = ("classes.txt", "obj.names", "classes.names", "data.yaml", "data.yml", "dataset.yaml")
_OTHER_NAME_FILES = (".yaml", ".yml", ".names", ".labels", "labels.txt", "class_names.txt", "label_list.txt")
_LEGEND_FILES = (
    *("labelmap.txt", "label_colors.txt", "class_dict.csv", "_classes.csv", "classes.csv"),
    *("class_names.txt", "label_names.txt", "classes.txt", "labels.txt"),
)
_LEGEND_ROWS = (
    r"(?P<name>.+?)\s*[:,;\t]\s*(?P<r>\d+)[,;\s]+(?P<g>\d+)[,;\s]+(?P<b>\d+)(\W.*)?",
    r"(?P<r>\d+)[,;\s]+(?P<g>\d+)[,;\s]+(?P<b>\d+)[,;\s]+(?P<name>.+)",
    r"(?P<index>\d+)\s*[,;:\s]\s*(?P<name>[^\d\s:].*)",
    r"(?P<name>.+?)\s*[,;:\t=]\s*(?P<index>\d+)",
)


@dataclass(frozen=True)
class Legend:
    """The classes of a mask's numbers and colours."""

    file: Path
    names: Mapping[int | Colour, str]
    certain: bool  # False for a bare list of classes, which may be meant for boxes

    @classmethod
    def read(cls, path: Path) -> "Legend":
        lines = [line.strip().replace('"', "") for line in marks.read_text(path).splitlines()]
        lines = [
            line for line in lines if line and line[0] != "#" and line != "__ignore__" and not IMAGE_NAME.search(line)
        ]
        rows = [found.groupdict() for line in lines if (found := _first_match(line))]
        rows = rows or [{"name": line.removesuffix(":::")} for line in lines]
        first = 0 if rows and class_key(rows[0]["name"]) in UNMARKED else 1
        names: dict[int | Colour, str] = {}
        for index, row in enumerate(rows, first):
            names[int(row.get("index", index))] = row["name"]
            if "r" in row:
                names[int(row["r"]), int(row["g"]), int(row["b"])] = row["name"]
        return cls(path, names, not first or any(len(row) > 1 for row in rows))

    def name(self, index: int | None, colour: Colour) -> str | None:
        """Where neither the mask has numbers nor the legend colours, the colours are those of Pascal VOC."""
        if index is None and self.certain and all(isinstance(key, int) for key in self.names):
            index = next((number for number in range(256) if _voc_colour(number) == colour), None)
        return self.names.get(colour) or (None if index is None else self.names.get(index))


class ClassLists:
    """Finds the list that is nearest to a label, unless one was given. Each is read once."""

    def __init__(self, given: Iterable[Path], note: Callable[[str], None]) -> None:
        self._note = note
        self._given = [path for path in given if is_class_list(path)]
        self._listings: dict[Path, dict[str, Path]] = {}
        self._names: dict[Path, list[str] | FileError | None] = {}
        self._legends: dict[Path, Legend] = {}

    def class_names(self, label: Path) -> list[str] | None:
        """YOLO's classes by number."""
        candidates = [self._given]
        for listing in self._listings_above(label):
            candidates += [[listing[name]] for name in _NAME_FILES if name in listing]
            candidates.append([path for name, path in listing.items() if name.endswith(_OTHER_NAME_FILES)])
        for paths in candidates:
            lists = {path: names for path in paths if (names := self._read(path)) is not None}
            if len(set(map(tuple, lists.values()))) > 1:
                raise FileError(f"{' and '.join(map(str, lists))} list different classes: give the right one as a path")
            if lists:
                path, names = next(iter(lists.items()))
                self._note_other_orders(path, names, candidates[1:] if paths is not self._given else [])
                return names
        return None

    def _note_other_orders(self, path: Path, names: list[str], candidates: list[list[Path]]) -> None:
        """labelImg rewrites classes.txt in the order in which classes are used."""
        for other in (other for paths in candidates for other in paths if fold(other.name) in _NAME_FILES):
            with suppress(FileError):
                if any(class_key(a) != class_key(b) for a, b in zip(names, self._read(other) or (), strict=False)):
                    self._note(f"{path} names the classes, and {other} has another order: give the right one as a path")

    def legend(self, mask: Path) -> Legend | None:
        listings = [{fold(path.name): path for path in self._given}, *self._listings_above(mask)]
        path = next((listing[name] for listing in listings for name in _LEGEND_FILES if name in listing), None)
        if path is None:
            return None
        if path not in self._legends:
            self._legends[path] = Legend.read(path)
        return self._legends[path]

    def _read(self, path: Path) -> list[str] | None:
        """A file that may be something else is passed over when it cannot be read."""
        if path not in self._names:
            try:
                self._names[path] = _read_class_names(path)
            except FileError as error:
                self._names[path] = error if fold(path.name) in _NAME_FILES or path in self._given else None
        if isinstance(names := self._names[path], FileError):
            raise FileError(str(names))
        return names

    def _listings_above(self, path: Path) -> list[dict[str, Path]]:
        folders = absolute(path).parents[: LEVELS_UP + 1]
        for folder in folders:
            if folder not in self._listings:
                self._listings[folder] = {}
                with suppress(OSError):
                    self._listings[folder] = {fold(p.name): p for p in sorted(filter(is_class_list, folder.iterdir()))}
        return [self._listings[folder] for folder in folders]


def is_class_list(path: Path) -> bool:
    name = fold(path.name)
    return not name.startswith(".") and (name in (*_NAME_FILES, *_LEGEND_FILES) or name.endswith(_OTHER_NAME_FILES))


def _read_class_names(path: Path) -> list[str] | None:
    """YOLO's classes by number: a name a line, or the `names` of a YAML file. None for YAML that has none."""
    text = marks.read_text(path)
    if path.suffix.casefold() not in (".yaml", ".yml"):
        lines = [line.strip() for line in text.strip().splitlines()]
        numbered = [re.fullmatch(rf"{index}\s*[\s:,;]\s*(.+)", line) for index, line in enumerate(lines)]
        return [row[1] for row in numbered if row] if all(numbered) else None if IMAGE_NAME.search(text) else lines
    import yaml

    try:
        settings = yaml.load(text, yaml.BaseLoader)  # every value stays text, so a class may be called `no` or `007`
    except (yaml.YAMLError, RecursionError) as error:
        raise FileError(f"{path}: is not well-formed YAML: {' '.join(str(error).split())}") from error
    if not isinstance(settings, dict) or (names := settings.get("names")) is None:
        return None
    if isinstance(names, dict):
        names = [names.get(str(index)) for index in range(len(names))]
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise FileError(f"{path}: needs `names`: a list of class names, or names by number from 0")
    return names


@cache
def _voc_colour(index: int) -> Colour:
    """Pascal VOC deals a number's bits out to red, green and blue in turn, from the highest bit of each."""
    red, green, blue = (sum((index >> 3 * bit + channel & 1) << 7 - bit for bit in range(3)) for channel in range(3))
    return red, green, blue


def _first_match(line: str) -> re.Match[str] | None:
    return next(filter(None, (re.fullmatch(pattern, line) for pattern in _LEGEND_ROWS)), None)
