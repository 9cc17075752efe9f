"""Plain synthetic steel, simple enough that a test knows just what is on it."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from orsis.inspection.inspector import Inspector
from orsis.knowledge.base import KnowledgeBase
from orsis.knowledge.recogniser import Recogniser
from orsis.model.defect import Defect
from orsis.model.image import Picture
from orsis.model.settings import InspectionSettings
from orsis.teaching.fit.learner import Learner
from orsis.teaching.session.store import open_base


def steel(height=480, width=640, level=120.0, noise=3.0, seed=0):
    return np.random.default_rng(seed).normal(level, noise, (height, width))


def picture(levels, **details):
    return Picture(np.clip(np.rint(levels), 0, 255).astype(np.uint8), **details)


def inspector(recogniser=None, **settings):
    return Inspector(recogniser or Recogniser.untaught(), InspectionSettings(**{"threads": 1} | settings))


@cache
def taught_as_real():
    """Location learns nothing from samples that are marked synthetic, so here half of the shipped ones are not."""
    samples = open_base(None).samples[::2]
    return Learner().fit(KnowledgeBase((), tuple(replace(sample, synthetic=False) for sample in samples)))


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
