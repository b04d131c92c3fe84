"""The rate and the missing rows of a recording, from time stamps that are rounded or jittery.

Rows are taken as evenly sampled, and a stamp as a noisy reading of its row's time. The lag of
the stamps behind an even grid then has a level floor, which missing rows raise for good, while
rounding and jitter move it both ways. The rate is fitted to all stamps, never to one step.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edge_node.recordings.columns import Values
from runtime.errors import InputError

Indices = NDArray[np.intp]

_FLOOR_STAMPS = 64


@dataclass(frozen=True)
class Grid:
    period_s: float
    slots: Indices
    """Each row's place on the grid; the first is 0."""
    start_s: float
    noise_s: float
    """How far a stamp may lie from the grid without meaning anything."""

    @property
    def error(self) -> float:
        """A bound on the relative error of the period."""
        return self.noise_s / (self.period_s * len(self.slots))


def fit_grid(stamps_s: Values) -> Grid | None:
    """Fit stamps that run forwards, NaN where absent. None if too few differ to tell a rate."""
    rows = np.flatnonzero(np.isfinite(stamps_s))
    # Where many rows share a coarse stamp, only the row at which it changes tells the time.
    changes = np.flatnonzero(np.diff(stamps_s[rows])) + 1
    coarse = len(changes) < 0.5 * (len(rows) - 1)
    rows = rows[changes if coarse else np.r_[0, changes][: len(rows)]]
    if len(rows) < 2:
        return None
    times = stamps_s[rows] - stamps_s[rows[0]]
    period = _first_period(rows, times)
    if not period > 0:
        return None
    slots = rows
    for _ in range(3):
        missing = _missing_rows(times - rows * period, period)
        slots = rows + np.cumsum(missing)
        # A long gap need not last a whole number of periods, so each run has its own offset.
        runs = np.cumsum(missing > 16)
        count = np.bincount(runs)
        x = slots - (np.bincount(runs, slots) / count)[runs]
        y = times - (np.bincount(runs, times) / count)[runs]
        if not x.any():
            return None
        before, period = period, float((x * y).sum() / (x * x).sum())
        if not period > 0:
            return None
        if abs(period / before - 1) < 1e-6:
            break
    noise = float(np.ptp(y - x * period))
    if noise > max(2.5, 3 * float(np.median(np.diff(times)))):
        raise InputError(
            f"its time stamps stray {noise:.3g} s from an even rate; the rows must be evenly "
            "sampled, at one rate"
        )
    skipped = np.zeros(len(stamps_s), np.intp)
    skipped[rows] = missing
    start = float(stamps_s[rows[0]] - rows[0] * period)
    return Grid(period, np.arange(len(stamps_s)) + np.cumsum(skipped), start, noise)


def _first_period(rows: Indices, times: Values) -> float:
    steps = np.diff(times) / np.diff(rows)
    typical = float(np.median(steps))
    if np.quantile(steps, 0.02) > 0.7 * typical:  # fine stamps, however many rows are missing
        fine = float(steps[steps < 1.45 * typical].mean())
        if np.ptp(steps[steps < 1.45 * typical]) > 1e-3 * typical or not _regular(
            steps > 1.45 * typical
        ):
            return fine
    lag = max(1, min(256, len(rows) // 8))
    return float(np.median((times[lag:] - times[:-lag]) / (rows[lag:] - rows[:-lag])))


def _regular(long_steps: NDArray[np.bool_]) -> bool:
    """Whether long steps come like clockwork, as when 800 Hz is stamped in milliseconds."""
    spacing = np.diff(np.flatnonzero(long_steps))
    return len(spacing) >= 4 and np.quantile(spacing, 0.9) - np.quantile(spacing, 0.1) <= 1


def _missing_rows(lag_s: Values, period_s: float) -> Indices:
    """How many rows are missing just before each stamp."""
    floor = lag_s.copy()
    for shift in 2 ** np.arange(_FLOOR_STAMPS.bit_length() - 1):
        floor[:-shift] = np.minimum(floor[:-shift], floor[shift:])
    steps = np.diff(floor, prepend=floor[0])
    limit = np.full(len(steps), max(0.5 * period_s, -2 * steps.min()))
    jitter = -np.diff(lag_s).min()
    if jitter > 0.15 * period_s:  # the last stamps have too few after them to show a floor
        limit[-_FLOOR_STAMPS:] = np.maximum(limit[-1], 2 * np.ptp(lag_s - floor))
    return np.where(steps > limit, np.rint(steps / period_s), 0).astype(np.intp)
