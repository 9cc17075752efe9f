"""What `orsis fractal` takes a file to hold."""

from pathlib import Path

import numpy as np

from orsis.fractal.arrays import MAX_VALUES, Array
from orsis.model.errors import OrsisError

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".xyz")
_WORKBOOK_SUFFIXES = (".xlsx", ".xls", ".ods")


def read_numbers(path: Path, page: int | None, channels: bool, decimal: str | None) -> Array:
    """A table's cells, an array's values or an image's grey levels."""
    suffix = path.suffix.lower()
    if suffix in _WORKBOOK_SUFFIXES:
        raise OrsisError(f'{path}: is a workbook: save the sheet as "CSV UTF-8"')
    if suffix not in (*TABLE_SUFFIXES, ".npy"):
        return _read_image(path, page, channels)
    if page is not None or channels:
        raise OrsisError(f"{path}: has no pages; --page and --channels are for TIFF images")
    if suffix == ".npy":
        return _read_array(path)
    from orsis.fractal.files import read_points

    return read_points(path, decimal)


def _read_array(path: Path) -> Array:
    try:
        # Mapped, so that an array past the limit is refused before it is read.
        return np.lib.format.open_memmap(path, "r")
    except OSError as error:
        raise OrsisError(f"{path}: cannot be read: {error.strerror or error}") from error
    except Exception as error:  # the header's parser raises whatever it runs into
        raise OrsisError(f"{path}: is not a whole .npy array of numbers: {error}") from error


def _read_image(path: Path, page: int | None, channels: bool) -> Array:
    from orsis.files.images.reading import read_only_page, read_pages, read_picture

    if page is not None:
        return read_picture(path, page).pixels
    if not channels:
        return read_only_page(path, "choose one with --page, or take them all with --channels").pixels
    pages: list[Array] = []
    for picture in read_pages(path):
        if pages and picture.pixels.shape != pages[0].shape:
            raise OrsisError(f"{path}: its pages differ in size, so they are not channels of one image")
        if (len(pages) + 1) * picture.pixels.size > MAX_VALUES:
            raise OrsisError(f"{path}: its pages hold more than the limit of {MAX_VALUES:,} values")
        pages.append(picture.pixels / np.float32(picture.white))
    return np.stack(pages, axis=-1)
