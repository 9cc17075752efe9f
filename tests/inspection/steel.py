"""Plain synthetic steel, simple enough that a test knows just what is on it."""

import numpy as np
import pytest

from orsis.inspection.inspector import Inspector
from orsis.knowledge.recogniser import Recogniser
from orsis.model.defect import Defect
from orsis.model.picture import Picture
from orsis.model.settings import InspectionSettings


def steel(height=480, width=640, level=120.0, noise=3.0, seed=0):
    return np.random.default_rng(seed).normal(level, noise, (height, width))


def picture(levels, **details):
    return Picture(np.clip(np.rint(levels), 0, 255).astype(np.uint8), **details)


def inspector(recogniser=None, **settings):
    return Inspector(recogniser or Recogniser.untaught(), InspectionSettings(**{"threads": 1} | settings))


def inspect(levels, recogniser=None, **settings):
    with inspector(recogniser, **settings) as it:
        return it.inspect(levels if isinstance(levels, Picture) else picture(levels))


def streamed(it, pixels, frame_lines, scale=None):
    stream = it.stream(pixels.shape[1], 8, scale)
    found = [f for top in range(0, len(pixels), frame_lines) for f in stream.feed(pixels[top : top + frame_lines])]
    return found + stream.finish()


def of_kind(findings, kind=Defect):
    return [finding for finding in findings if isinstance(finding, kind)]


def near(box, expected, within_px=3):
    x, y, width, height = expected
    return (box.x, box.y, box.right, box.bottom) == pytest.approx((x, y, x + width, y + height), abs=within_px)
