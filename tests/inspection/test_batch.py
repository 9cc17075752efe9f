from itertools import islice

import numpy as np
import pytest
import tifffile

from orsis.files.images.reading import read_pages
from orsis.inspection import batch
from orsis.inspection.batch import Failed, Job, inspect_files
from orsis.inspection.inspector import Inspector
from orsis.knowledge.recogniser import Recogniser
from orsis.model.errors import OrsisError
from orsis.model.settings import InspectionSettings

PAGES = 12


@pytest.fixture
def inspector():
    with Inspector(Recogniser.untaught(), InspectionSettings(threads=2)) as inspector:
        yield inspector


@pytest.fixture
def coil(tmp_path):
    frames = np.random.default_rng(0).integers(116, 125, (PAGES, 64, 64), np.uint8)
    tifffile.imwrite(tmp_path / "coil.tif", frames, photometric="minisblack")
    return tmp_path / "coil.tif"


def test_reading_stays_a_few_pictures_ahead_of_the_answers(inspector, coil, monkeypatch):
    read, pages = [], batch.read_pages
    monkeypatch.setattr(batch, "read_pages", lambda path, **how: (read.append(p) or p for p in pages(path, **how)))
    for number, answer in enumerate(inspect_files(inspector, [coil], Job())):
        assert answer.inspection.page == number
        assert len(read) <= number + 5
    assert len(read) == PAGES


def test_progress_rises_through_the_pages_of_a_file(inspector, coil):
    shares = []
    list(
        inspect_files(
            inspector, [coil, coil.with_name("absent")], Job(), lambda done, total: shares.append(done / total)
        )
    )
    assert shares == sorted(shares)
    assert (len(set(shares)), shares[-1]) == (PAGES + 1, 1)


def test_a_fault_on_one_picture_fails_that_picture_alone(inspector, coil, monkeypatch):
    inspect = inspector.inspect
    monkeypatch.setattr(inspector, "inspect", lambda picture, _: inspect(picture) if picture.page else 1 / 0)
    first, *rest = inspect_files(inspector, [coil], Job())
    assert "ZeroDivisionError" in first.message
    assert [isinstance(answer, Failed) for answer in rest] == [False] * (PAGES - 1)


def test_progress_does_not_fall_back_when_a_later_page_fails(inspector, coil, monkeypatch):
    def failing(path, **how):
        yield from islice(read_pages(path, **how), 5)
        raise OrsisError("is truncated")

    shares = []
    monkeypatch.setattr(batch, "read_pages", failing)
    *_, last = inspect_files(inspector, [coil], Job(), lambda done, total: shares.append(done / total))
    assert (last.message, shares, shares[-1]) == ("is truncated", sorted(shares), 1)
