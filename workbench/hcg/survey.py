"""Finds the labelled recordings, and chooses the rate and window that suit them."""

import math
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.signal import welch

from edge_node.classifier.windows import WindowCutter
from edge_node.recordings.opening import Replay, open_recording, recordings_in
from edge_node.sources.selection import fold, listed
from models.hcg import card
from protocol.model_transfer import UNKNOWN
from runtime.errors import InputError

_USUAL_WINDOW_S = 4.0
_USUAL_WINDOW_SAMPLES = range(256, 4096 + 1)
_WINDOWS_IN_SMALLEST_CLASS = 12
_BAND_MARGIN = 2.5


@dataclass(frozen=True)
class Record:
    path: Path
    channels: tuple[str, ...]
    given_rate_hz: float | None
    rate_hz: float
    simulated: bool
    duration_s: float
    longest_stretch_s: float

    def windows(self, rate_hz: float, length: int, hop_s: float) -> Iterator[NDArray[np.float32]]:
        """Those with no gap in them, and some motion."""
        cutter = WindowCutter(rate_hz, length, hop_s)
        for batch in open_recording(self.path, self.channels, rate_hz=self.given_rate_hz):
            for window in cutter.feed(batch):
                if np.isfinite(window).all() and np.ptp(window, axis=0).any():
                    yield window


Classes = dict[str, list[Record]]


def find_classes(folder: Path) -> dict[str, list[Path]]:
    found = {
        path.name: recordings_in(path)
        for path in sorted(folder.iterdir())
        if path.is_dir() and not path.name.startswith((".", "__"))
    }
    if not 2 <= len(found) <= card.MAX_CLASSES:
        raise InputError(
            f"{folder} has {len(found)} sub-folders; it needs one for each class, "
            f"from 2 to {card.MAX_CLASSES}, such as healthy/ and cracked/"
        )
    for label, paths in found.items():
        if label.lower() == UNKNOWN:
            raise InputError(f"rename the folder {label!r}: nodes say that of unfamiliar input")
        if len(label) > card.MAX_LABEL_LENGTH or not label.isprintable():
            raise InputError(
                f"rename the folder {label!r}: a class has a printable name "
                f"of at most {card.MAX_LABEL_LENGTH} characters"
            )
        if not paths:
            raise InputError(f"{folder / label} holds no recording")
    return found


class Surveyor:
    """Measures each recording, and sees that all have the channels of the first."""

    def __init__(self, sensors: Sequence[str] | None, rate_hz: float | None) -> None:
        self._sensors, self._rate_hz = sensors, rate_hz
        self._first: Replay | None = None

    def measure(self, path: Path) -> Record:
        stream = open_recording(path, self._sensors, rate_hz=self._rate_hz)
        first = self._first = self._first or stream
        if set(map(fold, stream.channels)) != set(map(fold, first.channels)):
            raise InputError(
                f"{path} has channels {listed(stream.channels)}, but {first.paths[0]} has "
                f"{listed(first.channels)}; choose the common ones with --sensors"
            )
        if len(first.channels) > card.MAX_CHANNELS:
            raise InputError(
                f"{path} has {len(first.channels)} channels; "
                f"choose at most {card.MAX_CHANNELS} with --sensors"
            )
        stretches_s = [0.0]
        for batch in stream:
            if batch.gap_s is not None:
                stretches_s.append(0.0)
            stretches_s[-1] += batch.duration_s
        return Record(
            path,
            first.channels,
            self._rate_hz,
            stream.rate_hz,
            stream.simulated,
            sum(stretches_s),
            max(stretches_s),
        )


def choose_window(classes: Classes, window_s: float | None) -> tuple[float, int]:
    """The model's rate, and its window in samples."""
    rate_hz = min(record.rate_hz for records in classes.values() for record in records)
    longest = card.MAX_WINDOW_SAMPLES if window_s else _USUAL_WINDOW_SAMPLES[-1]
    chosen_s = window_s or max(_fitting_window_s(classes), card.MIN_WINDOW_SAMPLES / rate_hz)
    if _count(chosen_s, rate_hz) < card.MIN_WINDOW_SAMPLES:
        raise InputError(
            f"a window of {chosen_s:g} s has {_count(chosen_s, rate_hz)} samples; "
            f"it needs {card.MIN_WINDOW_SAMPLES} or more"
        )
    for label, records in classes.items():
        if all(record.longest_stretch_s < chosen_s - 1e-6 for record in records):
            raise InputError(f"no recording of {label!r} lasts the window's {chosen_s:g} s")
    # A filter of so many lags sees further back when the empty band above the modes is dropped.
    top_hz = max(_top_hz(records, rate_hz, chosen_s) for records in classes.values())
    needed_hz = max(_BAND_MARGIN * top_hz, _USUAL_WINDOW_SAMPLES[0] / chosen_s)
    rate_hz /= max(1, math.floor(rate_hz / needed_hz))
    length = _count(chosen_s, rate_hz)
    if window_s and length > longest:
        raise InputError(
            f"a window of {window_s:g} s has {length} samples; the limit is {longest}, "
            f"or {longest / rate_hz:.3g} s"
        )
    return rate_hz, min(length, longest)


def _count(duration_s: float, rate_hz: float) -> int:
    return math.floor(duration_s * rate_hz + 1e-6)


def _fitting_window_s(classes: Classes) -> float:
    return min(
        min(
            _USUAL_WINDOW_S,
            statistics.median_low(record.longest_stretch_s for record in records),
            sum(record.duration_s for record in records) / _WINDOWS_IN_SMALLEST_CLASS,
        )
        for records in classes.values()
    )


def _top_hz(records: Sequence[Record], rate_hz: float, window_s: float) -> float:
    """The highest frequency at which any channel stands clear of its noise floor."""
    length = _count(window_s, rate_hz)
    spectra = []
    for record in records[:: max(1, len(records) // 8)]:
        for window in islice(record.windows(rate_hz, length, window_s), 8):
            hz, power = welch(window.astype(float), rate_hz, nperseg=length // 4, axis=0)
            spectra.append(power / max(power.sum(), 1e-300))
    if not spectra:
        return rate_hz / 2
    mean = np.mean(spectra, axis=0)
    clear = (mean > 3 * np.percentile(mean, 25, axis=0)).any(axis=1)
    return float(hz[clear].max()) if clear.any() else rate_hz / 2
