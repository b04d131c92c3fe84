"""CP-ALS fusion (Anaissi et al. 2023, section 4.3), its rank chosen by CORCONDIA."""

from dataclasses import dataclass

import numpy as np

from models.arrays import Floats

_CONSISTENT_PCT = 80.0
_WORTH_EXPLAINING = 0.02


@dataclass(frozen=True)
class Factors:
    """X[i, j, k] ≈ Σᵣ A[i, r]·B[j, r]·C[k, r]; the columns of A and B have length one."""

    sensors: Floats
    frequencies: Floats
    times: Floats

    def tensor(self) -> Floats:
        result: Floats = (self.sensors[:, None] * self.frequencies) @ self.times.T
        return result


def cp_als(tensor: Floats, rank: int, *, tolerance: float = 1e-4) -> Factors:
    """Decompose sensors × frequencies × times."""
    from tensorly.cp_tensor import CPTensor
    from tensorly.decomposition import parafac

    if tensor.ndim != 3:
        raise ValueError(f"expected sensors × frequencies × times, got shape {tensor.shape}")
    scale = float(np.linalg.norm(tensor)) or 1.0
    scaled = (tensor / scale).astype(np.float32)
    start = CPTensor((np.ones(rank, np.float32), _start(scaled, rank)))
    # The ridge keeps the normal equations regular when a channel is dead or the rank too high.
    _, (a, b, c) = parafac(scaled, rank, n_iter_max=40, init=start, tol=tolerance, l2_reg=1e-6)
    lengths = [np.linalg.norm(factor, axis=0) + 1e-20 for factor in (a, b)]
    sign = np.where(b.sum(axis=0) < 0, -1, 1) * lengths[1]
    other = np.where((c * sign).sum(axis=0) < 0, -1, 1) * lengths[0]
    return Factors(a / other, b / sign, c * sign * other * scale)


def _start(tensor: Floats, rank: int) -> list[Floats]:
    """Leading directions of each mode by one power step from a seeded draw: close to what an SVD
    gives, at a small part of its cost."""
    random = np.random.default_rng(0)
    factors: list[Floats] = []
    for mode in range(3):
        unfolded = np.moveaxis(tensor, mode, 0).reshape(tensor.shape[mode], -1)
        draw = random.random((len(unfolded), rank), np.float32)
        basis = np.linalg.qr(unfolded @ (unfolded.T @ draw))[0]
        factors.append(np.hstack([basis, draw[:, basis.shape[1] :]]))
    return factors


def core_consistency(tensor: Floats, factors: Factors) -> float:
    """100 where the tensor is trilinear at this rank; near 0, or less, where that is too high."""
    a, b, c = (np.linalg.pinv(f) for f in (factors.sensors, factors.frequencies, factors.times))
    core = np.tensordot(a, b @ tensor @ c.T, axes=1)
    rank = len(core)
    core[np.diag_indices(rank, 3)] -= 1
    return float(100 * (1 - (core**2).sum() / rank))


def fuse(tensor: Floats, max_rank: int = 2) -> Factors:
    """The decomposition of the highest rank that is both needed and consistent."""
    best = cp_als(tensor, 1)
    energy = float((tensor**2).sum())
    for rank in range(2, min(max_rank, *tensor.shape) + 1):
        if ((tensor - best.tensor()) ** 2).sum() < _WORTH_EXPLAINING * energy:
            break
        trial = cp_als(tensor, rank, tolerance=1e-3)
        if core_consistency(tensor, trial) < _CONSISTENT_PCT:
            break
        best = trial
    return best
