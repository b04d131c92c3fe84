"""Fisher's linear discriminant with a ridge, as a layer."""

import torch
from torch import Tensor, nn

SMALLEST_SPREAD = 1e-3
"""Features are logarithms: less than this is rounding, not evidence."""


class Discriminant(nn.Module):
    """… × features to … × classes coordinates, in which each class is a ball of unit variance.

    Every class counts the same, however many examples it has.
    """

    def __init__(self, features: Tensor, labels: Tensor, ridge: float) -> None:
        super().__init__()
        counts = labels.bincount()
        features = features.double()
        means = torch.stack([features[labels == k].mean(dim=0) for k in range(len(counts))])
        scatter = (features - means[labels]) / (len(counts) * counts[labels, None]).sqrt()
        spread = scatter.norm(dim=0).clamp(min=SMALLEST_SPREAD)
        scatter /= spread
        centre = means.mean(dim=0)
        offsets = ((means - centre) / spread).T
        rows, columns = scatter.shape
        if rows < columns:  # Woodbury's identity keeps the solve to the smaller side
            gram = scatter @ scatter.T + ridge * torch.eye(rows)
            weights = (offsets - scatter.T @ torch.linalg.solve(gram, scatter @ offsets)) / ridge
        else:
            weights = torch.linalg.solve(scatter.T @ scatter + ridge * torch.eye(columns), offsets)
        # The symmetric root has no arbitrary rotation, so coordinates agree from fold to fold.
        values, vectors = torch.linalg.eigh(offsets.T @ weights)
        kept = values > 1e-9 * values.max().clamp(min=1)
        root = (vectors[:, kept] / values[kept].sqrt()) @ vectors[:, kept].T
        self.centre = nn.Buffer(centre.float())
        self.weights = nn.Buffer((weights @ root / spread[:, None]).float())
        self.means = nn.Buffer((offsets.T @ weights @ root).float())

    def forward(self, features: Tensor) -> Tensor:
        return (features - self.centre) @ self.weights

    def log_likelihoods(self, coordinates: Tensor) -> Tensor:
        offsets = coordinates.unsqueeze(-2) - self.means
        return -0.5 * (offsets * offsets).sum(dim=-1)
