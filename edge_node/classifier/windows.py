"""Batches at any rate in, windows at the model's rate out. Training cuts its windows here too."""

import numpy as np
from numpy.typing import NDArray

from edge_node.stream import Batch

_SAME_RATE = 1e-4
_MENDABLE_SHARE = 0.01


class WindowCutter:
    """Cuts a window of `length` samples at `rate_hz` every `hop_s`, never across a gap."""

    def __init__(self, rate_hz: float, length: int, hop_s: float) -> None:
        self._rate_hz = rate_hz
        self._length = length
        self._hop_s = hop_s
        self._held: list[NDArray[np.float32]] = []
        self._count = 0
        self._start = 0
        """Where the next window begins, counted from the first sample held."""

    def feed(self, batch: Batch) -> list[NDArray[np.float32]]:
        """The windows that this batch completes, samples × channels, with NaN where too gapped."""
        if batch.gap_s is not None:
            self._held, self._count, self._start = [], 0, 0
        if not self._held and self._start >= len(batch.samples):
            self._start -= len(batch.samples)
            return []
        self._held.append(batch.samples)
        self._count += len(batch.samples)
        ratio = batch.rate_hz / self._rate_hz
        ratio = 1.0 if abs(ratio - 1) < _SAME_RATE else ratio
        span = max(2, int(self._length * ratio + 1e-6))
        if self._start + span > self._count:
            return []
        samples = np.concatenate(self._held)
        windows = []
        while self._start + span <= len(samples):
            window = _mend(samples[self._start : self._start + span])
            windows.append(window if ratio == 1 else _resample(window, ratio, self._length))
            self._start += max(1, round(self._hop_s * batch.rate_hz))
        rest = samples[self._start :]
        self._start = max(0, self._start - len(samples))
        self._held, self._count = [rest] if len(rest) else [], len(rest)
        return windows


def _mend(window: NDArray[np.float32]) -> NDArray[np.float32]:
    """Bridge a few missing samples, and leave a channel that lacks more as it is."""
    missing = ~np.isfinite(window)
    if not missing.any():
        return window
    window = np.where(missing, np.float32("nan"), window)
    for channel, lacks in zip(window.T, missing.T, strict=True):
        if 0 < lacks.mean() <= _MENDABLE_SHARE:
            channel[lacks] = np.interp(lacks.nonzero()[0], (~lacks).nonzero()[0], channel[~lacks])
    return window


def _resample(window: NDArray[np.float32], ratio: float, length: int) -> NDArray[np.float32]:
    """Fourier resampling, which keeps the whole band: a filter's roll-off would look unfamiliar.

    Damage moves a resonance by parts in a thousand, so the ratio of the two transforms' lengths
    must be exact to much less. The mirrored margin is chosen to make it so.
    """
    totals = np.arange(length + length // 4, 2 * length)
    total = int(totals[np.argmin(np.abs(totals * ratio - np.round(totals * ratio)))])
    margin = round(total * ratio) - len(window)
    mean = window.mean(axis=0, dtype=np.float64)
    centred = window - mean
    fade = (0.5 + 0.5 * np.cos(np.linspace(0, np.pi, margin)))[:, None]
    mirrored = np.pad(centred, ((margin, margin), (0, 0)), mode="reflect", reflect_type="odd")
    bridge = mirrored[-margin:] * fade + mirrored[:margin] * (1 - fade)
    spectrum = np.fft.rfft(np.concatenate([centred, bridge]), axis=0, norm="forward")
    resampled = np.fft.irfft(spectrum, total, axis=0, norm="forward")[:length] + mean
    return np.asarray(resampled, dtype=np.float32)
