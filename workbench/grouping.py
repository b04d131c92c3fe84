"""Substructures that vibrate alike, by k-means++ and the silhouette (Anaissi et al., §5.2)."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.cluster.vq import ClusterError, kmeans2
from scipy.signal import spectrogram
from scipy.spatial.distance import pdist, squareform

from edge_node.stream import Batch
from runtime.errors import InputError

Array = NDArray[np.float64]

SEGMENT_S = 4.0
WEAKEST_SILHOUETTE = 0.25
"""Below this the clusters are no more than noise, and everything is one group."""

_BAND_EDGES_HZ = 0.5 * 1.06 ** np.arange(125)
_RESTARTS = 30


@dataclass(frozen=True)
class Grouping:
    groups: tuple[tuple[str, ...], ...]
    silhouette: float | None
    """None for a single group."""
    tried: Mapping[int, float]
    """The silhouette for each number of groups."""


def band_powers(batches: Iterable[Batch], channels: int) -> Array:
    """Channels × bands: the share of each channel's power, all zero for a channel with none.

    Each segment counts alike, so that one lorry does not speak for a whole record.
    """
    total = np.zeros((channels, len(_BAND_EDGES_HZ) + 1))
    held = np.empty((0, channels), np.float32)
    for batch in batches:
        held = batch.samples if batch.gap_s else np.vstack([held, batch.samples])
        size = max(2, round(SEGMENT_S * batch.rate_hz))
        if len(held) < size:
            continue
        frequency_hz, _, power = spectrogram(held.T, batch.rate_hz, "hann", size, size // 2)
        held = held[power.shape[-1] * (size - size // 2) :]
        power = np.nan_to_num(power, nan=0.0, posinf=0.0)
        power[:, (frequency_hz < _BAND_EDGES_HZ[0]) | _near_mains(frequency_hz)] = 0
        shares = power / np.maximum(power.sum(axis=1, keepdims=True), 1e-30)
        np.add.at(total.T, np.searchsorted(_BAND_EDGES_HZ, frequency_hz), shares.sum(axis=-1).T)
    total /= np.maximum(total.sum(axis=1, keepdims=True), 1e-30)
    return total


def _near_mains(frequency_hz: Array) -> NDArray[np.bool_]:
    return (abs(frequency_hz - 50) < 0.6) | (abs(frequency_hz - 60) < 0.6)


def group(powers: Mapping[str, Array], most_groups: int) -> Grouping:
    names = list(powers)
    if len(names) < 3:
        raise InputError(
            f"grouping needs three or more sensors with {SEGMENT_S:g} s of vibration; "
            f"found {len(names)}"
        )
    # Blurred, so that a resonance a few per cent away is near and not merely in another band.
    blurred = np.array([np.convolve(powers[name], [1, 2, 3, 2, 1]) for name in names])
    points = np.sqrt(blurred / blurred.sum(axis=1, keepdims=True))
    distances = squareform(pdist(points))
    most = min(most_groups, len(names) - 1, len(np.unique(points, axis=0)))
    labels = {count: _k_means(points, count) for count in range(2, most + 1)}
    tried = {count: silhouette(distances, found) for count, found in labels.items()}
    if max(tried.values(), default=0.0) < WEAKEST_SILHOUETTE:
        return Grouping((tuple(names),), None, tried)
    best = max(tried, key=tried.__getitem__)
    members: dict[int, list[str]] = {}
    for name, label in zip(names, labels[best], strict=True):
        members.setdefault(label, []).append(name)
    return Grouping(tuple(map(tuple, members.values())), tried[best], tried)


def _k_means(points: Array, count: int) -> NDArray[np.int32]:
    best, least = np.zeros(len(points), np.int32), np.inf
    for restart in range(_RESTARTS):
        try:
            centres, labels = kmeans2(points, count, minit="++", missing="raise", rng=restart)
        except ClusterError:
            continue
        if (spread := np.sum((points - centres[labels]) ** 2)) < least:
            best, least = labels, spread
    return best


def silhouette(distances: Array, labels: NDArray[np.int32]) -> float:
    """Rousseeuw's mean silhouette. A point alone in its group counts 0."""
    member = np.equal.outer(labels, np.unique(labels))
    sums, sizes = distances @ member, member.sum(axis=0)
    if len(sizes) < 2:
        return 0.0
    peers = member @ sizes - 1
    within = sums[member] / np.maximum(peers, 1)
    nearest = np.where(member, np.inf, sums / sizes).min(axis=1)
    return float(np.mean((peers > 0) * (nearest - within) / np.maximum(nearest, within)))


def sensors_option(names: Sequence[str]) -> str:
    """`A1-A4,A7` for A1, A2, A3, A4 and A7."""
    runs: list[list[str]] = []
    for name in names:
        last = re.fullmatch(r"([^\d,-]*)([1-9]\d{0,8})", runs[-1][-1]) if runs else None
        if last and name == f"{last[1]}{int(last[2]) + 1}":
            runs[-1].append(name)
        else:
            runs.append([name])
    return ",".join(f"{run[0]}-{run[-1]}" if len(run) > 2 else ",".join(run) for run in runs)
