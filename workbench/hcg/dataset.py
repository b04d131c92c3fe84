"""Labelled windows, each with the record that it came from."""

import logging
import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from models.hcg.card import ModelCard
from runtime.errors import InputError
from workbench.hcg.survey import Classes

_log = logging.getLogger(__name__)

_FEWEST_RECORDS = 3
"""One to test on, and two for each to check what the other taught."""
_FEWEST_WINDOWS = 6
_STRETCHES = 5
_MOST_WINDOWS = 6000
_MOST_VALUES = 50_000_000

_Windows = list[NDArray[np.float32]]


@dataclass(frozen=True)
class Dataset:
    samples: Tensor
    """Windows × time × channels."""
    labels: Tensor
    records: Tensor
    """Windows that share a number stay on one side of every split."""
    split_by_time: tuple[str, ...]
    """Classes with so few recordings that stretches of time stand in for records."""


def cut_dataset(classes: Classes, card: ModelCard, on_record: Callable[[], None]) -> Dataset:
    """Windows overlap by half. Of a large class they are spread thin, to bound time and memory."""
    most = min(_MOST_WINDOWS, _MOST_VALUES // (card.window_samples * len(card.channels)))
    share = max(4 * _FEWEST_WINDOWS, most // len(classes))
    groups: list[tuple[int, _Windows]] = []
    by_time = []
    for number, (label, records) in enumerate(classes.items()):
        records = records[:: math.ceil(len(records) / share)]
        hop_s = max(card.window_s / 2, sum(record.duration_s for record in records) / share)
        cuts = []
        for record in records:
            if windows := list(record.windows(card.rate_hz, card.window_samples, hop_s)):
                cuts.append(windows)
            else:
                _log.warning(
                    "left out %s: no %.3g s of unbroken motion", record.path, card.window_s
                )
            on_record()
        if len(cuts) < _FEWEST_RECORDS:
            by_time.append(label)
            cuts = [stretch for windows in cuts for stretch in _stretches(windows)]
        if len(cuts) < _FEWEST_RECORDS or sum(map(len, cuts)) < _FEWEST_WINDOWS:
            raise InputError(
                f"class {label!r} has {sum(map(len, cuts))} usable windows of "
                f"{card.window_s:.3g} s, too few; add recordings, or shorten --window"
            )
        groups += [(number, windows) for windows in cuts]
    sizes = torch.tensor([len(windows) for _, windows in groups])
    return Dataset(
        torch.from_numpy(np.stack([window for _, windows in groups for window in windows])),
        torch.tensor([number for number, _ in groups]).repeat_interleave(sizes),
        torch.arange(len(groups)).repeat_interleave(sizes),
        tuple(by_time),
    )


def _stretches(windows: _Windows) -> list[_Windows]:
    """Runs of windows. One is dropped between runs, so that no two runs share a sample."""
    count = max(1, min(_STRETCHES, (len(windows) + 1) // 2))
    starts = [(len(windows) + 1) * index // count for index in range(count + 1)]
    return [windows[starts[index] : starts[index + 1] - 1] for index in range(count)]
