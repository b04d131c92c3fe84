"""Time for one window in ONNX Runtime, and accuracy: the default against the paper's shape.

python benchmarks/hcg_speed.py [--paper-epochs 6]

The default is the whole shipped file, with its front end and familiarity. The paper's shape is the
bare network, exported plainly. Both get one thread and the same 4 s windows of 16 sensors.
"""

import json
import statistics
import time

import click
import numpy as np
import onnxruntime
import torch
from torch import Tensor

from models.hcg.card import INPUT, OUTPUTS
from models.hcg.classifier import deal_folds, fit
from models.hcg.descent import Schedule, descend
from models.hcg.export import to_onnx
from models.hcg.front_end import in_chunks
from models.hcg.network import PAPER_WIDTHS, ConvGru
from models.structures.frame import iasc_asce_frame
from workbench.labelled_set import choose_states, labelled_record

FRAME = iasc_asce_frame()
STATES = choose_states(FRAME, ())
WINDOW = 1000


def simulate(count: int, duration_s: float, seed: int) -> tuple[Tensor, Tensor, Tensor]:
    """Windows, their labels and their records."""
    records = [labelled_record(FRAME, s, duration_s, seed, i) for s in STATES for i in range(count)]
    windows = torch.from_numpy(np.stack(records)).unfold(1, WINDOW, WINDOW // 2).mT
    numbers = torch.arange(len(records)).repeat_interleave(windows.shape[1])
    return windows.flatten(0, 1).contiguous(), numbers // count, numbers


@click.command()
@click.option("--paper-epochs", default=6, help="Of 20 batches of 32 windows.")
def main(paper_epochs: int) -> None:
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    torch.manual_seed(0)
    samples, labels, records = simulate(12, 40, seed=101)
    tests, truth, _ = simulate(50, 4, seed=202)

    started_s = time.process_time()
    default = fit(samples, labels, records, Schedule())
    halfway_s = time.process_time()
    paper = ConvGru(samples.shape[2], len(STATES), PAPER_WIDTHS)
    held = deal_folds(labels, records, 12) == 0
    schedule = Schedule(epochs=paper_epochs, batch_size=32, patience=paper_epochs)
    descend(paper, in_chunks(default.normalise, samples), labels, held, schedule)
    training_s = {"default": halfway_s - started_s, "paper": time.process_time() - halfway_s}

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    exported = {
        "default": to_onnx(default, tests[:2], OUTPUTS),
        "paper": to_onnx(paper, tests[:2], ["logits"]),
    }
    sessions = {
        name: onnxruntime.InferenceSession(model.SerializeToString(), options)
        for name, model in exported.items()
    }
    inputs = {"default": tests.numpy(), "paper": in_chunks(default.normalise, tests).numpy()}
    spent_s: dict[str, list[float]] = {name: [] for name in sessions}
    right = dict.fromkeys(sessions, 0)
    for index, label in enumerate(truth.tolist()):
        for name, session in sessions.items():
            before_s = time.process_time()
            outputs = session.run(None, {INPUT: inputs[name][index : index + 1]})
            spent_s[name].append(time.process_time() - before_s)
            right[name] += int(outputs[0].argmax()) == label
    median_s = {name: statistics.median(times) for name, times in spent_s.items()}
    for name in sessions:
        line = {
            "model": name,
            "ms_per_window": round(1000 * median_s[name], 3),
            "speed_up": round(median_s["paper"] / median_s[name], 2),
            "accuracy": round(right[name] / len(truth), 3),
            "training_cpu_s": round(training_s[name]),
        }
        print(json.dumps(line))


if __name__ == "__main__":
    main()
