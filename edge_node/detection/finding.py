"""What a detector makes of one reading."""

from dataclasses import dataclass

from edge_node.detection.assessment import ResonanceShift


@dataclass(frozen=True)
class Finding:
    score: float
    size_pct: float
    """The largest movement that weather does not explain."""
    settled: bool
    """Healthy, on data that would have shown the last change if it were still there."""
    resonances: tuple[ResonanceShift, ...] = ()
