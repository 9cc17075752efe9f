import json

import cv2
import numpy as np
import pytest

from orsis.cameras.flat_field import FlatField, calibrate, read_flat_field
from orsis.cameras.genicam import Viewfinder
from orsis.cameras.profile import profile_of
from orsis.cameras.settings import DeviceSettings
from orsis.model.errors import OrsisError
from orsis.model.image import Picture
from tests.cameras.calling import orsis
from tests.cameras.mill import ENCODER_TRIGGER

RANDOM = np.random.default_rng(0)
LAMP = np.cos(np.linspace(-0.9, 0.9, 512)) * RANDOM.normal(1, 0.03, 512)
DARK = RANDOM.integers(3, 12, 512)


def seen(level, lines=400, white=255):
    levels = (level * LAMP + DARK + RANDOM.normal(0, 2, (lines, 512))) * white / 255
    return levels.clip(0, white).round().astype(np.uint8 if white == 255 else np.uint16)


@pytest.mark.parametrize("bits", [8, 12])
def test_a_flat_field_levels_other_brightnesses_and_depths(bits):
    field, white = calibrate(Picture(seen(150)), Picture(seen(0))), 2**bits - 1
    raw = seen(70, white=white)
    raw[0, 256] = white
    flat = field.corrected(Picture(raw, bits)).pixels
    assert flat.mean(axis=0).std() < 0.01 * flat.mean() < 0.1 * raw.mean(axis=0).std()
    assert field.gain[256] < 1 and flat[0, 256] == white
    plain = ((raw - np.array(field.dark) * white) * field.gain).clip(0, white)
    assert np.abs(flat - plain)[1:].max() < 0.51


def test_the_dark_beyond_the_target_is_not_brightened():
    target = seen(150)
    target[:, :60] = 6
    assert set(calibrate(Picture(target)).gain[:60]) == {1.0}


@pytest.mark.parametrize(("level", "message"), [(4, "too dark"), (400, "saturates")])
def test_a_bad_target_is_refused(level, message):
    with pytest.raises(OrsisError, match=message):
        calibrate(Picture(seen(level)))


def test_a_flat_field_for_another_width_or_release_is_refused(tmp_path):
    with pytest.raises(OrsisError, match="is for 1 pixels a line, not 512"):
        FlatField(dark=(0,), gain=(1,)).corrected(Picture(seen(100)))
    for text in ('{"version": 2, "dark": [0], "gain": [1]}', '{"dark": [0], "gain": [1, 1]}', "gain"):
        (tmp_path / "flat.json").write_text(text)
        with pytest.raises(OrsisError, match=r"flat\.json: is not a flat field"):
            read_flat_field(tmp_path / "flat.json")


def test_the_profile_judges_exposure_and_its_focus_falls_with_blur():
    advice = [profile_of(Picture(seen(level))).advice.split(":")[0] for level in (-20, 30, 140, 300)]
    assert advice == ["too dark", "too dark", "exposure is good", "too bright"]
    focus = [profile_of(Picture(cv2.blur(seen(140), (size, 1)))).focus for size in (1, 2, 5)]
    assert focus == sorted(focus, reverse=True)


def test_a_standing_strip_is_named_as_the_reason_for_no_lines(mill):
    mill.show(seen(100))
    settings = DeviceSettings(producer=mill.producer, device="cam0", nodes=ENCODER_TRIGGER)
    with Viewfinder(settings) as finder, pytest.raises(OrsisError, match="move the strip"):
        finder.take(wait_s=0.2)


def test_the_commands_take_a_camera_from_listing_to_calibration(mill, tmp_path):
    mill.show(seen(150))
    assert "no GenTL producer" in orsis("cameras").err
    assert "SN-101" in orsis("cameras", "--producer", mill.producer).out
    config = tmp_path / "line.toml"
    assert (orsis("cameras", "example", config).status, orsis("cameras", "example", config).status) == (0, 1)
    edits = {
        'device = "40012345"': f"device = 'SN-100'\nproducer = '{mill.producer}'",
        "4096": "512",
        "# flat_": "flat_",
    }
    for old, new in edits.items():
        config.write_text(config.read_text().replace(old, new))

    assert "name one of its cameras: top, bottom" in orsis("cameras", "profile", "--config", config).err
    chosen = ("top", "--config", config, "--free-run")
    profile = json.loads(orsis("cameras", "profile", *chosen, "--count", 1, "--json").out)
    assert profile["advice"] == "exposure is good" and profile["mean"][0] < profile["mean"][256]
    assert orsis("cameras", "calibrate", *chosen).status == 0
    flat = read_flat_field(tmp_path / "top.flat.json").corrected(Picture(seen(150))).pixels
    assert np.ptp(flat.mean(axis=0)) < 4
