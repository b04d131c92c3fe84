"""Accuracy and familiarity of the default HCG on unseen records of simulated structures.

python benchmarks/hcg_accuracy.py [CASE...]
"""

import json
import sys
import tempfile
import time
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from edge_node.classifier.model import Model
from edge_node.recordings.npz import write_npz
from models.structures.decks import cable_stayed_bridge, random_deck
from models.structures.frame import iasc_asce_frame
from models.structures.structure import Structure
from workbench.hcg.demo_model import DEMO_MODEL
from workbench.hcg.prediction import predict
from workbench.hcg.training import Options, train
from workbench.labelled_set import choose_states, labelled_record, write_set

TRAIN_SEED, TEST_SEED = 101, 202
FRAME, BRIDGE = iasc_asce_frame(), cable_stayed_bridge()
SIX = choose_states(FRAME, ())
THREE, OTHERS = ("healthy", "pattern1", "pattern3"), ("pattern2", "pattern4", "pattern6")
CASES = {  # sensors, trained states, untrained states
    "six": (FRAME.channels, SIX, ()),
    "seven": (FRAME.channels, (*SIX, "pattern5"), ()),
    "first-floor": (FRAME.channels[:4], SIX, ()),
    "roof": (FRAME.channels[12:], SIX, ()),
    "three": (FRAME.channels, THREE, OTHERS),
    "three-first-floor": (FRAME.channels[:4], THREE, OTHERS),
}

Samples = NDArray[np.float32]


def measure(
    model: Model,
    structure: Structure,
    untrained: Sequence[str],
    duration_s: float,
    count: int,
    folder: Path,
) -> dict[str, object]:
    channels = model.card.channels

    def records(state: str, source: Structure = structure) -> list[Samples]:
        return [
            labelled_record(source, state, duration_s, TEST_SEED, index, channels)
            for index in range(count)
        ]

    def judge(all_samples: Iterable[Samples], rate_hz: float = structure.rate_hz) -> list[dict]:
        path, results = folder / "record.npz", []
        for samples in all_samples:
            write_npz(path, dict(zip(channels, samples.T, strict=True)), rate_hz=rate_hz)
            results.append(predict(model, str(path)))
        return results

    known = [(state, result) for state in model.card.labels for result in judge(records(state))]
    healthy, rng = records("healthy"), np.random.default_rng(TEST_SEED)
    deck = replace(random_deck(TEST_SEED, 16), rate_hz=structure.rate_hz)
    other = BRIDGE if structure is FRAME else cable_stayed_bridge(TEST_SEED)
    strange = {
        **{state: judge(records(state)) for state in untrained},
        "another bridge": judge(records("healthy", other), other.rate_hz),
        "a deck": judge(records("healthy", deck)),
        "white noise": judge(rng.standard_normal(x.shape, np.float32) for x in healthy),
        "one dead channel": judge(
            x * (np.arange(len(channels)) != i % len(channels)) for i, x in enumerate(healthy)
        ),
        "silence": judge([0 * healthy[0]]),
    }
    return {
        "records": len(known),
        "accuracy": round(np.mean([result["label"] == state for state, result in known]), 4),
        "familiar": round(np.mean([result["familiar"] for _, result in known]), 4),
        "unfamiliar": {
            name: round(np.mean([not result["familiar"] for result in results]), 3)
            for name, results in strange.items()
        },
    }


def run(case: str, folder: Path) -> dict[str, object]:
    if case == "demo":
        model = Model(DEMO_MODEL.read_bytes())
        return measure(model, BRIDGE, ("uniform", "cable", "crack"), 120, 30, folder)
    channels, states, untrained = CASES[case]
    records = folder / "records"
    list(write_set(records, FRAME, states, channels, records=12, duration_s=40, seed=TRAIN_SEED))
    started_s = time.process_time()
    report = train(records, folder / "model.onnx", Options())
    training = {"cpu_s": round(time.process_time() - started_s), "parity": report["parity"]}
    model = Model((folder / "model.onnx").read_bytes())
    return training | measure(model, FRAME, untrained, 4, 100, folder)


if __name__ == "__main__":
    for name in sys.argv[1:] or [*CASES, "demo"]:
        with tempfile.TemporaryDirectory() as scratch:
            print(json.dumps({"case": name, **run(name, Path(scratch))}), flush=True)
