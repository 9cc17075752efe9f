"""Where an image on the bench comes from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from orsis.files.images.reading import count_pages, find_images, read_picture
from orsis.files.paths import shipped
from orsis.model.errors import OrsisError
from orsis.model.geometry import Scale
from orsis.model.image import Picture
from orsis.model.progress import Progress


@dataclass(frozen=True)
class Source:
    """A page of a file, or a picture that is already in memory."""

    origin: Path | Picture
    page: int | None = None  # None in a file of one page

    @property
    def path(self) -> Path | None:
        return self.origin if isinstance(self.origin, Path) else None

    @property
    def name(self) -> str:
        return (self.origin.name or "Picture") + ("" if self.page is None else f", page {self.page + 1}")

    @property
    def folder_name(self) -> str:
        return self.path.absolute().parent.name if self.path else ""

    @property
    def synthetic(self) -> bool:
        return self.path is not None and self.path.resolve().is_relative_to(shipped("sample_images"))

    def read(self, scale: Scale | None = None) -> Picture:
        """`scale` holds for a picture that has none of its own."""
        if isinstance(self.origin, Path):
            return read_picture(self.origin, page=self.page or 0, scale=scale)
        return replace(self.origin, scale=self.origin.scale or scale)


def list_sources(origins: Sequence[Path | Picture], progress: Progress) -> list[Source]:
    """Every page of these files and of the images in these folders. A bad file is listed too: opening it says why."""
    paths = find_images(origin for origin in origins if isinstance(origin, Path))
    sources = [Source(origin) for origin in origins if isinstance(origin, Picture)]
    for done, path in enumerate(paths):
        progress(done, len(paths))
        try:
            pages = count_pages(path)
        except OrsisError:
            pages = 1
        sources += [Source(path, page) for page in range(pages)] if pages > 1 else [Source(path)]
    if not sources:
        raise OrsisError(f"{', '.join(map(str, origins))}: holds no JPEG, BMP, TIFF or PNG image")
    return sources
