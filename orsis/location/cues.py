"""What the taught location sees of each place: contrast and roughness at several scales, against the sound surface."""

import cv2
import numpy as np

from orsis.imaging.levels import Map, fast_log
from orsis.location.cells import Stat
from orsis.location.closeup import Closeup
from orsis.location.grid import box_of
from orsis.model.kernels import kernel

CUE_COUNT = 40
SURFACE_CUE_COUNT = len(Stat)

LEAST_CONTRAST = 0.01  # log ratio: keeps the cues of a very smooth surface from magnifying nothing
_NEAR = np.ones((5, 5), np.uint8)


def surface_cues(closeup: Closeup) -> Map:
    """The cues that all places of a stretch share: how rough its sound surface is."""
    return np.log(closeup.sound + np.float32(0.002))


def place_cues(closeup: Closeup) -> Map:
    """`[cue, row, column]` for the places in a window of cells."""
    places = box_of(closeup.say)
    unit = np.float32(closeup.sound[Stat.PEAK] + LEAST_CONTRAST)
    cues = np.empty((CUE_COUNT, places.height, places.width), np.float32)
    size = (places.width, places.height)
    level = closeup.levelled / unit
    cues[0], cues[1] = level, closeup.filtered / unit
    smooth = cv2.GaussianBlur(level, (5, 5), 1.0, dst=cues[2])
    cv2.dilate(smooth, _NEAR, dst=cues[3])
    cv2.erode(smooth, _NEAR, dst=cues[4])
    along, across = cv2.blur(level, (1, 13), dst=cues[5]), cv2.blur(level, (13, 1), dst=cues[6])
    cv2.blur(along, (7, 1), dst=cues[7])
    cv2.blur(across, (1, 7), dst=cues[8])
    measures = _measures(level, np.ascontiguousarray(closeup.edges), 1 / (0.6 * (closeup.sound[Stat.ACROSS] + closeup.sound[Stat.ALONG]) + 0.002))
    cv2.GaussianBlur(np.ascontiguousarray(measures[:, :, 2]), (5, 5), 1.0, dst=cues[9])
    index = 10
    coarse = cv2.pyrDown(measures)
    coarse = np.dstack([coarse, cv2.pyrDown(level)])
    for step in range(4):
        if step:
            coarse = cv2.pyrDown(coarse)
        smooth = cv2.GaussianBlur(coarse, (3, 3), 0.8)
        for plane in cv2.split(smooth):
            cv2.resize(plane, size, dst=cues[index]); index += 1
        if step in (0, 1):
            for plane in cv2.split(coarse)[2:5:2]:
                cv2.resize(cv2.dilate(plane, _NEAR), size, dst=cues[index]); index += 1
            cv2.resize(cv2.erode(cv2.split(coarse)[4], _NEAR), size, dst=cues[index]); index += 1
        if step == 1:
            for k in ((1, 11), (11, 1)):
                for plane in cv2.split(cv2.blur(coarse, k))[2:5:2]:
                    cv2.resize(plane, size, dst=cues[index]); index += 1
    _squash(cues.reshape(-1))
    return cues


@kernel
def _measures(level: Map, edges: Map, per_edge: float) -> Map:
    rows, columns = level.shape
    out = np.empty((rows, columns, 4), np.float32)
    for y in range(rows):
        for x in range(columns):
            out[y, x, 0] = abs(level[y, min(x + 1, columns - 1)] - level[y, max(x - 1, 0)])
            out[y, x, 1] = abs(level[min(y + 1, rows - 1), x] - level[max(y - 1, 0), x])
            out[y, x, 2] = edges[y, x] * per_edge
            out[y, x, 3] = abs(level[y, x])
    return out


@kernel
def _squash(values: Map) -> None:
    """Compress each value to the signed logarithm of its size, so that faint and strong defects share a range."""
    for i in range(values.size):
        size = fast_log(np.float32(1) + abs(values[i]))
        values[i] = size if values[i] > 0 else -size
