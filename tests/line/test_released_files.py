"""Files that a release has written open in every later one."""

import shutil
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np

from orsis.line.assembly import configured_line
from orsis.line.config import read_settings
from orsis.line.knowledge import KnowledgeRegistry
from orsis.model.defect import DefectKind
from orsis.model.geometry import Box, Scale
from orsis.model.image import Picture
from orsis.model.settings import AlarmRule
from orsis.teaching.queue import TeachingQueue
from tests.line.bench import hand_fed, line_of

FIRST = Path(__file__).parent / "released" / "0.1.0"


def test_settings_and_flat_field_of_the_first_release():
    settings = read_settings(FIRST / "line.toml")
    line = configured_line(settings)
    near, far = line.cameras
    assert (line.settings.name, line.settings.speed_m_s, line.settings.ring_buffer_mb, line.real) == (
        "Линия 2",
        5.5,
        512,
        True,
    )
    assert (line.settings.kdb, line.settings.database) == (
        FIRST / "knowledge" / "mill.kdb",
        str(FIRST / "records.sqlite"),
    )
    assert (line.settings.quality.grading, line.settings.plant.private_key) == (
        FIRST / "grading.toml",
        FIRST / "line.pem",
    )
    assert line.settings.inspection.alarms == (
        AlarmRule("open", ("unknown",), (DefectKind.HOLE, DefectKind.EDGE_BREAK), 4, 16),
    )
    assert far.mounting == replace(
        near.mounting, name="top far", offset_across_mm=980, offset_along_mm=0, operator_first=False
    )
    assert (near.mounting.scale, near.mounting.offset_along_mm, far.line_rate_hz) == (Scale(0.5, 0.25), 40.5, 20_000)
    assert [type(value) for _, value in settings.cameras[0].nodes] == [int, float, bool, str]
    assert near.flat_field.corrected(Picture(np.full((1, 4), 100, np.uint8))).pixels.tolist() == [[100, 180, 50, 125]]
    assert "database" not in line.recorded_settings


def test_teaching_queue_of_the_first_release():
    queue = TeachingQueue(FIRST / "queue")
    (entry,) = queue.entries()
    picture = queue.picture(entry)
    assert (entry.coil, entry.position_m, entry.outline.box) == ("C-17", 412.5, Box(1, 1, 3, 2))
    assert (picture.bit_depth, picture.scale, picture.pixels[3, 5]) == (12, Scale(0.5, 0.25), 2300)


def test_publications_of_the_first_release(kdb, tmp_path):
    shutil.copy(FIRST / "history.json", tmp_path)
    shutil.copy(kdb, tmp_path / "second.kdb")
    with closing(KnowledgeRegistry(line_of(None, hand_fed()), tmp_path)) as registry:
        assert (registry.setup().knowledge.name, registry.setup().knowledge.previous) == ("mill.kdb", "def.kdb")
