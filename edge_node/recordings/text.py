"""Delimited text."""

from pathlib import Path

import numpy as np

from edge_node.recordings.columns import Column
from edge_node.recordings.table import Table, from_arrays


def read_text(path: Path) -> list[Table]:
    with path.open(encoding="utf-8-sig") as file:
        columns = [Column.of(heading) for heading in file.readline().split(",")]
        return [from_arrays(columns, list(np.loadtxt(file, delimiter=",", ndmin=2).T))]
