"""The synthetic pictures that ship with ORSIS."""

from collections.abc import Iterator
from pathlib import Path

import tifffile

from orsis.files.atomic import replacing
from orsis.model.errors import OrsisError
from orsis.simulation.plan import Placed, Plan
from orsis.simulation.strip import Still, Strip, draw_still
from orsis.simulation.surface import Surface
from orsis.simulation.truth import CLASSES, EDGE_BREAK, HOLE

SAMPLE_SEED = 0
"""The default knowledge base is taught on other seeds."""

_DESCRIPTION = "Synthetic steel strip, drawn by ORSIS"

_MIXED = (
    Placed("tear", 300, 170, 130),
    Placed("scale", 720, 260),
    Placed("file mark", 220, 520),
    Placed("cleavage crack", 520, 440),
    Placed("cusping", 790, 600),
)
_BROKEN = Placed(HOLE, 400, 150), Placed(EDGE_BREAK, 0, 320)


def sample_stills() -> Iterator[tuple[str, Still]]:
    """Each sample's file name, picture and truth."""
    for class_name in CLASSES:
        yield f"{class_name.replace(' ', '_')}.tif", draw_still(class_name, SAMPLE_SEED)
    yield "sound.tif", draw_still(None, SAMPLE_SEED)
    for name, surface, lines, placed in (
        ("strip.tif", Surface(1024), 768, _MIXED),
        ("hole_and_edge_break.tif", Surface(640, rough=True), 480, _BROKEN),
    ):
        strip = Strip(surface, Plan(defects_per_mpx=0, placed=placed), SAMPLE_SEED)
        yield name, Still(strip.picture(lines, name=name), tuple(strip.truth(0, lines)))


def write_samples(folder: Path) -> list[Path]:
    """Write the samples as TIFF files. A picture that ORSIS did not draw is never replaced."""
    stills = {folder / name: still for name, still in sample_stills()}
    for path in stills:
        if path.exists() and not _is_sample(path):
            raise OrsisError(f"{path}: is not one of the samples of ORSIS, so it is left alone: choose another folder")
    for path, still in stills.items():
        with replacing(path) as file:
            tifffile.imwrite(file, still.picture.pixels, compression="zlib", description=_DESCRIPTION, metadata=None)
    return list(stills)


def _is_sample(path: Path) -> bool:
    try:
        with tifffile.TiffFile(path) as tiff:
            return tiff.pages.first.description == _DESCRIPTION
    except (OSError, ValueError, IndexError):
        return False
