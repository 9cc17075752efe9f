from pytest import approx

from orsis.line.acquire.odometer import Odometer, SpeedSignal


def running_until_two_seconds(signal):
    odometer = Odometer(signal)
    for tick in range(21):
        odometer.moved("top", 100.0 * tick, 100, tick / 10)
    return odometer


def test_a_camera_that_counts_is_at_most_a_frame_behind():
    odometer = running_until_two_seconds(SpeedSignal())
    assert [odometer.travelled_mm(at) for at in (2.05, 9)] == approx([2050, 2100])
    odometer.waited("top", 9)
    odometer.lose("top")
    assert odometer.travelled_mm(20) == approx(2000)


def test_without_a_camera_the_last_speed_holds_unless_the_plant_knows_better():
    for signal, expected in ((SpeedSignal(), 5000), (SpeedSignal(0.5), 3500)):
        odometer = running_until_two_seconds(signal)
        odometer.lose("top")
        assert odometer.travelled_mm(5) == approx(expected)
