"""Classifies recordings as a node would, with ONNX Runtime alone."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from edge_node.classifier.model import Model, check_rate
from edge_node.classifier.vetting import check_size
from edge_node.classifier.windows import WindowCutter
from edge_node.recordings.opening import open_recording
from protocol.wire import printable
from runtime.errors import InputError


def read_model(path: Path) -> bytes:
    check_size(path.stat().st_size)
    return path.read_bytes()


def predict(
    model: Model, file: str, sensors: Sequence[str] | None = None, rate_hz: float | None = None
) -> dict[str, Any]:
    card = model.card
    cutter = WindowCutter(card.rate_hz, card.window_samples, card.window_s / 2)
    evidence = []
    for batch in open_recording(file, sensors or card.channels, rate_hz=rate_hz):
        try:
            check_rate(card, batch.rate_hz)
        except InputError as error:
            raise InputError(f"{file}: {error}") from error
        evidence += [model.weigh(window) for window in cutter.feed(batch)]
    if not evidence:
        raise InputError(
            f"{file} has no unbroken {card.window_s:.4g} s, which is the model's window; "
            "record for longer, or train with a shorter --window"
        )
    verdict = model.decide(evidence)
    return {
        "file": file,
        "label": verdict.label if verdict else None,
        "probabilities": verdict.probabilities if verdict else {},
        "familiar": verdict is not None and verdict.familiar,
        "novelty": round(verdict.novelty, 3) if verdict else None,
        "simulated": card.simulated,
        "reason": None if verdict else "a channel lacks samples in every window",
    }


def predict_files(
    path: Path,
    files: Sequence[str],
    sensors: Sequence[str] | None,
    rate_hz: float | None,
    as_json: bool,
) -> int:
    """Print a line for each file, and give the exit status. A bad file does not stop the rest."""
    try:
        model = Model(read_model(path))
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    if sensors and len(sensors) != len(model.card.channels):
        raise InputError(
            f"--sensors names {len(sensors)} channels; the model takes {len(model.card.channels)}"
        )
    status = 0
    for file in files:
        try:
            result = predict(model, file, sensors, rate_hz)
        except InputError as error:
            click.echo(printable(f"error: {error}"), err=True)
            status = 2
        else:
            click.echo(json.dumps(result) if as_json else printable(_sentence(result)))
    return status


def _sentence(result: dict[str, Any]) -> str:
    file, label = result["file"], result["label"]
    caveat = "; model trained on simulated data" if result["simulated"] else ""
    if label is None:
        return f"{file}: unknown ({result['reason']})"
    if not result["familiar"]:
        return f"{file}: unknown (unlike the training data; nearest is {label}{caveat})"
    return f"{file}: {label} ({result['probabilities'][label]:.0%}{caveat})"
