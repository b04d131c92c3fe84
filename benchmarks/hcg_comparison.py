"""The paper's comparison on the simulated IASC-ASCE frame, on a small budget.

python benchmarks/hcg_comparison.py [--runs 3] [--epochs 5] [--widths 32,64]...

Every network reads raw samples, and gets the same batches and number of steps. They learn from
short windows, which is what makes the recurrent ones affordable, and judge a 4 s record by the
mean log-probability of its windows.
"""

import statistics
import time
from collections.abc import Callable, Sequence
from itertools import pairwise

import click
import numpy as np
import torch
from torch import Tensor, nn

from models.hcg.classifier import deal_folds
from models.hcg.descent import Schedule, descend
from models.hcg.front_end import Normalise, in_chunks
from models.hcg.network import PAPER_WIDTHS, ConvGru, causal_convolutions
from models.structures.frame import iasc_asce_frame
from workbench.hcg.scores import score
from workbench.labelled_set import labelled_record

FRAME = iasc_asce_frame()
STATES = ("healthy", *FRAME.damages)
INPUTS, WINDOW = len(FRAME.channels), 25
SHAPES = [
    (32, 64),
    (32, 64, 64),
    PAPER_WIDTHS,
    (32, 32, 64, 64, 64),
    (32, 32, 32, 64),
    (32, 64, 64, 64),
    (64, 64, 64, 64),
]


def dense(widths: Sequence[int]) -> nn.Module:
    layers: list[nn.Module] = [nn.Flatten()]
    for before, after in pairwise((INPUTS * WINDOW, *widths)):
        layers += [nn.Linear(before, after), nn.ReLU()]
    return nn.Sequential(*layers, nn.Linear(widths[-1], len(STATES)))


class Convolutional(nn.Module):
    def __init__(self, widths: Sequence[int]) -> None:
        super().__init__()
        self.layers = causal_convolutions(INPUTS, widths, 5)
        self.read_out = nn.Linear(widths[-1], len(STATES))

    def forward(self, series: Tensor) -> Tensor:
        return self.read_out(self.layers(series.transpose(1, 2)).mean(dim=2))


class Recurrent(nn.Module):
    def __init__(self, cell: type[nn.RNNBase], widths: Sequence[int]) -> None:
        super().__init__()
        sizes = pairwise((INPUTS, *widths))
        self.layers = nn.ModuleList(cell(*size, batch_first=True) for size in sizes)
        self.read_out = nn.Linear(widths[-1], len(STATES))

    def forward(self, series: Tensor) -> Tensor:
        for layer in self.layers:
            series, _ = layer(series)
        return self.read_out(series[:, -1])


NETWORKS: dict[str, Callable[[Sequence[int]], nn.Module]] = {
    "DNN": dense,
    "CNN": Convolutional,
    "LSTM": lambda widths: Recurrent(nn.LSTM, widths),
    "GRU": lambda widths: Recurrent(nn.GRU, widths),
    "HCG": lambda widths: ConvGru(INPUTS, len(STATES), widths),
}


def simulate(count: int, duration_s: float, seed: int) -> tuple[Tensor, Tensor]:
    records = [labelled_record(FRAME, s, duration_s, seed, i) for s in STATES for i in range(count)]
    return torch.from_numpy(np.stack(records)), torch.arange(len(STATES)).repeat_interleave(count)


@click.command()
@click.option(
    "--runs",
    type=click.IntRange(2),
    default=3,
    help="Of each network and shape, from different seeds.",
)
@click.option("--epochs", default=5, help="Of 60 batches of 64 windows.")
@click.option("--widths", "shapes", multiple=True, help="Shapes to try in place of the paper's.")
def main(runs: int, epochs: int, shapes: tuple[str, ...]) -> None:
    torch.set_num_threads(1)
    records, labels = simulate(12, 40, seed=101)
    tests, truth = simulate(20, 4, seed=202)
    normalise = Normalise(records)
    windows = normalise(records).reshape(-1, WINDOW, INPUTS)
    tests = normalise(tests).reshape(-1, WINDOW, INPUTS)
    sources = torch.arange(len(records)).repeat_interleave(len(windows) // len(records))
    # A thin sample of the held-out records decides when to stop; their other windows go unused.
    torch.manual_seed(0)
    held = deal_folds(labels[sources], sources, 6) == 0
    used = ~held | (torch.arange(len(held)) % 12 == 0)
    windows, labels, held = windows[used], labels[sources][used], held[used]
    schedule = Schedule(loss="squared-error", epochs=epochs, batches=60)

    print("| widths | network | accuracy | precision | recall | F1 | CPU s a run |")
    print("|---" * 7 + "|")
    for widths in [tuple(map(int, shape.split(","))) for shape in shapes] or SHAPES:
        for name, build in NETWORKS.items():
            started_s, scores = time.process_time(), []
            for seed in range(runs):
                torch.manual_seed(seed)
                network = build(widths)
                descend(network, windows, labels, held, schedule)
                votes = in_chunks(network, tests).log_softmax(dim=1)
                guesses = votes.reshape(len(truth), -1, len(STATES)).mean(dim=1).argmax(dim=1)
                scores.append(score(STATES, truth.tolist(), guesses.tolist()))
            cells = [
                f"{statistics.mean(values):.3f} ± {statistics.stdev(values):.3f}"
                for key in ("accuracy", "precision", "recall", "f1")
                if (values := [each[key] for each in scores])
            ]
            spent_s = (time.process_time() - started_s) / runs
            print(f"| {list(widths)} | {name} | {' | '.join(cells)} | {spent_s:.1f} |", flush=True)


if __name__ == "__main__":
    main()
