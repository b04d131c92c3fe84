"""The demo's child processes, none of which outlives it."""

import os
import subprocess
import sys
import time
from pathlib import Path

import click

_PATIENCE_S = 6.0


class Processes:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._children: dict[str, subprocess.Popen[bytes]] = {}
        self._read: dict[str, int] = {}

    def start(self, name: str, package: str, *arguments: str, **options: object) -> None:
        """Run a package's command. True stands for a bare flag."""
        words = [sys.executable, "-P", "-c", f"from {package}.cli import main; main()", *arguments]
        for key, value in options.items():
            words += [f"--{key.replace('_', '-')}", *([] if value is True else [str(value)])]
        # The settings of a real site, such as whom to notify, must not reach a make-believe one.
        env = {k: v for k, v in os.environ.items() if not k.startswith(("SPANWATCH_", "NOTIFY_"))}
        with self._path(name, "out").open("wb") as out, self._path(name, "log").open("wb") as log:
            self._children[name] = subprocess.Popen(
                words, stdin=subprocess.DEVNULL, stdout=out, stderr=log, env=env
            )

    def new_lines(self, name: str) -> list[bytes]:
        with self._path(name, "out").open("rb") as file:
            file.seek(start := self._read.get(name, 0))
            lines = [line for line in file if line.endswith(b"\n")]
        self._read[name] = start + sum(map(len, lines))
        return lines

    def check(self) -> None:
        for name, child in self._children.items():
            if child.poll():
                last = self._path(name, "log").read_text().strip().rpartition("\n")[2]
                raise click.ClickException(f"{name} ended with status {child.returncode}: {last}")

    def close(self) -> None:
        for child in self._children.values():
            child.terminate()
        deadline_s = time.monotonic() + _PATIENCE_S
        for child in self._children.values():
            try:
                child.wait(max(0.0, deadline_s - time.monotonic()))
            except subprocess.TimeoutExpired:
                child.kill()
                child.wait()

    def _path(self, name: str, suffix: str) -> Path:
        return self._folder / f"{name}.{suffix}"
