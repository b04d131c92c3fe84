"""From a folder of labelled recordings to a checked ONNX file and its report."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from rich.console import Console
from rich.progress import Progress

from edge_node.classifier.model import Model
from models.hcg.card import ModelCard
from models.hcg.classifier import Hcg, deal_folds, fit
from models.hcg.descent import Schedule
from models.hcg.export import export
from models.hcg.familiarity import steady_limit
from models.hcg.front_end import in_chunks
from runtime.errors import InputError
from runtime.state_dir import write_atomically
from workbench.hcg.dataset import Dataset, cut_dataset
from workbench.hcg.parity import check_parity
from workbench.hcg.scores import draw_confusion, score, tabulate
from workbench.hcg.survey import Surveyor, choose_window, find_classes

_TEST_FOLDS = 4


@dataclass(frozen=True)
class Options:
    sensors: Sequence[str] | None = None
    rate_hz: float | None = None
    window_s: float | None = None
    paper: bool = False
    simulated: bool = False
    seed: int = 0
    schedule: Schedule = Schedule()  # noqa: RUF009 (it is frozen)


def train(folder: Path, out: Path, options: Options) -> dict[str, Any]:
    """Test a first model on a quarter of the records, then save one fitted to all of them."""
    if not (out.parent.is_dir() and os.access(out.parent, os.W_OK)):
        raise InputError(f"cannot write {out}: {out.parent} is not a writable folder")
    if out.suffix.lower() != ".onnx":
        raise InputError(f"--out must name an .onnx file, not {out.name!r}")
    torch.set_num_threads(1)  # the tensors are small; a pool would spin, and change the rounding
    torch.set_flush_denormal(True)  # gradients that fade along a GRU would slow it
    with Progress(console=Console(stderr=True)) as progress:
        card, data = _read(folder, options, progress)
        held = _hold_out(data, options.seed)
        trial = _fit(data, ~held, options, progress, "Training for the test")
        outputs = in_chunks(lambda chunk: torch.column_stack(trial(chunk)), data.samples[held])
        if not data.split_by_time:
            limit = steady_limit(outputs[:, -1], data.records[held])
            card = card.model_copy(update={"steady_novelty": limit})
        network = _fit(data, torch.ones_like(held), options, progress, "Training on all")
        task = progress.add_task("Exporting", total=1)
        exported = export(network, card)
        model = Model(exported, accelerated=False)
        parity = check_parity(network, model, data.samples)
        progress.advance(task)
    write_atomically(out, exported)
    truth, guesses = data.labels[held].tolist(), outputs[:, :-1].argmax(dim=1).tolist()
    picture = out.with_suffix(".confusion.png")
    draw_confusion(card.labels, truth, guesses, picture)
    return {
        "model": str(out),
        "version": model.version,
        **card.model_dump(exclude={"format"}),
        "window_s": card.window_s,
        **score(card.labels, truth, guesses),
        "familiar": float((outputs[:, -1] <= 1).double().mean()),
        "held_out_records": len(torch.unique(data.records[held])),
        "split_by_time": data.split_by_time,
        "parity": parity,
        "picture": str(picture),
    }


def show(report: dict[str, Any]) -> None:
    console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
    console.print(tabulate(report))
    console.print(
        f"Accuracy {report['accuracy']:.3f} on single windows of {report['held_out_records']} "
        f"held-out records; {report['familiar']:.0%} were familiar. See {report['picture']}."
    )
    if report["split_by_time"]:
        console.print(
            f"Too few recordings of {', '.join(report['split_by_time'])} to hold one out: they "
            "were split by time, so these figures flatter the model."
        )
    console.print(
        f"Wrote {report['model']}, version {report['version']}: {len(report['channels'])} "
        f"channels, {report['window_s']:.3g} s at {report['rate_hz']:g} Hz, "
        f"{'trained on simulated data, ' if report['simulated'] else ''}"
        f"within {max(report['parity'].values()):.1g} of torch."
    )


def _read(folder: Path, options: Options, progress: Progress) -> tuple[ModelCard, Dataset]:
    paths = find_classes(folder)
    task = progress.add_task("Reading", total=2 * sum(map(len, paths.values())))
    surveyor = Surveyor(options.sensors, options.rate_hz)
    records = {}
    for path in (path for own in paths.values() for path in own):
        records[path] = surveyor.measure(path)
        progress.advance(task)
    classes = {label: [records[path] for path in own] for label, own in paths.items()}
    rate_hz, length = choose_window(classes, options.window_s)
    card = ModelCard(
        labels=tuple(classes),
        channels=next(iter(records.values())).channels,
        rate_hz=rate_hz,
        window_samples=length,
        simulated=options.simulated or any(record.simulated for record in records.values()),
    )
    data = cut_dataset(classes, card, lambda: progress.advance(task))
    progress.update(task, total=1, completed=1)
    return card, data


def _hold_out(data: Dataset, seed: int) -> torch.Tensor:
    torch.manual_seed(seed)
    return deal_folds(data.labels, data.records, _TEST_FOLDS) == 0


def _fit(
    data: Dataset, rows: torch.Tensor, options: Options, progress: Progress, title: str
) -> Hcg:
    task = progress.add_task(title, total=options.schedule.epochs)
    network = fit(
        data.samples[rows],
        data.labels[rows],
        data.records[rows],
        options.schedule,
        paper=options.paper,
        seed=options.seed,
        on_epoch=lambda loss: progress.update(
            task, advance=1, description=f"{title}, loss {loss:.3f}"
        ),
    )
    progress.update(task, total=1, completed=1)
    return network
