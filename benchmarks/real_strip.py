"""A wide strip made of real frames, for the live benchmark. No seam between two frames looks like a defect.

Each frame is cut free of any dark margin, brought to the brightness of its neighbours, mirrored outwards, and faded
into them. Frames are sorted by brightness, so that none is changed by much.
"""

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from orsis.files.images.depth import to_8_bits
from orsis.files.images.reading import find_images, read_picture

FADE_PX = 64
MARGIN_PX = 96  # of background beside each edge of the strip
BACKGROUND = 6.0
LIGHT_SIGMA_PX = 96  # slower changes of light are evened out; no defect is as large
LINE_SIGMA_PX = 4  # so is the light of whole lines, which would otherwise show where one row of frames ends
MIN_SIDE_PX = 160
MAX_PIXELS = 400_000_000


def lit_part(pixels: np.ndarray) -> np.ndarray:
    """The widest run of columns that show strip from top to bottom, without the shading beside its edges."""
    if not pixels.size:
        return pixels
    lit = np.percentile(pixels[::4], 10, axis=0) > max(0.35 * np.percentile(pixels[::4, ::4], 80), 20)
    borders = np.flatnonzero(np.diff(lit, prepend=False, append=False)).reshape(-1, 2)
    left, right = max(borders, key=np.ptp, default=(0, 0))
    return pixels[:, left + 32 * (left > 0) : max(right - 32 * (right < len(lit)), 0)]


def read_frames(folder: Path) -> list[np.ndarray]:
    frames, pixels = [], 0
    for path in find_images([folder]):
        if min((frame := lit_part(lit_part(to_8_bits(read_picture(path))).T).T).shape) >= MIN_SIDE_PX:
            frames.append(frame)
            if (pixels := pixels + frame.size) > MAX_PIXELS:
                break
    if not frames:
        raise SystemExit(f"{folder} has no frame with {MIN_SIDE_PX} pixels of strip each way")
    return sorted(frames, key=np.mean)


def texture(frame: np.ndarray, rows: int) -> np.ndarray:
    """Its departure from its own light, as a fraction of that, mirrored outwards by half a fade."""
    levels = frame[:rows].astype(np.float32)
    levels /= cv2.GaussianBlur(levels.mean(axis=1, keepdims=True), (1, 0), 0, sigmaY=LINE_SIGMA_PX)
    small = cv2.GaussianBlur(
        cv2.resize(levels, None, fx=1 / 8, fy=1 / 8, interpolation=cv2.INTER_AREA), (0, 0), LIGHT_SIGMA_PX / 8
    )
    return np.pad(levels / cv2.resize(small, levels.shape[::-1]) - 1, FADE_PX // 2, "reflect")


def faded(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Rows of one fading into those of the other. The squares of the weights add up to 1, so the grain stays even."""
    angle = np.linspace(0, np.pi / 2, FADE_PX, dtype=np.float32)[:, None]
    return first * np.cos(angle) + second * np.sin(angle)


def rows_of_frames(frames: list[np.ndarray], width: int) -> Iterator[tuple[np.ndarray, float]]:
    """Frames side by side, and their mean brightness."""
    index = 0
    while index < len(frames):
        row = []
        while sum(frame.shape[1] for frame in row) < width:
            row.append(frames[min(index, len(frames) - 1)])
            index += 1
        rows = min(map(len, row))
        joined = texture(row[0], rows).T
        for part in (texture(frame, rows).T for frame in row[1:]):
            joined = np.concatenate([joined[:-FADE_PX], faded(joined[-FADE_PX:], part[:FADE_PX]), part[FADE_PX:]])
        yield joined[FADE_PX // 2 :][:width].T, float(np.mean([frame.mean() for frame in row]))


def real_strip(folder: Path, width: int, seed: int) -> Iterator[np.ndarray]:
    """Blocks of lines, with an edge of the strip on each side."""
    random, strip_width = np.random.default_rng(seed), width - 2 * MARGIN_PX
    tail, light = None, 0.0
    for row, next_light in rows_of_frames(read_frames(folder), strip_width):
        block = row[:-FADE_PX].copy()
        if tail is not None:
            block[:FADE_PX] = faded(tail, row[:FADE_PX])
        lights = np.linspace(light or next_light, next_light, len(block), dtype=np.float32)[:, None]
        lines = BACKGROUND + random.standard_normal((len(block), width), np.float32)
        lines[:, MARGIN_PX:-MARGIN_PX] = lights * (1 + block)
        yield np.clip(np.rint(lines), 0, 254).astype(np.uint8)
        tail, light = row[-FADE_PX:], next_light
