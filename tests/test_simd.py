import numba
import numpy as np

from orsis.simd import LANES, broadcast, converted, deinterleaved, load, maximum, minimum, saturated_sum, store, total


def test_integer_vectors_wrap_saturate_and_shift_by_their_sign():
    @numba.njit
    def run(values, out):
        a, b = load(values, 1), load(values, 1 + LANES)
        unsigned = converted(converted(abs(a), np.uint16) * 2 >> 3, np.int16)
        results = 3 * a - b, a >> 2, maximum(a, 0), minimum(a, b), saturated_sum(a, b), unsigned, *deinterleaved(a, b)
        for row, result in enumerate(results):
            store(out, row * LANES, result)

    values, out = np.random.default_rng(0).integers(-32767, 32767, 33, np.int16), np.empty((8, LANES), np.int16)
    run(values, out)
    a, b = values[1:].reshape(2, LANES)
    saturated = np.clip(a.astype(int) + b, -32768, 32767)
    expected = 3 * a - b, a >> 2, a.clip(0), np.minimum(a, b), saturated, abs(a) >> 2, values[1::2], values[2::2]
    assert (out == expected).all()


def test_floats_are_indexed_from_the_start_of_any_array():
    @numba.njit
    def run(values):
        return total(abs(load(values, 20) - 30) * broadcast(values, 2))

    assert run(np.arange(40, dtype=np.float32).reshape(4, 10)) == 2 * (55 + 15)
