import numpy as np
import onnxruntime
import pytest
import torch
from scipy.signal import lfilter

from models.hcg.classifier import deal_folds
from models.hcg.descent import LOSSES, Schedule, descend
from models.hcg.discriminant import Discriminant
from models.hcg.export import to_onnx
from models.hcg.familiarity import steady_limit
from models.hcg.front_end import Normalise
from models.hcg.network import PAPER_WIDTHS, ConvGru, causal_convolutions
from models.hcg.spectra import BandSpectra
from models.hcg.whitening import Whitening, lag_products


@pytest.fixture(autouse=True)
def _seeded():
    torch.set_num_threads(1)
    torch.manual_seed(0)


def test_convolutions_never_see_the_future():
    layers, series = causal_convolutions(3, (8, 8), 5), torch.randn(1, 3, 40)
    changed = series.clone()
    changed[:, :, 25:] += 1
    difference = (layers(series) - layers(changed)).abs().amax(dim=(0, 1))
    assert difference[:25].max() < 1e-6
    assert difference[25] > 1e-3


def test_the_papers_shape_agrees_with_onnx_at_every_batch_size():
    network, windows = ConvGru(16, 7, PAPER_WIDTHS), torch.randn(64, 300, 16)
    exported = to_onnx(network, windows[:2], ["logits"])
    assert [node.op_type for node in exported.graph.node].count("GRU") == 2
    session = onnxruntime.InferenceSession(exported.SerializeToString())
    for size in (1, 7, 64):
        (logits,) = session.run(None, {"samples": windows[:size].numpy()})
        np.testing.assert_allclose(logits, network(windows[:size]).detach(), atol=1e-5)


@pytest.mark.parametrize("length", [64, 333, 1000])
def test_band_spectra_are_those_of_an_fft(length):
    windows = torch.randn(2, length, 1)
    spectra = BandSpectra(windows)
    power = torch.fft.rfft(windows[:, :, 0] * spectra.taper, spectra.side**2).abs() ** 2
    # The lowest bands are single bins.
    torch.testing.assert_close(
        spectra(windows)[:, 0, :30].exp(), power[:, 1:31] + 1e-4, atol=1e-4, rtol=1e-4
    )


def test_whitening_recovers_a_known_autoregression():
    noise = np.random.default_rng(0).standard_normal((20, 2000, 1))
    windows = torch.tensor(lfilter([1], [1, -1.2, 0.8], noise, axis=1)).float()
    whitening = Whitening(lag_products(windows, 2)[None] / len(windows), 1)
    np.testing.assert_allclose(whitening.kernels[0, 0], [0.8, -1.2, 1], atol=0.02)
    assert abs(whitening(windows).mean()) < 0.02


@pytest.mark.parametrize("features", [5, 300])
def test_a_discriminant_ignores_a_loud_nuisance(features):
    labels = torch.arange(400) % 2
    rows = 0.1 * torch.randn(400, features) + 3 * torch.randn(400, 1)
    rows[:, 0] += 2 * labels
    discriminant = Discriminant(rows[:200], labels[:200], 1e-2)
    guesses = discriminant.log_likelihoods(discriminant(rows[200:])).argmax(dim=1)
    assert guesses.equal(labels[200:])


def test_normalising_removes_force_level_and_gravity_and_survives_silence():
    windows = torch.randn(4, 100, 3)
    normalise = Normalise(windows)
    torch.testing.assert_close(normalise(1e-9 * windows), normalise(windows))
    torch.testing.assert_close(
        normalise(1e-2 * windows + 9.81), normalise(windows), atol=1e-3, rtol=0
    )
    assert not normalise(torch.full((1, 100, 3), 9.81)).any()


def test_a_record_lies_in_one_fold_and_each_class_in_all():
    records = torch.arange(12).repeat_interleave(5)
    labels = (records >= 8).long()
    folds = deal_folds(labels, records, 4)
    assert all(len(folds[records == record].unique()) == 1 for record in range(12))
    assert folds[labels == 1].unique().tolist() == [0, 1, 2, 3]


def test_the_squared_error_is_the_papers():
    logits = torch.tensor([[0.5, 0.25, 0.25]]).log()
    assert LOSSES["squared-error"](logits, torch.tensor([0])).item() == pytest.approx(0.375)


@pytest.mark.parametrize("loss", LOSSES)
def test_descent_weighs_a_rare_class_in_full_and_stops_early(loss):
    labels = (torch.arange(2000) % 50 == 0).long()
    inputs = torch.randn(2000, 1) + 2 * labels[:, None] - 1
    network, held = torch.nn.Linear(1, 2), torch.arange(2000) >= 1000
    losses = descend(network, inputs, labels, held, Schedule(loss, 100, learning_rate=0.05))
    assert len(losses) < 100
    assert network(torch.tensor([[-0.6], [0.6]])).argmax(dim=1).tolist() == [0, 1]


def test_the_limit_for_long_recordings_tightens_only_on_enough_records():
    records, novelty = torch.arange(12).repeat_interleave(8), torch.full((96,), 0.5)
    assert 0.5 < steady_limit(novelty, records) < 0.7
    assert steady_limit(novelty[:-8], records[:-8]) == 1
