"""How fast text recordings are read, and that memory does not grow with their length.

    python -m benchmarks.reading [--megabytes 50] [--long-megabytes 2000]

Speeds are in CPU time, from the file to the batches that a node is fed, beside numpy.loadtxt
on the same file in the same run.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from edge_node.recordings.opening import open_recording

RATE_HZ = 200
BLOCK_ROWS = 20_000

Stamps = Callable[[np.ndarray], list[str]]


def _seconds(rows: np.ndarray) -> list[str]:
    return [f"{row / RATE_HZ:.3f}" for row in rows.tolist()]


def _iso(rows: np.ndarray) -> list[str]:
    moments = np.datetime64("2024-03-14") + (rows * 1000 // RATE_HZ).astype("timedelta64[ms]")
    return list(np.datetime_as_string(moments).tolist())


def _day_first(rows: np.ndarray) -> list[str]:
    return [f"{iso[8:10]}/{iso[5:7]}/{iso[:4]} {iso[11:]}" for iso in _iso(rows)]


STYLES: dict[str, tuple[Stamps, str, str]] = {  # stamps, separator, decimal mark
    "seconds": (_seconds, ",", "."),
    "semicolons, decimal commas": (_seconds, ";", ","),
    "ISO dates": (_iso, ",", "."),
    "day-first dates": (_day_first, ",", "."),
}


def write(path: Path, style: str, megabytes: float) -> None:
    """A time column and four channels with six decimals."""
    stamps, separator, mark = STYLES[style]
    values = np.random.default_rng(0).normal(0, 0.02, (BLOCK_ROWS, 4))
    tails = ["".join(f"{separator}{value:.6f}" for value in row) + "\n" for row in values]
    with path.open("w") as file:
        file.write(separator.join(["time", "A1", "A2", "A3", "A4"]) + "\n")
        rows = np.arange(BLOCK_ROWS)
        while file.tell() < megabytes * 1e6:
            file.write("".join(map(str.__add__, stamps(rows), tails)).replace(".", mark))
            rows += BLOCK_ROWS


def replay(path: Path) -> int:
    return sum(len(batch.samples) for batch in open_recording(path))


def speed_mb_s(path: Path, read: Callable[[Path], object]) -> float:
    """The best of three."""
    spent = []
    for _ in range(3):
        began = time.process_time()
        read(path)
        spent.append(time.process_time() - began)
    return path.stat().st_size / 1e6 / min(spent)


def peak_mb(path: Path) -> float:
    """Of a process of its own that replays the file."""
    program = (
        "import sys, pathlib, benchmarks.reading as b; b.replay(pathlib.Path(sys.argv[1]));"
        "print(pathlib.Path('/proc/self/status').read_text().split('VmHWM:')[1].split()[0])"
    )
    output = subprocess.check_output([sys.executable, "-c", program, str(path)])
    return int(output) * 1024 / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=float, default=50)
    parser.add_argument("--long-megabytes", type=float, default=2000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "recording.csv"
        write(path, "seconds", options.megabytes)
        loadtxt = speed_mb_s(path, lambda path: np.loadtxt(path, delimiter=",", skiprows=1))
        for style in STYLES:
            write(path, style, options.megabytes)
            speed = speed_mb_s(path, replay)
            ratio = round(speed / loadtxt, 2)
            print(json.dumps({"style": style, "mb_s": round(speed), "times_loadtxt": ratio}))
        for megabytes in (options.megabytes, options.long_megabytes):
            write(path, "seconds", megabytes)
            print(json.dumps({"megabytes": megabytes, "peak_mb": round(peak_mb(path))}))


if __name__ == "__main__":
    main()
