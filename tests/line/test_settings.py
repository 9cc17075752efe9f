import tempfile
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from orsis.files.paths import shipped
from orsis.line.config import LineSettings, checked_settings, read_settings, write_settings
from orsis.model.errors import OrsisError

EXAMPLE = shipped("resources", "line.toml").read_text("utf-8")
CAMERA = {"name": "top", "side": "top", "mm_along": 0.25, "mm_across": 0.25}


def read(text, folder, encoding="utf-8"):
    (folder / "line.toml").write_bytes(text.encode(encoding))
    return read_settings(folder / "line.toml")


def test_the_example_reads_the_same_as_windows_saves_it(tmp_path):
    assert read(EXAMPLE.replace("\n", "\r\n"), tmp_path, "utf-8-sig") == read(EXAMPLE, tmp_path)
    with pytest.raises(OrsisError, match="UTF-8"):
        read(EXAMPLE, tmp_path, "utf-16")


def test_the_example_shows_every_key(tmp_path):
    settings = read(EXAMPLE, tmp_path)
    keys = {*LineSettings.model_fields, *type(settings.cameras[0]).model_fields, *vars(settings.inspection)}
    assert {key for key in keys if key not in EXAMPLE} == set()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("version = 1", "", "version: this key is needed"),
        ("version = 1", "version = 2", "version: 2 needs a newer ORSIS"),
        ("ring_buffer_mb", "ring_bufer_mb", "ring_bufer_mb: there is no such key"),
        ("mm_along = 0.25\n", "mm_along = 0\n", r"camera\[2\].mm_along: should be greater"),
        ("mm_along = 0.25\n", "mm_along = nan\n", r"camera\[2\].mm_along: should be a finite"),
        ("mm_along = 0.25\n", "mm_along = true\n", r"camera\[2\].mm_along"),
        ("mm_along = 0.25\n", "mm_along = 0,25\n", "write decimals with a point"),
        ('side = "bottom"', 'side = "under"', r"camera\[2\].side: should be 'top' or 'bottom'"),
        ('side = "bottom"', 'side = "top"', "same offset_across_mm"),
        ('name = "bottom"', 'name = "top "', "two cameras have the name 'top'"),
        ('"40012346"', '"40012345"', "a different `device` each"),
        ('["ExposureTime", 30.0]', '["ExposureTime"]', r"camera\[1\].nodes\[4\]: must be a node and its value"),
        ('trigger = "encoder"', 'trigger = "free"', r"camera\[1\]: .* needs line_rate_hz"),
        ("offset_along_mm = 1500", 'trigger = "free"\nline_rate_hz = 9000', "needs speed_m_s"),
        ("offset_along_mm = 1500", 'replay = "a.tif"', "every camera or for none"),
        ('# kdb = "mill.kdb"', r'kdb = "C:\teaching\new.kdb"', "kdb: .* single quotes"),
        ("# speed_m_s = 6.0", "speed_m_s = 360", "speed_m_s: should be less"),
        ("sensitivity = 1.0", "sensitivity = 9", "inspection: sensitivity must be from"),
        ("# [plant]", '[plant]\naddress = "0.0.0.0"', "plant: .* needs encryption and a login"),
    ],
)
def test_an_error_names_the_key(tmp_path, old, new, message):
    assert old in EXAMPLE
    with pytest.raises(OrsisError, match=message):
        read(EXAMPLE.replace(old, new), tmp_path)


def test_a_serial_number_may_be_typed_without_quotes(tmp_path):
    assert read(EXAMPLE.replace('"40012345"', "40012345"), tmp_path) == read(EXAMPLE, tmp_path)


def test_a_password_reaches_no_message(tmp_path):
    for mistake in ('database = "postgresql://me:hunter2@db/x', 'databse = "postgresql://me:hunter2@db/x"'):
        with pytest.raises(OrsisError) as caught:
            read(mistake + "\n" + EXAMPLE, tmp_path)
        assert "hunter2" not in str(caught.value)


scalars = st.booleans() | st.integers(-(2**63), 2**63 - 1) | st.floats(allow_nan=False) | st.text(max_size=8)
sizes = st.floats(0.001, 100)
cameras = st.fixed_dictionaries(
    {"side": st.sampled_from(["top", "bottom"]), "mm_along": sizes, "mm_across": sizes},
    optional={
        "nodes": st.lists(st.tuples(st.text(max_size=8), scalars), max_size=4),
        "offset_along_mm": st.floats(-1e5, 1e5),
        "first_pixel": st.sampled_from(["operator", "drive"]),
    },
)


@given(st.lists(cameras, min_size=1, max_size=3), st.sampled_from([None, {}, {"port": 1}]), st.sampled_from([None, []]))
def test_what_is_written_reads_back_the_same(tables, plant, alarms):
    tables = [{"name": f'"{n}\\', "device": str(n), "offset_across_mm": n, **table} for n, table in enumerate(tables)]
    settings = checked_settings({"version": 1, "camera": tables, "plant": plant, "inspection": {"alarms": alarms}})
    with tempfile.TemporaryDirectory() as folder:
        write_settings(Path(folder, "line.toml"), settings)
        assert read_settings(Path(folder, "line.toml")) == settings


@given(st.sampled_from([*CAMERA, "nodes", "producer", "device", "trigger"]), scalars | st.lists(scalars, max_size=2))
def test_any_value_is_taken_or_refused_under_its_key(key, value):
    try:
        checked_settings({"version": 1, "camera": [{**CAMERA, key: value}]})
    except OrsisError as error:
        assert key in str(error)


@given(st.integers(0, len(EXAMPLE)), st.integers(0, 30), st.text(max_size=5))
def test_a_damaged_file_never_ends_in_a_traceback(start, length, text):
    with tempfile.TemporaryDirectory() as folder, suppress(OrsisError):
        assert read(EXAMPLE[:start] + text + EXAMPLE[start + length :], Path(folder)).cameras
