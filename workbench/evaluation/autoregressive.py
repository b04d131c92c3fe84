"""The classical rival: AR coefficients and their Mahalanobis distance (Sohn and Farrar, 2001)."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from scipy import fft

from edge_node.stream import Batch
from models.arrays import Floats
from workbench.evaluation.site import Columns
from workbench.evaluation.trials import Trial

METHOD = "AR + Mahalanobis"
ORDER = 30
SHRINKAGE = 0.05
_FOLDS = 4


def coefficients(batch: Batch, top_hz: float, triaxial: bool) -> Floats:
    """Channels × ORDER by Yule-Walker, as if sampled at twice `top_hz`."""
    samples = batch.samples.T
    if triaxial:
        samples = np.linalg.norm(samples.reshape(-1, 3, samples.shape[1]), axis=1)
    size = 2 * samples.shape[1]
    power = abs(fft.rfft(samples - samples.mean(axis=1, keepdims=True), size)) ** 2
    lagged = fft.irfft(power[:, : int(size * top_hz / batch.rate_hz) + 1].astype(float))
    lags = abs(np.arange(ORDER) - np.arange(ORDER)[:, None])
    solved: Floats = np.linalg.solve(lagged[:, lags], lagged[:, 1 : ORDER + 1, None])[..., 0]
    return solved


class Autoregressive:
    """It is given the band that holds the modes, which the detector has to find for itself."""

    def __init__(self, nodes: Columns, top_hz: float, *, triaxial: bool = False) -> None:
        self._nodes, self._top_hz, self._triaxial = nodes, top_hz, triaxial
        self._rows: list[list[Floats]] = []
        self._models: list[tuple[Floats, Floats, float]] = []

    def feed(self, batch: Batch) -> None:
        self._rows.append(self._features(batch))

    def finish_baseline(self, per_record: int) -> None:
        """The threshold lies three deviations above the distances of records held out by time."""
        for rows in map(np.array, zip(*self._rows, strict=True)):
            records = np.array_split(np.arange(len(rows)), max(_FOLDS, len(rows) // per_record))
            held_out = []
            for fold in range(_FOLDS):
                model = _fit(np.delete(rows, np.concatenate(records[fold::_FOLDS]), axis=0))
                held_out += [_distance(rows[record], *model) for record in records[fold::_FOLDS]]
            self._models.append((*_fit(rows), float(np.mean(held_out) + 3 * np.std(held_out))))

    def judge(self, batches: Sequence[Batch], trial: Trial) -> Iterator[Trial]:
        features = [self._features(batch) for batch in batches]
        for node, (mean, precision, threshold) in enumerate(self._models):
            rows = np.array([row[node] for row in features])
            score = _distance(rows, mean, precision) / threshold if features else 0.0
            yield replace(trial, method=METHOD, node=node, score=score, alarm=score >= 1)

    def _features(self, batch: Batch) -> list[Floats]:
        parts = [replace(batch, samples=batch.samples[:, columns]) for columns in self._nodes]
        return [coefficients(part, self._top_hz, self._triaxial).ravel() for part in parts]


def _fit(rows: Floats) -> tuple[Floats, Floats]:
    covariance = np.cov(rows.T)
    loaded = covariance + SHRINKAGE * np.diag(np.diag(covariance))
    return rows.mean(axis=0), np.linalg.inv(loaded)


def _distance(rows: Floats, mean: Floats, precision: Floats) -> float:
    away = rows.mean(axis=0) - mean
    return float(np.sqrt(away @ precision @ away))
