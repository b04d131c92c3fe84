import numpy as np
import pytest

from models.averaging import combine


def test_sound_deltas_of_like_size_give_their_mean_weighted_by_capped_samples():
    deltas = np.array([[0.3, 0.4], [0.4, 0.3], [0.5, 0.0]], np.float32)
    expected = (10 * deltas[0] + 20 * deltas[1] + 20 * deltas[2]) / 50
    assert combine(deltas, np.array([10, 20, 10**9])) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("factor", [np.nan, 1e30, 1e6, -1, -1e6])
def test_two_faulty_nodes_of_ten_hardly_move_the_step(factor):
    deltas = np.random.default_rng(0).normal(0.1, 0.02, (10, 50)).astype(np.float32)
    sound = deltas[2:].mean(axis=0)
    deltas[:2] *= factor
    step = combine(deltas, np.array([10**6] * 2 + [30] * 8))
    assert np.linalg.norm(step - sound) < 0.05 * np.linalg.norm(sound)
