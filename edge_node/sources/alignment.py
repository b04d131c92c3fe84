"""Devices with clocks of their own, resampled onto one time grid. No I/O."""

from collections import deque

import numpy as np
from numpy.typing import NDArray

from edge_node.recordings.columns import Values
from edge_node.sources.track import Piece

_HALF_WIDTH = 8
_LONGEST_KEPT_S = 120.0
_MOST_ROWS = 4096


class _Lane:
    """One device's samples that the grid has yet to pass."""

    def __init__(self, places: tuple[int, ...]) -> None:
        self.places = places
        self.pieces: deque[Piece] = deque()
        self.patience_s = 0.0

    @property
    def ready_s(self) -> float:
        last = self.pieces[-1]
        return last.end_s - (_HALF_WIDTH + 1) / last.rate_hz

    def forget(self, before_s: float) -> None:
        while len(self.pieces) > 1 and (
            self.pieces[0].end_s + (_HALF_WIDTH + 1) / self.pieces[0].rate_hz < before_s
        ):
            self.pieces.popleft()

    def at(self, grid_s: Values) -> NDArray[np.float32]:
        """Windowed-sinc interpolation; NaN wherever it would reach into a gap."""
        blank = np.full((1, len(self.places)), np.nan, np.float32)
        times, values = [self.pieces[0].start_s - 1e-6], [blank]
        for piece in self.pieces:
            if piece.gap_s is not None or abs(piece.start_s - times[-1]) > 1e-5:
                times.append(times[-1] + 1e-6)
                values.append(blank)
            times.extend(np.linspace(piece.start_s, piece.end_s, len(piece.samples) + 1)[1:])
            values.append(piece.samples)
        samples = np.concatenate([*values, blank])
        position = np.interp(grid_s, np.maximum.accumulate(times), np.arange(len(times)))
        base = np.floor(position).astype(np.intp)
        taps = base[:, None] + np.arange(1 - _HALF_WIDTH, _HALF_WIDTH + 1)
        distance = taps - position[:, None]
        weights = np.sinc(distance) * np.cos(np.pi * distance / (2 * _HALF_WIDTH)) ** 2
        weights /= weights.sum(axis=1, keepdims=True)
        # About the nearest sample, so that a stuck or clipped sensor still reads as one.
        nearest = samples[base]
        around = samples[np.clip(taps, 0, len(samples) - 1)] - nearest[:, None]
        result: NDArray[np.float32] = nearest + np.einsum("nk,nkc->nc", weights, around)
        return result.astype(np.float32)


class Aligner:
    """Waits for the slowest device, but not for one that has fallen silent."""

    def __init__(self, width: int, rate_hz: float) -> None:
        self._width, self._rate_hz = width, rate_hz
        self._lanes: dict[str, _Lane] = {}
        self._first_s: float | None = None
        self._next_s: float | None = None

    def add(self, device: str, places: tuple[int, ...], piece: Piece, patience_s: float) -> None:
        lane = self._lanes.get(device)
        if lane is None or lane.places != places:
            lane = self._lanes[device] = _Lane(places)
        lane.pieces.append(piece)
        lane.patience_s = patience_s
        lane.forget(piece.start_s - _LONGEST_KEPT_S)
        if self._first_s is None:
            self._first_s = piece.start_s

    def take(self) -> Piece | None:
        if self._first_s is None:
            return None
        lanes = self._lanes.values()
        newest_s = max(lane.ready_s for lane in lanes)
        until_s = min(max(lane.ready_s, newest_s - lane.patience_s) for lane in lanes)
        if len({place for lane in lanes for place in lane.places}) < self._width:
            until_s = min(until_s, newest_s - max(lane.patience_s for lane in lanes))
        start_s = self._first_s if self._next_s is None else self._next_s
        resumes_s = min(
            (p.start_s for lane in lanes for p in lane.pieces if p.end_s > start_s + 1),
            default=start_s,
        )
        gap_s = None
        if resumes_s > start_s + 2:  # no device has anything for this time
            gap_s, start_s = resumes_s - start_s, resumes_s
        count = min(int((until_s - start_s) * self._rate_hz), _MOST_ROWS)
        if count < min(self._rate_hz / 2, _MOST_ROWS) or count < 1:
            return None
        grid_s = start_s + np.arange(1, count + 1) / self._rate_hz
        samples = np.full((count, self._width), np.nan, np.float32)
        for lane in sorted(lanes, key=lambda lane: lane.ready_s):
            samples[:, lane.places] = lane.at(grid_s)
            lane.forget(grid_s[-1])
        self._next_s = float(grid_s[-1])
        return Piece(samples, self._rate_hz, start_s, self._next_s, gap_s)
