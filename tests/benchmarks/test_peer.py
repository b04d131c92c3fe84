import numpy as np

from benchmarks.peer import network
from models import autoencoder


def test_the_peer_trains_the_same_network_as_we_do():
    rng = np.random.default_rng(0)
    values = rng.normal(0, 0.6, (30, 1)) + rng.normal(0, 0.1, (30, 5))
    values[3, 2] = np.nan
    data = autoencoder.Examples.of(np.array([4, 9, 30, 31, 70]), values, np.full((30, 5), 0.1))
    weights = autoencoder.initial_weights()
    weights += rng.normal(0, 0.05, len(weights)).astype(np.float32)
    np.testing.assert_allclose(network.loss(weights, data), autoencoder.loss(weights, data), 1e-4)
    np.testing.assert_allclose(
        network.gradient(weights, data), autoencoder.gradient(weights, data), 1e-3, 1e-4
    )
