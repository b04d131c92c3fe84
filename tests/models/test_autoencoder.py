import numpy as np
import pytest

from models import autoencoder as ae


def test_the_gradient_agrees_with_torch_autograd():
    import torch

    rng = np.random.default_rng(0)
    values = rng.normal(0, 1, (20, 1)) + rng.normal(0, 0.3, (20, 5))
    values[rng.random(values.shape) < 0.15] = np.nan
    data = ae.Examples.of(np.array([3, 17, 40, 41, 90]), values, rng.uniform(0.1, 0.3, (20, 5)))
    weights = ae.initial_weights() + rng.normal(0, 0.1, ae.WEIGHT_COUNT).astype(np.float32)

    tensors = [torch.tensor(a, dtype=torch.float64, requires_grad=True) for a in ae.layers(weights)]
    w1, b1, w2, b2, w3, b3, w4, b4, raw = tensors
    x, noise, share = (torch.tensor(a).double() for a in (data.values, data.variance, data.share))
    hidden = (((x * share @ w1[data.slots] + b1).tanh() @ w2 + b2).tanh() @ w3 + b3).tanh()
    output = hidden @ w4[:, data.slots] + b4[data.slots]
    common, gain = (x * share).sum(1, keepdim=True), (0.25 * output).exp()
    rebuilt = common * gain / (gain * share).sum(1, keepdim=True)
    side = torch.where(common > 0, raw[1, data.slots], raw[0, data.slots])
    weather = common.abs() > ae.WEATHER_PCT
    side = torch.where(weather, side, side.detach())
    spread = ae.LEAST_SLACK + (ae.PRIOR_SLACK - ae.LEAST_SLACK) * (3 * side).exp()
    variance = noise + (spread * common) ** 2
    likelihood = 0.5 * ((rebuilt - x) ** 2 / variance + (variance / noise).log()) * (share > 0)
    decay = 0.5 * 0.02 * output**2 + 0.5 * 0.04 * (3 * side) ** 2
    ((likelihood + decay).sum() / 20).backward()

    expected = torch.cat([t.grad.ravel() for t in tensors]).numpy()
    assert ae.gradient(weights, data) == pytest.approx(expected, abs=2e-5, rel=1e-3)
    assert abs(expected).max() > 0.1
    assert ae.loss(weights, data) == pytest.approx(likelihood[share > 0].mean().item(), rel=1e-4)


def test_untrained_it_moves_all_resonances_alike():
    data = ae.Examples.of(np.array([5, 9]), np.array([[1.0, 3.0]]), np.ones((1, 2)))
    assert ae.reconstruct(ae.initial_weights(), data) == pytest.approx(np.array([[2, 2]]))
