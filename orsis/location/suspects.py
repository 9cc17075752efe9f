"""The windows of a screened stretch that deserve a closer look."""

from collections.abc import Iterable

import cv2
import numpy as np

from orsis.imaging.levels import Map
from orsis.location.grid import box_of
from orsis.model.geometry import Box

TRAIL_SHARE = 0.65  # of the seed: fainter cells join a suspect area, so that a window holds a defect's tails
MARGIN_CELLS = 3  # of sound surface round a suspect area, for the filters and for grouping


def suspect_windows(evidence: Map, seed: float, also: Iterable[Box] = ()) -> list[Box]:
    """Boxes of cells, none overlapping another, round the areas whose `evidence` reaches `seed`, and round `also`."""
    windows = list(also)
    seeds = evidence >= seed
    if seeds.any():
        trails = cv2.dilate((evidence >= TRAIL_SHARE * seed).view(np.uint8), np.ones((3, 3), np.uint8))
        _, labels, stats, _ = cv2.connectedComponentsWithStats(trails)
        areas = stats[np.flatnonzero(np.bincount(labels[seeds])), :4].tolist()
        windows += [Box(*area).grown(MARGIN_CELLS - 1) for area in areas]
    frame = box_of(evidence)
    return _apart([window.intersection(frame) for window in windows], frame)


def _apart(windows: list[Box], frame: Box) -> list[Box]:
    """Replace boxes that touch by the box round them, until none does."""
    if len(windows) <= 12:
        apart: list[Box] = []
        while windows:
            window = windows.pop()
            met = next((other for other in apart if window.grown(1).intersection(other).area_px), None)
            if met is None:
                apart.append(window)
            else:
                apart.remove(met)
                windows.append(window.union(met))
        return sorted(apart)
    canvas = np.zeros((frame.height, frame.width), np.uint8)
    for window in windows:
        canvas[window.slices] = 1
    joined = [Box(*area) for area in cv2.connectedComponentsWithStats(canvas)[2][1:, :4].tolist()]
    return joined if len(joined) == len(windows) else _apart(joined, frame)
