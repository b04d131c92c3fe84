"""Readings without samples, for runs of months: the true shifts, plus the errors that the full path
was measured to make on this very node."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import stats

from edge_node.detection.judge import Reading
from models.arrays import Floats, Ints
from models.structures.scenario import Scenario
from models.structures.weather import HOUR_S

_ALIKE = 6
"""A reading takes its scatter and its blanks from one of this many with the nearest traffic."""


@dataclass(frozen=True)
class Truth:
    """A scenario at the times of its readings."""

    times_s: Floats
    log_hz: Floats
    """Times × modes: 100·ln of the frequency, the unit in which shifts are read."""
    busy: Floats
    """The square root of the traffic's flow."""
    thermometer_c: Floats

    @classmethod
    def of(cls, scenario: Scenario, times_s: Floats) -> "Truth":
        """Weather is smooth, so the modes are worked out every hour or so, and interpolated."""
        knots_s = times_s[np.unique(np.r_[0 : len(times_s) : _stride(times_s), len(times_s) - 1])]
        log_hz = 100 * np.log([scenario.modes(at_s).frequencies_hz for at_s in knots_s])
        return cls(
            times_s,
            np.column_stack([np.interp(times_s, knots_s, mode) for mode in log_hz.T]),
            np.sqrt([scenario.flow_at(at_s) for at_s in times_s]),
            np.interp(times_s, knots_s, [scenario.thermometer_c(at_s) for at_s in knots_s]),
        )


def _stride(times_s: Floats) -> int:
    return max(1, round(HOUR_S / (times_s[1] - times_s[0])))


@dataclass(frozen=True)
class Calibration:
    modes: Ints
    """The true mode that each of the node's resonances follows."""
    bias: Floats
    """2 × resonances: an offset, and the pull of passing vehicles' mass."""
    scale: Floats
    """The errors' size over the tracker's own estimate of it."""
    freedom: float
    """Of Student's t: the lower, the more outliers."""
    examples: Sequence[Reading | None]
    busy: Floats

    @classmethod
    def fit(
        cls, reference_hz: Floats, readings: Sequence[Reading | None], truth: Truth
    ) -> "Calibration":
        blank = np.full(len(reference_hz), np.nan)
        shifts = np.array([blank if r is None else r.shifts_pct for r in readings])
        sigma = np.array([blank if r is None else r.sigma_pct for r in readings])
        modes = abs(np.subtract.outer(100 * np.log(reference_hz), truth.log_hz[0])).argmin(axis=1)
        errors = shifts - truth.log_hz[:, modes]
        basis = np.column_stack([np.ones_like(truth.busy), truth.busy])
        bias, scale, pooled = np.zeros((2, len(modes))), np.ones(len(modes)), []
        for k in range(len(modes)):
            seen = np.isfinite(errors[:, k])
            if seen.sum() < 6:
                bias[0, k] = -100 * np.log(reference_hz[k])
                continue
            rows, values = basis[seen] / sigma[seen, k, None], errors[seen, k] / sigma[seen, k]
            bias[:, k] = np.linalg.lstsq(rows, values)[0]
            left = (values - rows @ bias[:, k]) * np.sqrt(seen.sum() / (seen.sum() - 2))
            scale[k] = np.mean(abs(left))
            pooled += list(left / scale[k])
        freedom, _, width = stats.t.fit(pooled, floc=0)
        return cls(modes, bias, scale * width, float(freedom), readings, truth.busy)

    def simulate(self, truth: Truth, rng: np.random.Generator) -> Iterator[Reading | None]:
        exact = truth.log_hz[:, self.modes] + self.bias[0] + np.outer(truth.busy, self.bias[1])
        noise = self.scale * rng.standard_t(self.freedom, exact.shape)
        nearest = np.argsort(abs(np.subtract.outer(truth.busy, self.busy)), axis=1)
        picks = nearest[np.arange(len(exact)), rng.integers(_ALIKE, size=len(exact))]
        for step, pick in enumerate(picks):
            if (example := self.examples[pick]) is None:
                yield None
                continue
            measured = np.isfinite(example.temperature_c)
            yield replace(
                example,
                shifts_pct=exact[step] + noise[step] * example.sigma_pct,
                temperature_c=float(truth.thermometer_c[step]) if measured else np.nan,
            )
