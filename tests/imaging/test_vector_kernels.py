"""The kernels that are written with explicit vectors, and the polygons, against numpy, SciPy and OpenCV."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from orsis.imaging.polygons import fill_polygon
from orsis.imaging.products import dot_rows
from orsis.imaging.sliding import FADING_MEAN, MAXIMUM, MEAN, MINIMUM, fill_mirrored, slide

sides = st.integers(5, 50)


def noise(*shape):
    return np.random.default_rng(shape).random(shape, np.float32)


@given(sides, sides, st.integers(0, 4), st.integers(0, 4))
def test_sliding_filters_match_scipy_in_place_and_leave_their_neighbours_alone(rows, columns, across, along):
    source, size = noise(rows, columns), (2 * along + 1, 2 * across + 1)
    for kind, expected in (
        (MEAN, ndimage.uniform_filter(source, size, mode="mirror")),
        (FADING_MEAN, ndimage.uniform_filter(source, size, mode="constant")),
        (MAXIMUM, ndimage.maximum_filter(source, size, mode="mirror")),
        (MINIMUM, ndimage.minimum_filter(source, size, mode="mirror")),
    ):
        planes = np.array([source] * 3)
        slide(planes[1], across, along, kind, planes[1])
        assert planes == pytest.approx(np.array([source, expected, source]), abs=1e-5)


@given(sides, sides, st.integers(-4, 0), st.integers(-4, 0), st.integers(-1, 4))
def test_a_part_that_reaches_beyond_the_border_is_mirrored(rows, columns, left, top, beyond):
    source = noise(rows, columns)
    out = np.empty((rows - top + beyond, columns - left + beyond), np.float32)
    fill_mirrored(source, left, top, out)
    assert (out == np.pad(source, 4, "reflect")[4 + top : 4 + rows + beyond, 4 + left : 4 + columns + beyond]).all()


@given(st.integers(1, 9), st.integers(1, 9), sides)
def test_the_products_of_rows_match_numpy(rows, columns, size):
    left, right, out = noise(rows, size), noise(columns, size)[::-1].copy(), np.empty((rows, columns), np.float32)
    dot_rows(left, right, out)
    assert out == pytest.approx(left @ right.T, rel=1e-5)


@given(st.lists(st.tuples(st.integers(-10, 40), st.integers(-10, 40)), min_size=1, max_size=8))
def test_a_polygon_is_filled_inside_and_along_its_sides_and_no_further(points):
    polygon, mask = np.array(points, np.int32), np.zeros((30, 30), np.uint8)
    fill_polygon(mask, polygon, 1)
    depth = np.array([[cv2.pointPolygonTest(polygon, (x, y), True) for x in range(30)] for y in range(30)])
    assert mask[depth >= 0].all()
    assert not mask[depth < -0.51].any()
