import numpy as np
import pytest

from edge_node.classifier.windows import WindowCutter
from edge_node.stream import Batch


def ramp(start, stop):
    return np.arange(start, stop, dtype=np.float32)[:, None]


@pytest.mark.parametrize("size", [1, 37, 1000])
@pytest.mark.parametrize("hop_s", [0.5, 3])
def test_windows_do_not_depend_on_the_batches(size, hop_s):
    cutter, samples = WindowCutter(100, 100, hop_s), ramp(0, 1000)
    windows = [w for i in range(0, 1000, size) for w in cutter.feed(Batch(samples[i:][:size], 100))]
    expected = [ramp(start, start + 100) for start in range(0, 901, int(100 * hop_s))]
    np.testing.assert_array_equal(windows, expected)


def test_no_window_spans_a_gap():
    cutter = WindowCutter(100, 100, 1)
    assert cutter.feed(Batch(ramp(0, 90), 100)) == []
    (window,) = cutter.feed(Batch(ramp(500, 610), 100, gap_s=4.1))
    np.testing.assert_array_equal(window, ramp(500, 600))


def test_a_lost_sample_is_bridged_but_a_long_loss_is_not():
    samples = np.hstack([ramp(0, 200)] * 2)
    samples[50, 0] = samples[50:60, 1] = np.nan
    (window,) = WindowCutter(100, 200, 2).feed(Batch(samples, 100))
    assert window[50, 0] == 50
    assert np.isnan(window[50, 1])
    assert np.isnan(samples[50, 0])


@pytest.mark.parametrize("rate_hz", [243.7, 250.4, 600, 1024])
def test_resampling_keeps_frequency_and_phase(rate_hz):
    def tone(count, rate_hz):
        return (9.81 + np.sin(2 * np.pi * 47.3 * np.arange(count) / rate_hz))[:, None]

    batch = Batch(tone(int(4 * rate_hz), rate_hz).astype(np.float32), rate_hz)
    (window,) = WindowCutter(250, 1000, 4).feed(batch)
    np.testing.assert_allclose(window[10:-10], tone(1000, 250)[10:-10], atol=0.03)
