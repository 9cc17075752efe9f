import doctest

import cv2
import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from orsis.location import tracers
from orsis.location.tracers import thread_hull, trace_contour, trace_fragments


@st.composite
def masks(draw):
    """Speckle of any density: spurs, diagonal links, holes and objects on the border."""
    shape = draw(st.integers(1, 40)), draw(st.integers(1, 40))
    random = np.random.default_rng(draw(st.integers(0, 2**32)))
    mask = (random.random(shape) < draw(st.floats(0.1, 0.95))).astype(np.uint8)
    mask[random.integers(shape[0]), random.integers(shape[1])] = 1
    return mask


def opencv_border(mask):
    borders, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    return min((border[:, 0] for border in borders), key=lambda border: (border[0, 1], border[0, 0]))


def opencv_corners(points):
    return sorted({tuple(corner) for corner in cv2.convexHull(points)[:, 0].tolist()})


@settings(max_examples=400)
@given(masks())
def test_the_wheel_touches_the_same_pixels_as_opencv_in_the_same_order(mask):
    assert trace_contour(mask).tolist() == opencv_border(mask).tolist()


@settings(max_examples=400)
@given(masks())
def test_the_thread_catches_the_same_corners_as_opencv(mask):
    border = trace_contour(mask)
    corners = thread_hull(border)
    assert sorted(map(tuple, corners.tolist())) == opencv_corners(border)
    assert corners[0].tolist() == border[0].tolist()
    assert cv2.contourArea(corners, oriented=True) == -cv2.contourArea(cv2.convexHull(border))


@settings(max_examples=300)
@given(st.lists(st.tuples(st.integers(-6, 6), st.integers(-6, 6)), min_size=1, max_size=12))
def test_the_thread_goes_round_any_points(points):
    points = np.array(points, np.int32)
    assert sorted(map(tuple, thread_hull(points).tolist())) == opencv_corners(points)


def test_a_hull_far_down_a_coil_does_not_overflow():
    corners = np.array([[0, 0], [0, 80_000], [60_000, 80_000], [60_000, 0]], np.int32) + np.int32([0, 2_000_000_000])
    assert thread_hull(np.vstack([corners, corners[0] + 5])).tolist() == corners.tolist()


def test_a_border_much_longer_than_its_box_is_whole():
    comb = np.zeros((60, 61), np.uint8)
    comb[0], comb[:, ::2] = 255, 255
    assert trace_contour(comb).tolist() == opencv_border(comb).tolist()


def test_one_pixel_one_row_and_nothing():
    assert trace_contour(np.ones((1, 1), np.uint8)).tolist() == [[0, 0]]
    row = trace_contour(np.ones((1, 3), np.uint8))
    assert row.tolist() == [[0, 0], [1, 0], [2, 0], [1, 0]]
    assert thread_hull(row).tolist() == [[0, 0], [2, 0]]
    nothing = trace_contour(np.zeros((3, 3), np.uint8))
    assert nothing.shape == thread_hull(nothing).shape == (0, 2)


def test_the_examples_hold():
    assert doctest.testmod(tracers) == (0, 2)


@settings(max_examples=200)
@given(masks())
def test_one_border_takes_in_every_fragment_and_stays_within_their_hull(mask):
    inside, hull = np.zeros((2, *mask.shape), np.uint8)
    cv2.fillPoly(inside, [trace_fragments(mask, 7, 9)], 1, offset=(-7, -9))
    cv2.fillPoly(hull, [cv2.convexHull(cv2.findNonZero(mask))], 1)
    assert inside[mask > 0].all()
    assert cv2.dilate(hull, None)[inside > 0].all()


def test_a_flood_of_fragments_is_wrapped_in_its_hull():
    mask = np.zeros((99, 99), np.uint8)
    mask[::2, ::2] = 1
    assert trace_fragments(mask, 0, 0).tolist() == [[0, 0], [0, 98], [98, 98], [98, 0]]
