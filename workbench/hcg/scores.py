"""How well a model did on held-out windows: figures, a table and a picture."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from matplotlib import rc_context
from matplotlib.figure import Figure
from rich.table import Table
from rich.text import Text
from sklearn import metrics  # type: ignore[import-untyped]

_MEASURES = ("precision", "recall", "f1")


def score(labels: Sequence[str], truth: Sequence[int], guesses: Sequence[int]) -> dict[str, Any]:
    """Precision, recall and F1 are means over the classes, so a rare class counts in full."""
    numbers = list(range(len(labels)))
    *columns, counts = metrics.precision_recall_fscore_support(
        truth, guesses, labels=numbers, zero_division=0
    )
    measures = dict(zip(_MEASURES, columns, strict=True))
    return {
        "accuracy": float(metrics.accuracy_score(truth, guesses)),
        **{name: float(column.mean()) for name, column in measures.items()},
        "classes": {
            label: {name: float(column[k]) for name, column in measures.items()}
            | {"windows": int(counts[k])}
            for k, label in enumerate(labels)
        },
        "confusion": metrics.confusion_matrix(truth, guesses, labels=numbers).tolist(),
    }


def tabulate(scores: dict[str, Any]) -> Table:
    table = Table("class", "precision", "recall", "F1", "windows", box=None)
    for label, row in [*scores["classes"].items(), ("mean", scores)]:
        figures = (f"{row[name]:.3f}" for name in _MEASURES)
        table.add_row(Text(label), *figures, str(row.get("windows", "")))
    return table


def draw_confusion(
    labels: Sequence[str], truth: Sequence[int], guesses: Sequence[int], path: Path
) -> None:
    side = 3.5 + 0.4 * len(labels)
    with rc_context({"text.parse_math": False}):
        axes = Figure((side, side), layout="constrained").subplots()
        metrics.ConfusionMatrixDisplay.from_predictions(
            truth,
            guesses,
            labels=list(range(len(labels))),
            display_labels=labels,
            xticks_rotation="vertical",
            cmap="Blues",
            colorbar=False,
            ax=axes,
        )
        axes.set_title("Held-out windows")
        axes.figure.savefig(path)  # type: ignore[union-attr]
