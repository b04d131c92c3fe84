"""Collects the baseline's spectra in bounded space, until there is enough to learn from."""

from dataclasses import dataclass

import numpy as np

from edge_node.detection import parts
from edge_node.detection.stretch import HORIZON_S, Stretch, merge
from models.arrays import Flags, Floats

_MAX_BYTES = 48e6
_PREFIX = "piece/"


@dataclass(frozen=True)
class Piece:
    number: int
    stretch: Stretch
    levels: Floats
    """blocks × 3 × channels."""


class Baseline:
    def __init__(self, pieces: list[Piece]) -> None:
        self._pieces = pieces
        self._open: list[tuple[Stretch, Floats]] = []
        self._count = pieces[-1].number + 1 if pieces else 0
        self._stride = 1

    @classmethod
    def restore(cls, stored: parts.Stored) -> "Baseline":
        return cls([stored.read(name, Piece) for name in stored.names(_PREFIX)])

    def state(self) -> dict[str, object]:
        return {f"{_PREFIX}{piece.number:09d}": piece for piece in self._pieces}

    def add(self, stretch: Stretch, levels: Floats) -> None:
        data_s = sum(open_.data_s for open_, _ in self._open)
        if stretch.fresh and data_s >= 20:  # shorter files, such as single events, are pooled
            self.close_piece()
        self._open.append((stretch, levels))
        data_s, span_s = np.sum([(s.data_s, s.span_s) for s, _ in self._open], axis=0)
        # The first pieces are short, so that even a minute of baseline shows some scatter.
        wanted_s = 30 if self._count < 4 else HORIZON_S / 2
        if span_s >= wanted_s - 1 and data_s >= 20:
            self.close_piece()

    def close_piece(self) -> None:
        stretch = merge([open_ for open_, _ in self._open])
        if stretch is not None:
            if self._count // 2 % self._stride == 0:
                levels = np.array([levels for _, levels in self._open])
                self._pieces.append(Piece(self._count, stretch, levels))
            self._count += 1
            size = stretch.cross.nbytes + stretch.magnitudes.nbytes
            while len(self._pieces) * size > _MAX_BYTES and len(self._pieces) > 16:
                self._stride *= 2
                self._pieces = [p for p in self._pieces if p.number // 2 % self._stride == 0]
        self._open = []

    @property
    def data_s(self) -> float:
        return sum(piece.stretch.data_s for piece in self._pieces)

    @property
    def duty(self) -> float:
        """The share of the time for which there were samples."""
        shares = [piece.stretch.data_s / piece.stretch.span_s for piece in self._pieces]
        return float(np.median(shares))

    def levels(self) -> Floats:
        return np.concatenate([piece.levels for piece in self._pieces])

    def records(self) -> tuple[list[Stretch], Flags]:
        """The channels that were sound for most of the baseline, and the stretches in which they
        all were: as long as a reading, where the baseline is long enough to give many."""
        stretches = [piece.stretch for piece in self._pieces]
        soundness = np.average([s.usable for s in stretches], 0, [s.data_s for s in stretches])
        usable = soundness >= min(0.7, soundness.max())
        if not any(s.usable[usable].all() for s in stretches):
            usable = stretches[-1].usable
        longest_s = min(HORIZON_S, max(30.0, sum(s.span_s for s in stretches) / 12)) + 1
        groups: list[list[Stretch]] = []
        last = -2
        for piece in self._pieces:
            stretch = piece.stretch
            if stretch.usable[usable].all():
                joins = piece.number == last + 1 and not stretch.fresh
                total_s = sum(s.span_s for s in groups[-1]) + stretch.span_s if joins else 0
                if joins and (total_s <= longest_s or stretch.data_s < 20):
                    groups[-1].append(stretch)
                else:
                    groups.append([stretch])
                last = piece.number
        return [record for group in groups if (record := merge(group))], usable
